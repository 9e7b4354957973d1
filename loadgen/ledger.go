package loadgen

import (
	"fmt"
	"slices"
)

// A ledger sets what was delivered against what was published.
//
// Its unit is the stream: the messages of one publisher and lane, in one queue.
// The queue must deliver each of them once, and each of its consumers must get
// its share in order. A gap is no fault in itself, since another consumer may
// hold the missing message; one that never closes is found by firstMissing.
type ledger struct {
	workload  Workload
	queues    []string
	lanes     []lane
	slots     int // lanes per queue
	copies    uint64
	features  bool   // deliveries go through checkFeatures
	unordered bool   // requeues leave no order to check
	audit     *audit // nil unless the broker has been restarted

	sent     []uint64 // by publisher and lane
	seen     []seqSet // by stream
	passed   []uint64 // by stream and pass: how many messages a relay has had
	requeued []seqSet // by stream and round: the messages that consumers have requeued
	room     []int    // by lane: how many more messages a length limit will keep

	expected  uint64 // deliveries due for all that was published
	delivered uint64
	settled   uint64 // deliveries with no gap before them in their stream
}

// A cursor is one consumer's place in the streams of its queue.
type cursor struct {
	queue int
	after []uint64 // by publisher and slot: one past the last sequence number received
	// notBefore is the lowest sequence number that it may get, as those before are
	// for a consumer that the queue must prefer.
	notBefore uint64
	// relays is set if it passes messages on, by rejecting or answering them.
	relays bool

	// With Requeues: after, for first deliveries; and whether the latest delivery
	// was marked as redelivered, and is to be requeued.
	afterFirst            []uint64
	redelivered, requeues bool
}

func newLedger(w Workload, queues []string) *ledger {
	l := &ledger{
		workload: w, queues: queues, lanes: w.lanes(), slots: w.lanesPerQueue(), copies: uint64(w.copies()),
		features:  w.SingleActive || w.ConsumerPriority || w.Priorities > 0 || w.MaxLength > 0 || w.relayPasses() > 0,
		unordered: w.Requeues > 0 || w.ConsumerChurn > 0,
	}
	l.sent = make([]uint64, w.Publishers*len(l.lanes))
	l.seen = make([]seqSet, w.Publishers*w.Queues*l.slots)
	l.passed = make([]uint64, len(l.seen)*w.relayPasses())
	l.requeued = make([]seqSet, len(l.seen)*w.Requeues)
	if w.MaxLength > 0 {
		l.room = slices.Repeat([]int{w.MaxLength}, len(l.lanes))
	}
	return l
}

func (l *ledger) newCursor(queue int) *cursor {
	c := &cursor{queue: queue, after: make([]uint64, l.workload.Publishers*l.slots)}
	if l.workload.Requeues > 0 {
		c.afterFirst = slices.Clone(c.after)
	}
	return c
}

// A place is where a message stands in its stream.
type place struct {
	publisher int
	lane
	sequence uint64
}

func (l *ledger) stream(p place) int { return (p.publisher*len(l.queues)+p.queue)*l.slots + p.slot }

// issue records a publish, and returns its sequence number.
func (l *ledger) issue(publisher, lane int) uint64 {
	sent := &l.sent[publisher*len(l.lanes)+lane]
	*sent++
	if l.room != nil && l.room[lane] > 0 {
		l.room[lane]--
	} else {
		l.expected += l.copies
	}
	return *sent - 1
}

// outstanding is how far publishers are ahead. It counts everything behind a
// gap, so a lost message soon stops the run, and gaps take bounded memory.
func (l *ledger) outstanding() uint64 { return l.expected - l.settled }

// deliver records that the consumer at c received the message stamped s.
func (l *ledger) deliver(c *cursor, s stamp) error {
	if int(s.publisher) >= l.workload.Publishers || int(s.lane) >= len(l.lanes) {
		return l.fault(Damaged, s.claimed(c.queue), "it is not from this run")
	}
	sequence, published := l.sequenceOf(s)
	if !published {
		return l.fault(Damaged, s.claimed(c.queue), "it was never published")
	}
	target := &l.lanes[s.lane]
	if target.queue == unplaced {
		target.queue = c.queue
	}
	p := place{int(s.publisher), *target, sequence}
	if uint64(c.queue-p.queue) >= l.copies {
		return l.fault(Misrouted, p, "it came from queue "+l.queues[c.queue])
	}
	p.queue = c.queue
	switch {
	case l.audit != nil && l.audits(c, p, int(s.lane)):
		return nil
	case c.relays:
		return l.relay(p)
	case c.afterFirst != nil:
		if err := l.requeue(c, p); err != nil || c.requeues {
			return err
		}
	}

	seen := &l.seen[l.stream(p)]
	before := seen.next
	if sequence == before && seen.above == 0 {
		seen.next++
	} else if !seen.add(sequence) {
		return l.fault(Duplicated, p, "it was delivered twice")
	}
	after := &c.after[p.publisher*l.slots+p.slot]
	if sequence < *after && !l.unordered {
		return l.fault(Reordered, p, fmt.Sprintf("it came after message %d", *after-1))
	}
	*after = sequence + 1
	l.delivered++
	l.settled += seen.next - before
	if l.features {
		return l.checkFeatures(c, p)
	}
	return nil
}

// sequenceOf widens a stamp's sequence number to that of the latest message
// published with those low bits, if there is one.
func (l *ledger) sequenceOf(s stamp) (sequence uint64, published bool) {
	sent := l.sent[int(s.publisher)*len(l.lanes)+int(s.lane)]
	age := uint64(uint32(sent) - 1 - s.sequence)
	return sent - 1 - age, age < sent
}

// firstMissing names a message that was published and not delivered, or returns
// nil. It prefers one that later messages have passed.
func (l *ledger) firstMissing() (missing *Fault) {
	if l.audit != nil && len(l.audit.owed) > 0 {
		return l.firstOwed()
	} else if l.outstanding() == 0 {
		return nil
	}
	for i, sent := range l.sent {
		p := place{publisher: i / len(l.lanes), lane: l.lanes[i%len(l.lanes)]}
		for range l.copies {
			var seen seqSet
			if p.queue != unplaced {
				seen = l.seen[l.stream(p)]
			}
			if p.sequence = seen.next; seen.above > 0 {
				return l.fault(Lost, p, "later ones arrived")
			} else if missing == nil && seen.next < sent {
				missing = l.fault(Lost, p, "no later one arrived")
			}
			p.queue++
		}
	}
	return missing
}

// placeOf is where an intact stamp says that its message was going.
func (l *ledger) placeOf(s stamp) place {
	return place{int(s.publisher), l.lanes[s.lane], uint64(s.sequence)}
}

func (l *ledger) fault(kind FaultKind, p place, detail string) *Fault {
	f := &Fault{Kind: kind, Publisher: p.publisher, Sequence: p.sequence, Detail: detail}
	if p.queue != unplaced {
		f.Queue = l.queues[p.queue]
	}
	switch w := &l.workload; {
	case kind == Damaged:
	case w.Routing == ConsistentHash:
		f.Lane = fmt.Sprint("key ", p.slot)
	case w.Priorities > 0:
		f.Lane = fmt.Sprint("priority ", w.Priorities-p.slot)
	}
	return f
}
