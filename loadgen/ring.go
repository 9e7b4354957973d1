package loadgen

import (
	"crypto/rand"
	"fmt"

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
// They are used in turn, with only the routing key and the stamp changed.
type ring struct {
	frames           []byte
	slots, slotBytes int
	next             int // the slot to use first

	// Offsets within a slot.
	keyAt, headAt, tailAt int
}

func newRing(w Workload, t *topology, maxPayload int) ring {
	publish := codec.BasicPublish{Exchange: []byte(t.exchange), RoutingKey: t.key(0), Mandatory: true}
	prefix := publish.Append(nil, publishChannel)
	const afterKeyBytes = 2 // the flags and the frame's end
	r := ring{keyAt: len(prefix) - afterKeyBytes - t.keyBytes}
	prefix = codec.AppendContentHeader(prefix, publishChannel, uint64(w.Size), encodeProperties(w))
	r.headAt = len(prefix) + codec.FrameHeaderSize

	// Where the last frame would hold only part of the stamp's tail, it is given
	// all of it.
	split := w.Size
	if rest := w.Size % maxPayload; rest > 0 && rest < stampTailBytes {
		split -= stampTailBytes
	}
	body := make([]byte, w.Size)
	ringBytes := min(max(ringBudgetBytes/w.Publishers, minRingBytes), maxRingBytes)
	for ; r.slots == 0 || len(r.frames)+r.slotBytes <= ringBytes; r.slots++ {
		rand.Read(body)
		r.frames = append(r.frames, prefix...)
		r.frames = codec.AppendBody(r.frames, publishChannel, body[:split], maxPayload)
		r.frames = codec.AppendBody(r.frames, publishChannel, body[split:], maxPayload)
		r.slotBytes = len(r.frames) / (r.slots + 1)
	}
	r.tailAt = r.slotBytes - 1 - stampTailBytes
	return r
}

func encodeProperties(w Workload) []byte {
	var p codec.PropertyValues
	if w.Persistent {
		p.DeliveryMode = codec.Persistent
	}
	for i := range w.Headers {
		if name := fmt.Sprintf("header-%d", i); i%2 == 0 {
			p.Headers = p.Headers.AppendString(name, "0123456789abcdef")
		} else {
			p.Headers = p.Headers.AppendInt(name, int64(i))
		}
	}
	return p.Append(nil)
}

// take returns n adjacent slots, where n is at most r.slots.
func (r *ring) take(n int) []byte {
	if r.next+n > r.slots {
		r.next = 0
	}
	r.next += n
	return r.frames[(r.next-n)*r.slotBytes : r.next*r.slotBytes]
}
