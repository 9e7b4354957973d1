package segment

import (
	"slices"

	"github.com/leveretmq/leveret/segment/buffer"
)

const (
	// Copies of small records share buffers of up to maxCopyBytes.
	maxCopyBytes = 64 << 10
	// Consecutive records are copied in runs of up to maxRunBytes, if at least
	// minRunRecords fit.
	maxRunBytes   = 16 << 10
	minRunRecords = 64
)

// A copySpace takes records out of mappings. The file may be cut short at any time,
// after which its pages fault and the rest of its last one reads as zeros. So it is
// the copy that is verified, and only the copy is used.
type copySpace struct {
	buf *buffer.Buffer
	// The latest copy is run, at the end of buf, of the bytes of view at from.
	run  []byte
	view *view
	from int
	next int // the offset after the latest record
}

// intactAt is view.intactAt, with a copy in c.buf for its result.
func (c *copySpace) intactAt(v *view, offset int) (r record) {
	if c.view == v && offset >= c.from {
		r = checkedRecordAt(c.run[min(offset-c.from, len(c.run)):], 0)
	}
	if r == nil {
		ahead := 0
		if c.view == v && offset == c.next {
			ahead = min(4*len(c.run), maxRunBytes)
		}
		// A fault may have been past the record.
		if c.copyRun(v, offset, ahead) || c.copyRun(v, offset, 0) {
			r = checkedRecordAt(c.run, 0)
		}
	}
	c.next = offset + len(r)
	return r
}

func (c *copySpace) copyRun(v *view, offset, ahead int) bool {
	c.run, c.view, c.from = nil, v, offset
	return guard(func() {
		size := len(framedRecordAt(v.buf.B, offset))
		if size == 0 {
			return
		} else if size <= maxRunBytes/minRunRecords {
			size = min(max(size, ahead), len(v.buf.B)-offset)
		}
		if c.buf == nil {
			c.buf = v.log.store.cfg.Pool.Get(size)
		} else if full := c.buf; full.Room() < size {
			c.buf = v.log.store.cfg.Pool.Get(max(size, min(4*len(full.B), maxCopyBytes)))
			full.Release()
		}
		c.buf.B = append(c.buf.B, v.buf.B[offset:offset+size]...)
		c.run = c.buf.B[len(c.buf.B)-size:]
	})
}

func (c *copySpace) release() {
	if c.buf != nil {
		c.buf.Release()
		*c = copySpace{}
	}
}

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
