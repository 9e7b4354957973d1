package journal

import (
	"fmt"
	"slices"
)

// A Ref locates a message in a replay. It is small, so millions can be sorted.
type Ref struct{ batch, offset uint32 }

// An Entry is a message that was added to a log under Seqs.First, or a new Count
// for that message, or a range of messages that were Settled.
type Entry struct {
	Log     uint64
	Seqs    Range
	Batch   uint64
	Message Ref
	Count   uint32
	Settled bool
}

// Visit calls visit for each entry that can be read, batch by batch. See Lane for their order.
func (r *Replay) Visit(visit func(Entry)) error {
	for i := range r.batches {
		b := &r.batches[i]
		for _, s := range b.sound {
			for offset := s.start; offset < s.end; offset += entrySize(b.entries[offset:]) {
				e, ok := parseEntry(b.entries[:s.end], offset)
				if b.lostBytes > 0 && b.entries[offset] == kindRepeat && !b.holds(e.Message) {
					continue // it repeats a message that is lost
				}
				if !ok {
					return fmt.Errorf("journal batch %d has a malformed entry at offset %d", b.index, offset)
				}
				e.Batch, e.Message.batch = b.index, uint32(i)
				visit(e)
			}
		}
	}
	return nil
}

func (b *storedBatch) holds(ref Ref) bool {
	return slices.ContainsFunc(b.sound, func(s span) bool { return s.start <= int(ref.offset) && int(ref.offset) < s.end })
}

func parseEntry(entries []byte, offset int) (e Entry, ok bool) {
	b := entries[offset:]
	if size := entrySize(b); size == 0 || size > len(b) {
		return e, false
	}
	e.Log, e.Seqs.First, e.Message.offset = le.Uint64(b[1:]), le.Uint64(b[9:]), uint32(offset)
	switch b[0] {
	case kindRepeat:
		e.Message.offset = le.Uint32(b[entryHeaderSize:])
		_, ok = parseMessage(entries[:offset], int(e.Message.offset))
		return e, ok
	case kindCounted:
		e.Count = le.Uint32(b[entryHeaderSize:])
		return e, e.Count > 0
	case kindSettled:
		e.Settled, e.Seqs.Last = true, le.Uint64(b[entryHeaderSize:])
	}
	return e, true
}

// Message returns a message, as views that last until Close, and its batch.
func (r *Replay) Message(ref Ref) (m Message, batch uint64) {
	b := r.batches[ref.batch]
	m, _ = parseMessage(b.entries, int(ref.offset))
	return m, b.index
}
