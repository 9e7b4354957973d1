package segment

import (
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
	// Unsynced means that the next message of a synced log is not safe yet. It
	// will be once the journal batch that Barrier returns is.
	Unsynced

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
	Count       uint32 // see Log.SetCount
	// Level is for the caller to note which of its logs the record is from.
	Level uint8
}

// A Batch is messages taken from logs. It pins their bytes, which can be read
// without a lock until Release.
type Batch struct {
	Records []Record
	// ForSocket, which lasts until Release, says that shared bodies are only written
	// to a socket, however long that takes.
	ForSocket bool

	pins   []*buffer.Buffer
	last   *buffer.Buffer // the buffer of records that was pinned most recently
	copies copySpace
}

// Last returns the record that was added last.
func (b *Batch) Last() *Record { return &b.Records[len(b.Records)-1] }

// Release unpins the records, and empties the batch for reuse.
func (b *Batch) Release() {
	for _, pin := range b.pins {
		pin.Release()
	}
	clear(b.pins)
	clear(b.Records)
	b.copies.release()
	b.Records, b.pins, b.last, b.ForSocket = b.Records[:0], b.pins[:0], nil, false
}

// Take adds the oldest ready message to a batch.
func (l *Log) Take(into *Batch) Status {
	for {
		at, r, status := l.front(&into.copies)
		if status != Taken {
			return status
		}
		if len(l.barriers) > 0 && l.barred(r.seq()) {
			return Unsynced
		}
		if status = l.emit(at, r, into); status == Cold {
			return Cold
		}
		redelivered := l.hold(at, r)
		if status == Taken {
			if into.Last().Redelivered = redelivered; len(r) > SharedBytes {
				into.copies.release() // which is all of the copy, if the body was lent
			}
			return Taken
		}
		l.settleOne(r.seq())
	}
}

// A Head describes the oldest ready message. Its view lasts until the test returns.
type Head struct {
	Seq      uint64
	Time     int64
	Envelope []byte
}

// Peek shows the oldest ready message to a test, and if that passes takes the
// message without reading its body. It returns Empty if the test fails. It does
// not wait for a sync, since a message that is taken in this way is not delivered.
func (l *Log) Peek(take func(Head) bool) (uint64, Status) {
	var copies copySpace
	var seq uint64
	at, r, status := l.front(&copies)
	switch {
	case status != Taken:
	case take(Head{Seq: r.seq(), Time: r.time(), Envelope: r.envelope()}):
		seq = r.seq()
		l.hold(at, r)
	default:
		status = Empty
	}
	copies.release()
	return seq, status
}

// Fetch adds a message that has been taken to a batch. It returns Empty if the
// message is lost to damage.
func (l *Log) Fetch(seq uint64, into *Batch) Status {
	r, status := l.find(seq, &into.copies)
	if status == Taken {
		status = l.emit(&l.again, r, into)
	}
	if status == unreadable {
		l.settleOne(seq)
		return Empty
	}
	return status
}

func (l *Log) settleOne(seq uint64) { l.Settle(Ranges{{First: seq, Last: seq}}) }

// front returns the oldest ready message, and the reader that is at it.
func (l *Log) front(copies *copySpace) (*reader, record, Status) {
	for l.held.returned > 0 {
		seq, _ := l.held.firstReturned()
		if r, status := l.find(seq, copies); status != unreadable {
			return &l.again, r, status
		}
		l.settleOne(seq)
	}
	r, status := l.peek(&l.cursor, copies)
	if status == Empty {
		l.forgetLost()
	}
	return &l.cursor, r, status
}

// forgetLost corrects the counts, once the cursor is at the end, for records that
// were lost to damage. Nobody knows how many those were, or how large.
func (l *Log) forgetLost() {
	if l.cursor.seq >= l.next {
		if l.unread = 0; l.held.returned == 0 {
			l.readyBytes = 0
		}
	}
}

// find moves the second reader to a message that has been taken.
func (l *Log) find(seq uint64, copies *copySpace) (record, Status) {
	r, status := l.findFrom(seq, copies)
	if status == Cold || status == Taken && r.seq() == seq {
		return r, status
	}
	l.again = reader{}
	return nil, unreadable
}

// findFrom moves the second reader to the first record from a sequence number on.
func (l *Log) findFrom(seq uint64, copies *copySpace) (record, Status) {
	if seq < l.again.seq || seq-l.again.seq > pageSeqs {
		l.again.buf = nil
	}
	l.again.seq = seq
	return l.peek(&l.again, copies)
}

// hold takes the message at the front, and reports whether it was ever delivered.
func (l *Log) hold(at *reader, r record) (redelivered bool) {
	seq := r.seq()
	at.seq, at.offset = seq+1, at.offset+len(r)
	l.readyBytes -= l.bodySize(r)
	if at == &l.again {
		redelivered = l.held.retake(l.held.firstReturned())
	} else {
		l.unread = max(l.unread-1, 0)
		l.held.add(seq)
	}
	l.forgetLost()
	return redelivered || seq < l.deliveredBelow
}

// emit adds the record that a reader is at to a batch.
func (l *Log) emit(at *reader, r record, into *Batch) (status Status) {
	data := r.body()
	var shared *buffer.Buffer
	if r.has(flagBlob | flagShared) {
		if shared, status = l.takeBody(r.seq(), into.ForSocket); status != Taken {
			return status
		}
		data, into.pins = shared.B, append(into.pins, shared)
	} else if len(data) > SharedBytes && l.lends(at, into) {
		l.lend(at, r, into)
		return Taken
	}
	home := at.buf
	if at.view != nil && !at.view.unpacked {
		home = into.copies.buf
	}
	if into.last != home {
		into.last, into.pins = home, append(into.pins, home.Retain())
	}
	// Set in place: a literal would be built on the stack, and stall on being copied.
	into.Records = append(into.Records, Record{})
	added := into.Last()
	added.Seq, added.Envelope, added.Body, added.Shared = r.seq(), r.envelope(), data, shared
	if len(l.counts) > 0 {
		added.Count = l.counts[added.Seq]
	}
	return Taken
}
