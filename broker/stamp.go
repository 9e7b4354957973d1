package broker

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

// maxStamps different TTLs are remembered for one parcel.
const maxStamps = 16

// A stamp is a parcel's message with a policy's TTL in its notes, where a later
// change of policies cannot reach it. Queues with the same TTL share one, so that
// the journal has its body once.
type stamp struct {
	segment.Message
	ttlMs int64
	notes codec.Table
}

// stamped returns the message for a queue whose policy gives it a TTL.
func (p *parcel) stamped(ttlMs int64) *segment.Message {
	for i := range p.stamps {
		if p.stamps[i].ttlMs == ttlMs {
			return &p.stamps[i].Message
		}
	}
	notes := notesOf(p.Envelope)
	if own := intArgument(notes, noteTTL); own != none && own <= ttlMs {
		return &p.Message
	}
	at := min(len(p.stamps), maxStamps-1)
	p.stamps = slices.Grow(p.stamps[:at], 1)[:at+1] // with the buffers that it had for the last parcel
	s := &p.stamps[at]
	s.notes = without(s.notes[:0].AppendInt(noteTTL, ttlMs), notes, noteTTL)
	s.SetVariant(&p.Message, appendRenoted(s.Envelope[:0], p.Envelope, s.notes))
	s.ttlMs, s.Timed = ttlMs, true
	return &s.Message
}
