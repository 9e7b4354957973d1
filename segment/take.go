package segment

import (
	"sort"

	"github.com/leveretmq/leveret/segment/buffer"
)

// A Status is the outcome of Take.
type Status int

const (
	// Taken means that a message was added to the batch.
	Taken Status = iota
	// Empty means that no message is ready.
	Empty
	// Cold means that the next message is on disk. The log will call its owner
	// when it is worth trying again.
	Cold

	unreadable
)

// A Record is a message that has been taken. Its bytes belong to its batch.
type Record struct {
	Seq      uint64
	Envelope []byte
	Body     []byte
	// Shared holds Body, if that is not a part of the log's own memory. Retain it
	// to use Body after the batch is released.
	Shared      *buffer.Buffer
	Redelivered bool
}

// A Batch is messages taken from logs. It pins their bytes, which can be read
// without a lock until Release.
type Batch struct {
	Records []Record

	pins []*buffer.Buffer
	last *buffer.Buffer // the chunk or mapping that was pinned most recently
}

// Release unpins the records, and empties the batch for reuse.
func (b *Batch) Release() {
	for _, pin := range b.pins {
		pin.Release()
	}
	clear(b.pins)
	clear(b.Records)
	b.Records, b.pins, b.last = b.Records[:0], b.pins[:0], nil
}

// A reader is a place in a log. Only seq is authoritative: the rest is a
// shortcut to it, forgotten whenever records move.
type reader struct {
	seq    uint64
	buf    *buffer.Buffer // the chunk or the mapping
	offset int
	seg    *segment // nil in the tail
}

func (r *reader) leave(buf *buffer.Buffer) {
	if r.buf == buf {
		*r = reader{seq: r.seq}
	}
}

// Take adds the oldest ready message to a batch.
func (l *Log) Take(into *Batch) Status {
	for {
		take := l.takeUnread
		if l.held.returned > 0 {
			take = l.takeReturned
		}
		if status := take(into); status != unreadable {
			return status
		}
	}
}

func (l *Log) takeUnread(into *Batch) Status {
	r, status := l.peek(&l.cursor)
	if status != Taken {
		if status == Empty {
			l.unread = 0 // it counts records that were lost to damage
		}
		return status
	}
	seq := r.seq()
	if status = l.emit(&l.cursor, r, seq < l.deliveredBelow, into); status == Cold {
		return Cold
	}
	l.unread = max(l.unread-1, 0)
	l.held.add(seq)
	if status == unreadable {
		l.Settle(Ranges{{First: seq, Last: seq}})
	}
	return status
}

func (l *Log) takeReturned(into *Batch) Status {
	seq, page := l.held.firstReturned()
	if seq < l.again.seq || seq-l.again.seq > pageSeqs {
		l.again.buf = nil
	}
	l.again.seq = seq
	r, status := l.peek(&l.again)
	if status == Taken && r.seq() == seq {
		status = l.emit(&l.again, r, seq < l.deliveredBelow || page.delivered&pageBit(seq) != 0, into)
	} else if status != Cold {
		status, l.again = unreadable, reader{}
	}
	switch status {
	case Taken:
		l.held.retake(seq, page)
	case unreadable:
		l.Settle(Ranges{{First: seq, Last: seq}})
	}
	return status
}

// emit adds the record that a reader is at to a batch, and moves the reader on
// unless the body is cold.
func (l *Log) emit(at *reader, r record, redelivered bool, into *Batch) (status Status) {
	seq, data := r.seq(), r.body()
	var shared *buffer.Buffer
	if r.has(flagBlob | flagShared) {
		if shared, status = l.takeBody(seq); status == Cold {
			return Cold
		}
	}
	at.seq, at.offset = seq+1, at.offset+len(r)
	if status == unreadable {
		return unreadable
	}
	if shared != nil {
		data, into.pins = shared.B, append(into.pins, shared)
	}
	if into.last != at.buf {
		into.last, into.pins = at.buf, append(into.pins, at.buf.Retain())
	}
	into.Records = append(into.Records, Record{Seq: seq, Envelope: r.envelope(), Body: data, Shared: shared, Redelivered: redelivered})
	return Taken
}

// peek moves a reader to the first record from its sequence number on that is not
// known to be dead, and returns it.
func (l *Log) peek(at *reader) (record, Status) {
	for {
		if at.buf == nil {
			if status := l.seek(at); status != Taken {
				return nil, status
			}
		}
		if at.seg != nil {
			if r := l.peekSegment(at); r != nil {
				return r, Taken
			}
			continue
		}
		for data := at.buf.B; at.offset < len(data); {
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

func (l *Log) peekSegment(at *reader) record {
	seg, v := at.seg, at.seg.view
	seg.recent = true
	for {
		r, end := v.next(at.offset)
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
	if v.size == seg.size {
		at.seq = max(at.seq, seg.last+1)
	} else {
		l.unmap(seg) // it has grown since it was mapped
	}
	at.buf = nil
	return nil
}

// stale reports whether a record on disk is dead by its own bytes.
func (l *Log) stale(r record) bool {
	return r.markedDead() || !r.has(flagPersistent) && r.seq() < l.firstOfRun
}

// seek finds the segment or the chunk for a reader's sequence number.
func (l *Log) seek(at *reader) Status {
	var seg *segment
	i := sort.Search(len(l.segments), func(i int) bool { return l.segments[i].last >= at.seq })
	if i < len(l.segments) && !l.deleted {
		seg = l.segments[i]
	}
	if left := at.seg; left != seg {
		at.seg = seg
		if left != nil && left != l.cursor.seg && left != l.again.seg {
			l.unmap(left)
		}
	}
	if seg == nil {
		return l.seekTail(at)
	}
	l.load(seg, at.seq)
	if at == &l.cursor && i+1 < len(l.segments) {
		l.load(l.segments[i+1], at.seq)
	}
	if seg.view == nil {
		return Cold
	}
	at.buf, at.offset = seg.view.buf, seg.view.index.before(at.seq)
	return Taken
}

func (l *Log) seekTail(at *reader) Status {
	i := sort.Search(len(l.tail), func(i int) bool { return l.tail[i].last >= at.seq })
	if i == len(l.tail) {
		if at.seq < l.next {
			at.seq, l.stirred = l.next, true
		}
		return Empty
	}
	at.buf, at.offset = l.tail[i].buf, 0
	return Taken
}
