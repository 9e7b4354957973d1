package segment

import (
	"slices"

	"github.com/leveretmq/leveret/segment/buffer"
)

// lendShare is the eighths of the memory budget past which large bodies go to
// sockets from their files. A slow consumer then ties up only the page cache.
const lendShare = 1

// lends reports whether the large body of a record on disk should stay in its view.
func (l *Log) lends(at *reader, into *Batch) bool {
	cfg := &l.store.cfg
	return into.ForSocket && at.view != nil && cfg.Pool.UsedBytes() > cfg.MemoryBudget/8*lendShare
}

// lend is emit for a body that stays in its view.
func (l *Log) lend(at *reader, r record, into *Batch) {
	into.pins = append(into.pins, at.buf.Retain())
	into.Records = append(into.Records, Record{
		Seq: r.seq(), Envelope: slices.Clone(r.envelope()), Count: l.counts[r.seq()],
		Body: at.buf.B[at.offset+r.bodyStart() : at.offset+len(r)], Shared: at.buf,
	})
}

// spillsFirst reports whether a body in memory should go to disk before it goes to a
// socket, and if so has the log spilled. Its owner is called after that.
func (l *Log) spillsFirst(body *buffer.Buffer) bool {
	s := l.store
	pinned := s.cfg.Pool.PinnedBytes()
	if pinned == 0 || body.Pinned() || pinned+int64(len(body.B)) <= s.cfg.MemoryBudget/8*lendShare || s.LowOnSpace() {
		return false
	}
	if !l.spillAwaited {
		l.spillAwaited = true
		s.spillSoon(l)
	}
	return true
}

// CopyBody returns the start of the body. It fails if that is in a file which has
// been cut short since the record was taken.
func (r *Record) CopyBody(limit int) (body []byte, ok bool) {
	ok = guard(func() { body = slices.Clone(r.Body[:min(len(r.Body), limit)]) })
	return body, ok
}
