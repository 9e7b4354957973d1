package loadgen

import (
	"fmt"
	"math"
	"slices"
)

// rankedCursor returns the cursor of the consumer that subscribes to a queue
// after rank others. The first is the single active one, and the last has the
// highest priority.
func (l *ledger) rankedCursor(queue, rank int) *cursor {
	c, w := l.newCursor(queue), &l.workload
	switch {
	case w.SingleActive && rank > 0:
		c.notBefore = math.MaxUint64
	case w.ConsumerPriority && rank < w.Consumers-1 && w.Publishers == 1 && l.slots == 1:
		// After a queue's first message, only the broker knows who is busy.
		c.notBefore = 1
	}
	return c
}

// checkFeatures checks what features promise of a delivery, beyond count and order.
func (l *ledger) checkFeatures(c *cursor, p place) error {
	w := &l.workload
	switch passes := l.passesOf(p); {
	case p.sequence < c.notBefore:
		return l.fault(Misrouted, p, "it went to a consumer that should have stood by")
	case l.delivered > l.expected:
		return l.fault(Early, p, fmt.Sprintf("fewer than %d messages followed it", w.MaxLength))
	case len(passes) > 0 && passes[len(passes)-1] <= p.sequence:
		return l.fault(Early, p, fmt.Sprintf("it was passed on before delivery %d of it", len(passes)))
	case w.Priorities > 0 && w.Consumers == 1 && p.slot > 0 && l.seen[l.stream(p)-1].next <= p.sequence:
		// The publisher sent the same sequence number at the next higher priority just before.
		return l.fault(Reordered, p, "it passed an earlier message of a higher priority")
	}
	return nil
}

// passesOf counts, for the first delivery to a relay and for each redelivery,
// the messages of p's stream that have had it.
func (l *ledger) passesOf(p place) []uint64 {
	n := len(l.passed) / len(l.seen)
	return l.passed[l.stream(p)*n:][:n]
}

// relay records a delivery to a consumer that passes the message on. It is the
// only one on its queue, so each pass must go through the stream without a gap.
func (l *ledger) relay(p place) error {
	passes := l.passesOf(p)
	pass := slices.Index(passes, p.sequence)
	switch next := passes[len(passes)-1]; {
	case pass >= 0:
		passes[pass]++
		return nil
	case p.sequence < next:
		return l.fault(Duplicated, p, fmt.Sprintf("it came for delivery %d, and only %d are due", len(passes)+1, len(passes)))
	default:
		return l.fault(Reordered, p, "it came before a delivery of an earlier message")
	}
}
