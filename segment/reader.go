package segment

import (
	"sort"

	"github.com/leveretmq/leveret/segment/buffer"
)

// A reader is a place in a log. Only seq is authoritative: the rest is a
// shortcut to it, forgotten whenever records move.
type reader struct {
	seq    uint64
	buf    *buffer.Buffer // the chunk, or the view's
	offset int
	view   *view // nil in the tail
	warmTo int   // see warm
	warmed byte
}

func (r *reader) leave(buf *buffer.Buffer) {
	if r.buf == buf {
		*r = reader{seq: r.seq}
	}
}

// warm brings the next few records in memory into the processor's cache. Each
// record's place is known only from the one before, so reading them one by one
// would wait for memory at every record, whereas these loads overlap.
func (r *reader) warm(data []byte) {
	const aheadBytes, lineBytes = 8 << 10, 64
	r.warmTo = min(r.offset+aheadBytes, len(data))
	var sum byte
	for ahead, i := data[r.offset:r.warmTo], 0; i < len(ahead); i += lineBytes {
		sum += ahead[i]
	}
	r.warmed = sum // so that the loads are not optimized away
}

// peek moves a reader to the first record from its sequence number on that is not
// known to be dead, and returns it, or a copy if it is in a mapping.
func (l *Log) peek(at *reader, copies *copySpace) (record, Status) {
	for {
		if at.buf == nil {
			if status := l.seek(at); status != Taken {
				return nil, status
			}
		}
		if at.view != nil {
			// A failed sync may take records from their segment that the journal still
			// has. Taking them for damaged would settle them, or let others overtake.
			if l.store.failure.Load() != nil {
				return nil, Cold
			} else if r := l.peekSegment(at, copies); r != nil {
				return r, Taken
			}
			continue
		}
		for data := at.buf.B; at.offset < len(data); {
			if at.offset >= at.warmTo {
				at.warm(data)
			}
			r := recordAt(data, at.offset)
			if r.seq() >= at.seq {
				return r, Taken
			}
			at.offset += len(r)
		}
		if at.seq >= l.next {
			return nil, Empty // and stay here, where the next record may come
		}
		at.buf = nil
	}
}

func (l *Log) peekSegment(at *reader, copies *copySpace) record {
	v := at.view
	v.recent = true
	if v.unpacked && at.offset >= at.warmTo {
		at.warm(v.buf.B)
	}
	for {
		r, end := v.nextInto(copies, at.offset)
		if r == nil {
			break
		}
		if r.seq() >= at.seq {
			if !l.stale(r) {
				at.offset = end - len(r)
				return r
			}
			at.seq = r.seq() + 1
		}
		at.offset = end
	}
	at.seq, at.buf = max(at.seq, v.seqs.Last+1), nil
	return nil
}

// stale reports whether a record on disk is dead by its own bytes.
func (l *Log) stale(r record) bool {
	return r.markedDead() || !r.has(flagPersistent) && r.seq() < l.firstOfRun
}

// seek finds the view or the chunk for a reader's sequence number.
func (l *Log) seek(at *reader) Status {
	rest := l.segments[sort.Search(len(l.segments), func(i int) bool { return l.segments[i].last >= at.seq }):]
	onDisk, left := len(rest) > 0 && !l.deleted, at.view
	// The cursor will not be back. The other reader jumps about, so its segments
	// are paged in whole, and stay until they are idle.
	switch at.view = nil; {
	case onDisk && at == &l.cursor:
		at.view = l.viewOf(rest[0], at.seq, at.seq)
		l.readAhead(at.view, rest)
	case onDisk:
		at.view = l.viewOf(rest[0], at.seq, 0)
	}
	if at == &l.cursor && left != nil && left != at.view && left != l.again.view {
		l.dropViews(func(v *view) bool { return v == left })
	}
	if !onDisk {
		return l.seekTail(at)
	} else if at.view == nil {
		return Cold
	}
	at.buf, at.offset, at.warmTo = at.view.buf, at.view.index.before(at.seq), 0
	return Taken
}

// readAhead loads what follows the cursor's view, which may be nil, of the first of
// some segments: the rest of that one if it is packed, and the start of the next.
func (l *Log) readAhead(v *view, segments []*segment) {
	if s := l.store; !s.mapped.halfEmpty() || !s.unpacked.halfEmpty() {
		return
	}
	if v != nil && v.unpacked && v.seqs.Last < segments[0].last {
		l.viewOf(segments[0], v.seqs.Last+1, 0)
	}
	if len(segments) > 1 {
		l.viewOf(segments[1], 0, 0)
	}
}

func (l *Log) seekTail(at *reader) Status {
	i := sort.Search(len(l.tail), func(i int) bool { return l.tail[i].last >= at.seq })
	if i == len(l.tail) {
		if at.seq < l.next {
			at.seq, l.stirred = l.next, true
		}
		return Empty
	}
	at.buf, at.offset, at.warmTo = l.tail[i].buf, 0, 0
	return Taken
}
