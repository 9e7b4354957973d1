package loadgen

import "fmt"

// A ledger sets what was delivered against what was published.
//
// Its unit is the stream: the messages of one publisher to one queue. The queue
// must deliver each of them once, and each of its consumers must get its share
// in order. A gap is no fault in itself, since another consumer may hold the
// missing message; one that never closes is found by firstMissing.
type ledger struct {
	queues []string
	fanout bool
	copies uint64

	// Both are indexed by stream. A fanout counts all that it sent under queue zero.
	sent []uint64
	seen []seqSet

	expected  uint64 // deliveries due for all that was published
	delivered uint64
	settled   uint64 // deliveries with no gap before them in their stream
}

// A cursor is one consumer's place in the streams of its queue.
type cursor struct {
	queue int
	after []uint64 // by publisher: one past the last sequence number received
}

func newLedger(w Workload, queues []string) *ledger {
	return &ledger{
		queues: queues,
		fanout: w.Routing == Fanout,
		copies: uint64(w.copies()),
		sent:   make([]uint64, w.Publishers*w.Queues),
		seen:   make([]seqSet, w.Publishers*w.Queues),
	}
}

func (l *ledger) newCursor(queue int) cursor {
	return cursor{queue: queue, after: make([]uint64, len(l.sent)/len(l.queues))}
}

func (l *ledger) stream(publisher, queue int) int { return publisher*len(l.queues) + queue }

// issue records a publish, and returns its sequence number.
func (l *ledger) issue(publisher, queue int) uint64 {
	sent := &l.sent[l.stream(publisher, queue)]
	*sent++
	l.expected += l.copies
	return *sent - 1
}

// outstanding is how far publishers are ahead. It counts everything behind a
// gap, so a lost message soon stops the run, and gaps take bounded memory.
func (l *ledger) outstanding() uint64 { return l.expected - l.settled }

// deliver records that the consumer at c received the message stamped s.
func (l *ledger) deliver(c *cursor, s stamp) error {
	publisher, target := int(s.publisher), int(s.queue)
	if publisher >= len(c.after) || target >= len(l.queues) {
		return l.fault(Damaged, publisher, c.queue, uint64(s.sequence), "it is not from this run")
	}
	sequence, published := l.sequenceOf(s)
	if !published {
		return l.fault(Damaged, publisher, c.queue, uint64(s.sequence), "it was never published")
	}
	if target != c.queue && !l.fanout {
		return l.fault(Misrouted, publisher, target, sequence, "it came from queue "+l.queues[c.queue])
	}
	seen := &l.seen[l.stream(publisher, c.queue)]
	before := seen.next
	if sequence == before && seen.above == 0 {
		seen.next++
	} else if !seen.add(sequence) {
		return l.fault(Duplicated, publisher, c.queue, sequence, "it was delivered twice")
	}
	if after := c.after[publisher]; sequence < after {
		return l.fault(Reordered, publisher, c.queue, sequence, fmt.Sprintf("it came after message %d", after-1))
	}
	c.after[publisher] = sequence + 1
	l.delivered++
	l.settled += seen.next - before
	return nil
}

// sequenceOf widens a stamp's sequence number to that of the latest message
// published with those low bits, if there is one.
func (l *ledger) sequenceOf(s stamp) (sequence uint64, published bool) {
	sent := l.sent[l.stream(int(s.publisher), int(s.queue))]
	age := uint64(uint32(sent) - 1 - s.sequence)
	return sent - 1 - age, age < sent
}

// firstMissing names a message that was published and not delivered, or returns
// nil. It prefers one that later messages have passed.
func (l *ledger) firstMissing() *Fault {
	var missing *Fault
	for stream := range l.seen {
		seen, publisher, queue := &l.seen[stream], stream/len(l.queues), stream%len(l.queues)
		if seen.above > 0 {
			return l.fault(Lost, publisher, queue, seen.next, "later ones arrived")
		}
		sent := l.sent[stream]
		if l.fanout {
			sent = l.sent[l.stream(publisher, 0)]
		}
		if missing == nil && seen.next < sent {
			missing = l.fault(Lost, publisher, queue, seen.next, "no later one arrived")
		}
	}
	return missing
}

func (l *ledger) fault(kind FaultKind, publisher, queue int, sequence uint64, detail string) *Fault {
	return &Fault{Kind: kind, Publisher: publisher, Queue: l.queues[queue], Sequence: sequence, Detail: detail}
}
