package segment

import (
	"github.com/cespare/xxhash/v2"

	"github.com/leveretmq/leveret/segment/buffer"
)

// A body is a live message's body that is not in its record.
type body struct {
	buf        *buffer.Buffer // in memory, while the record is in the tail
	blob       uint64         // the id of its file, if it is large enough for one
	persistent bool           // that file was synced before the record was made
	spilled    bool           // that file was written with the record
	mapped     *buffer.Buffer // that file, from when it is loaded until it is taken
	loading    bool
	lost       bool
}

func (l *Log) addBody(seq uint64, b body) {
	if l.bodies == nil {
		l.bodies = make(map[uint64]body)
	}
	l.bodies[seq] = b
	if b.buf != nil {
		l.growTail(len(b.buf.B))
	}
}

// evict lets go of a body's memory.
func (l *Log) evict(b *body) {
	if b.buf != nil {
		l.growTail(-len(b.buf.B))
		b.buf.Release()
		b.buf = nil
	}
}

func (l *Log) dropBody(seq uint64) {
	b, ok := l.bodies[seq]
	if !ok {
		return
	}
	l.evict(&b)
	if b.mapped != nil {
		b.mapped.Release()
	}
	if b.persistent || b.spilled {
		l.deadBlobs = append(l.deadBlobs, b.blob)
	}
	delete(l.bodies, seq)
}

// bodySize is the length of a live record's body, wherever that is.
func (l *Log) bodySize(r record) int {
	if r.has(flagShared) {
		return len(l.bodies[r.seq()].buf.B)
	}
	return r.storedSize()
}

// takeBody returns a reference to the body of a record that does not hold it.
func (l *Log) takeBody(seq uint64, forSocket bool) (*buffer.Buffer, Status) {
	b, ok := l.bodies[seq]
	switch {
	case !ok || b.lost:
		return nil, unreadable
	case b.buf != nil && forSocket && l.spillsFirst(b.buf):
	case b.buf != nil:
		return b.buf.Retain(), Taken
	case b.mapped != nil:
		mapped := b.mapped
		// Its file may have been cut short since it was verified.
		b.mapped, b.lost = nil, !guard(func() { xxhash.Sum64(mapped.B[len(mapped.B)-1:]) })
		if l.bodies[seq] = b; b.lost {
			mapped.Release()
			l.reportBlob(b.blob)
			return nil, unreadable
		}
		return mapped, Taken
	case !b.loading:
		b.loading = true
		l.bodies[seq] = b
		l.loadBlob(seq, b.blob)
	}
	return nil, Cold
}
