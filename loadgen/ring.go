package loadgen

import (
	"crypto/rand"

	"github.com/leveretmq/leveret/codec"
)

// The rings of a run share ringBudgetBytes, within these bounds for each, so
// that they stay in the processor's cache. A ring is also the longest write.
const (
	ringBudgetBytes = 1 << 20
	minRingBytes    = 32 << 10
	maxRingBytes    = 256 << 10
)

const publishChannel = 1

// A ring is a row of encoded publishes, each with a random body of its own.
// They are used in turn, with only the route and the stamp changed.
type ring struct {
	frames           []byte
	slots, slotBytes int
	next             int // the slot to use first

	// Offsets within a slot.
	headAt, tailAt int
}

func newRing(w Workload, envelope []byte, maxPayload int) ring {
	r := ring{headAt: len(envelope) + codec.FrameHeaderSize}

	// Where the last frame would hold only part of the stamp's tail, it is given
	// all of it.
	split := w.Size
	if rest := w.Size % maxPayload; rest > 0 && rest < stampTailBytes {
		split -= stampTailBytes
	}
	body := make([]byte, w.Size)
	ringBytes := min(max(ringBudgetBytes/w.Publishers, minRingBytes), maxRingBytes)
	for ; r.slots < max(1, w.Tx) || len(r.frames)+r.slotBytes <= ringBytes; r.slots++ {
		rand.Read(body)
		r.frames = append(r.frames, envelope...)
		r.frames = codec.AppendBody(r.frames, publishChannel, body[:split], maxPayload)
		r.frames = codec.AppendBody(r.frames, publishChannel, body[split:], maxPayload)
		r.slotBytes = len(r.frames) / (r.slots + 1)
	}
	r.tailAt = r.slotBytes - 1 - stampTailBytes
	return r
}

// take returns n adjacent slots, where n is at most r.slots.
func (r *ring) take(n int) []byte {
	if r.next+n > r.slots {
		r.next = 0
	}
	r.next += n
	return r.frames[(r.next-n)*r.slotBytes : r.next*r.slotBytes]
}
