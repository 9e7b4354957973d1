package segment

import (
	"slices"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/journal"
)

const (
	// SharedBytes is the size above which a body is shared between logs instead
	// of being copied into each.
	SharedBytes = 64 << 10
	// BlobBytes is the size above which a body that goes to disk gets a file.
	BlobBytes = 1 << 20
	// MaxEnvelopeBytes is the largest envelope.
	MaxEnvelopeBytes = journal.MaxMessageBytes - BlobBytes

	// A chunk is as large as the tail before it, so that a short queue takes
	// little memory, up to these bounds. The second keeps a search in one short.
	maxChunkBytes   = 256 << 10
	maxChunkRecords = 512

	// A log that has more than backlogSegments on disk, or that nobody takes from,
	// spills at backlogTailBytes, since no consumer will get anything from its tail.
	backlogSegments  = 4
	backlogTailBytes = 2 << 20
	// lagTailBytes is how far the spills of the first kind may fall behind.
	lagTailBytes = 12 << 20
)

// A Message is what is appended to logs. Use one value for all the logs that a
// message goes to.
type Message struct {
	Time       int64 // in Unix milliseconds
	Persistent bool
	// Timed is for the caller to set on a message that has a time limit; see HasTimed.
	Timed bool
	// Moving is for the caller to set on one that leaves another log; see CongestedForMoves.
	Moving bool
	// Envelope is whatever the caller keeps beside the body.
	Envelope []byte
	Body     []byte
	// Shared holds Body, and is required if that is larger than SharedBytes.
	Shared *buffer.Buffer

	blob      uint64 // the file id, for a body larger than BlobBytes
	blobRef   [16]byte
	journaled journal.Message
}

// Set makes m a new message.
func (m *Message) Set(time int64, persistent bool, envelope, body []byte, shared *buffer.Buffer) {
	m.Time, m.Persistent, m.Envelope, m.Body, m.Shared = time, persistent, envelope, body, shared
	m.Timed, m.Moving, m.blob = false, false, 0
	m.journaled.Forget()
}

// SetVariant makes m another message's twin, with its own envelope. They share a body,
// and its blob if that has been written.
func (m *Message) SetVariant(of *Message, envelope []byte) {
	*m = *of
	m.Envelope = envelope
	m.journaled.Forget()
}

// A chunk is a run of records in memory.
type chunk struct {
	buf         *buffer.Buffer
	first, last uint64
	since       uint64 // the oldest journal batch that its records depend on, or 0
	closed      bool   // the worker is spilling it
}

// Append adds a message. If it is persistent and the log is durable, Append
// returns the journal batch that makes it safe, and otherwise 0. Such a message
// must have been through Store.WriteBlob if its body is larger than BlobBytes.
func (l *Log) Append(m *Message) (batch uint64) {
	if l.deleted {
		return 0
	}
	seq, flags, inline := l.next, byte(0), m.Body
	l.next++
	if l.persists(m) {
		flags = flagPersistent
	}
	if m.Timed {
		flags |= flagTimed
	}
	if len(m.Body) > BlobBytes {
		flags |= flagBlob
		inline = l.store.blobRef(m)
	}
	if flags&flagPersistent != 0 {
		e := &m.journaled
		e.Time, e.Flags, e.Envelope, e.Body = m.Time, flags, m.Envelope, inline
		batch = l.store.journal.AddMessage(l.lane, l.id, seq, e)
		l.lastPersistent, l.lastBatch = seq, batch
		if l.synced {
			l.addBarrier(seq, batch)
		}
	}
	var shared *buffer.Buffer
	if len(m.Body) > SharedBytes {
		shared = m.Shared.Retain()
	}
	l.addToTail(seq, flags, m.Time, m.Envelope, inline, shared, batch)
	return batch
}

func (l *Log) persists(m *Message) bool { return l.durable && (m.Persistent || l.synced) }

// addToTail adds a record. It takes over the reference to shared, which may be nil.
func (l *Log) addToTail(seq uint64, flags byte, time int64, envelope, inline []byte, shared *buffer.Buffer, batch uint64) {
	if flags&flagTimed != 0 {
		l.lastTimed = seq
	}
	l.readyBytes += len(inline)
	if flags&flagBlob != 0 {
		l.readyBytes += int(le.Uint64(inline[8:])) - len(inline)
		l.addBody(seq, body{buf: shared, blob: le.Uint64(inline), persistent: flags&flagPersistent != 0})
	} else if shared != nil {
		flags, inline = flags|flagShared, nil
		l.addBody(seq, body{buf: shared})
	}
	size := recordHeaderSize + len(envelope) + len(inline)
	if n := len(l.tail); n == 0 || l.tail[n-1].buf.Room() < size || l.tail[n-1].closed {
		buf := l.newChunk(size, min(l.tailSize, size*maxChunkRecords, maxChunkBytes))
		l.tail = append(l.tail, chunk{buf: buf, first: seq})
	}
	c := &l.tail[len(l.tail)-1]
	c.buf.B = appendRecord(c.buf.B, flags, seq, time, envelope, inline)
	c.last, c.since = seq, oldestBatch(c.since, batch)
	l.unread++
}

// oldestBatch returns the lower of two batches, where 0 stands for none.
func oldestBatch(a, b uint64) uint64 { return min(a-1, b-1) + 1 }

func (l *Log) growTail(bytes int) {
	l.tailSize += bytes
	l.store.tailBytes.Add(int64(bytes))
	if bytes <= 0 {
		return
	}
	l.store.watchHeadroom()
	if !l.spillDue && l.overflows() {
		l.spillDue = true
		l.store.spillSoon(l)
	} else if l.store.tailsOver(spillShare) {
		l.store.kick()
	}
}

func (l *Log) overflows() bool {
	return int64(l.tailSize) > l.store.cfg.MemoryBudget/8 ||
		l.tailSize > maxTailBytes ||
		l.tailSize > backlogTailBytes && (len(l.segments) > backlogSegments || l.resting && l.cursor.seq == l.lastCursor)
}

// Lags reports whether those who append to a deep backlog should wait for its spill,
// which OnProgress follows.
func (l *Log) Lags() bool { return l.tailSize > lagTailBytes && l.awaitsSpill() }

func (l *Log) awaitsSpill() bool {
	if len(l.segments) <= backlogSegments || l.store.LowOnSpace() {
		return false
	}
	if !l.spillDue { // it may have become deep since its tail last grew
		l.spillDue = true
		l.store.spillSoon(l)
	}
	return true
}

// tailUsedBytes is tailSize without the room in the last chunk.
func (l *Log) tailUsedBytes() int {
	if n := len(l.tail); n > 0 {
		return l.tailSize - l.tail[n-1].buf.Room()
	}
	return l.tailSize
}

// tailStart is the sequence number below which nothing is in the tail.
func (l *Log) tailStart() uint64 {
	if len(l.tail) == 0 {
		return l.next
	}
	return l.tail[0].first
}

// dropTailBelow frees the chunks that end below seq, but may keep the last for reuse.
func (l *Log) dropTailBelow(seq uint64, reuse bool) {
	n := 0
	for n < len(l.tail) && l.tail[n].last < seq {
		n++
	}
	for i, c := range l.tail[:n] {
		l.cursor.leave(c.buf)
		l.again.leave(c.buf)
		if !reuse || i < n-1 || !l.keepIdle(c.buf) {
			l.growTail(-cap(c.buf.B))
			c.buf.Release()
		}
	}
	if n > 0 {
		l.tail = slices.Delete(l.tail, 0, n)
	}
}

// journalSince is the oldest journal batch that the tail depends on, or 0.
func (l *Log) journalSince() (since uint64) {
	for i := range l.tail {
		since = oldestBatch(since, l.tail[i].since)
	}
	return since
}

// carryTail journals the tail's live persistent records again, which frees the
// journal's older batches without a file for this log.
func (l *Log) carryTail() {
	for i := range l.tail {
		c := &l.tail[i]
		c.since = 0
		for r := range records(c.buf.B) {
			seq := r.seq()
			if !r.has(flagPersistent) || seq < l.cursor.seq && !l.held.has(seq) {
				continue
			}
			m := journal.Message{Time: r.time(), Flags: r[flagsOffset] &^ flagShared, Envelope: r.envelope(), Body: r.body()}
			if r.has(flagShared) {
				m.Body = l.bodies[seq].buf.B
			}
			l.lastBatch = l.store.journal.AddMessage(l.lane, l.id, seq, &m)
			c.since = oldestBatch(c.since, l.lastBatch)
		}
	}
}

// records yields the records of a chunk.
func records(data []byte) func(yield func(record) bool) {
	return func(yield func(record) bool) {
		for offset := 0; offset < len(data); {
			r := recordAt(data, offset)
			if !yield(r) {
				return
			}
			offset += len(r)
		}
	}
}

// Follow makes the log's next sequence number at least another log's, under the
// same lock. If each of two follows the other before it appends, their numbers
// say which of two messages is the older.
func (l *Log) Follow(other *Log) { l.next = max(l.next, other.next) }
