package loadgen

import "time"

// maxLatency is the longest that a stamp can tell, less a margin for the time
// from one check to the next.
const maxLatency = 7 * time.Minute

// An overflowWatch notices when a message has waited for over maxLatency, as in a
// long backlog. Its latency would wrap, and read as a short one.
type overflowWatch struct {
	marks      []waitMark // from the one that covers the oldest outstanding delivery
	overflowed bool
}

// A waitMark says that all deliveries after so many started at since, or later.
type waitMark struct {
	after uint64
	since time.Duration
}

// note takes the mark of the messages still to be published, and how many
// deliveries have been made.
func (o *overflowWatch) note(next waitMark, settled uint64, now time.Duration) {
	if o.overflowed {
		return
	}
	// The oldest may have been delivered since the last call, but late.
	o.overflowed = len(o.marks) > 0 && o.marks[0].after < next.after && now-o.marks[0].since > maxLatency
	o.marks = append(o.marks, next)
	for len(o.marks) > 1 && o.marks[1].after <= settled {
		o.marks = o.marks[1:]
	}
}

func (e *engine) watchOverflow(now time.Duration) {
	next := waitMark{e.ledger.expected, now}
	if rate := pacer(e.workload.Rate); rate > 0 {
		next.since = min(now, rate.dueAt(e.published))
	}
	e.overflow.note(next, e.ledger.settled, now)
}
