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

func newRing(w Workload, e *envelopes, maxPayload int) (r ring) {
	body := make([]byte, w.Size)
	ringBytes := min(max(ringBudgetBytes/w.Publishers, minRingBytes), maxRingBytes)
	for ; r.slots < max(1, w.Tx) || len(r.frames)+r.slotBytes <= ringBytes; r.slots++ {
		rand.Read(body)
		if r.frames = append(r.frames, e.first...); e.native {
			r.frames = append(r.frames, body...)
		} else {
			r.frames = appendBodyFrames(r.frames, body, maxPayload)
		}
		r.slotBytes = len(r.frames) / (r.slots + 1)
	}
	if r.headAt, r.tailAt = len(e.first), r.slotBytes-stampTailBytes; !e.native {
		r.headAt, r.tailAt = r.headAt+codec.FrameHeaderSize, r.tailAt-1
	}
	return r
}

// appendBodyFrames gives the last frame all of the stamp's tail, where it would
// hold only a part.
func appendBodyFrames(dst, body []byte, maxPayload int) []byte {
	split := len(body)
	if rest := split % maxPayload; rest > 0 && rest < stampTailBytes {
		split -= stampTailBytes
	}
	dst = codec.AppendBody(dst, publishChannel, body[:split], maxPayload)
	return codec.AppendBody(dst, publishChannel, body[split:], maxPayload)
}

// take returns n adjacent slots, where n is at most r.slots.
func (r *ring) take(n int) []byte {
	if r.next+n > r.slots {
		r.next = 0
	}
	r.next += n
	return r.frames[(r.next-n)*r.slotBytes : r.next*r.slotBytes]
}
