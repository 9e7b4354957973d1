package loadgen

import "fmt"

// requeue counts a delivery in a workload with Requeues, and sets c.requeues
// unless it is the message's last. Only first deliveries have an order.
func (l *ledger) requeue(c *cursor, p place) error {
	rounds := l.roundsOf(l.stream(p))
	round := 0
	for round < len(rounds) && !rounds[round].add(p.sequence) {
		round++
	}
	c.requeues = round < len(rounds)
	switch after := &c.afterFirst[p.publisher*l.slots+p.slot]; {
	case round > 0 && !c.redelivered:
		return l.fault(Duplicated, p, "it came again, and was not marked as redelivered")
	case round > 0:
	case p.sequence < *after:
		return l.fault(Reordered, p, fmt.Sprintf("it first came after message %d", *after-1))
	default:
		*after = p.sequence + 1
	}
	return nil
}

// roundsOf gives the messages of a stream that have been requeued once, twice and so on.
func (l *ledger) roundsOf(stream int) []seqSet {
	n := l.workload.Requeues
	return l.requeued[stream*n:][:n]
}
