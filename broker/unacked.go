package broker

import (
	"slices"
	"sort"
)

const (
	// maxIdleUnacked is the most entries that an empty list keeps for reuse.
	maxIdleUnacked = 4096
	// unackedBytes is about the size of an entry, a pending outcome or a deadline.
	unackedBytes = 32
)

// An unackedList is a channel's outstanding deliveries, by tag. One that has
// been settled leaves a hole, until half are holes.
type unackedList struct {
	entries []unacked
	start   int // the first that is not a hole
	count   int
	charged int // the entries, and their like, that the session is charged for
}

type unacked struct {
	tag, seq uint64
	consumer *Consumer // nil for a hole
	size     uint32
	level    uint8
}

// from returns the index of the first entry, which may be a hole, at or after a tag.
func (u *unackedList) from(tag uint64) int {
	i := u.start
	if i < len(u.entries) && u.entries[i].tag < tag {
		i += sort.Search(len(u.entries)-i, func(n int) bool { return u.entries[i+n].tag >= tag })
	}
	return i
}

func (u *unackedList) anyIn(first, last uint64) bool {
	for i := u.from(first); i < len(u.entries) && u.entries[i].tag <= last; i++ {
		if u.entries[i].consumer != nil {
			return true
		}
	}
	return false
}

func (u *unackedList) compact() {
	u.entries, u.start = slices.DeleteFunc(u.entries, func(e unacked) bool { return e.consumer == nil }), 0
}

func (u *unackedList) tidy() {
	switch {
	case u.count == 0 && cap(u.entries) > maxIdleUnacked:
		u.entries, u.start = nil, 0
	case u.count*2 < len(u.entries):
		if u.compact(); u.count*8 < cap(u.entries) && cap(u.entries) > 8*maxIdleUnacked {
			u.entries = slices.Clone(u.entries)
		}
	case u.count > 0:
		for u.entries[u.start].consumer == nil {
			u.start++
		}
	}
}

// track readies messages for delivery: it gives them their tags, and returns the first.
func (ch *Channel) track(c *Consumer, records []Record) uint64 {
	s, first := ch.session, ch.lastTag+1
	ch.lastTag += uint64(len(records))
	if c.queue.quorum {
		s.loop.showCounts(records)
	}
	if c.spec.AutoAck {
		return first
	}
	u := &ch.unacked
	if u.count == 0 && ch.tx == nil {
		ch.deadlines = ch.deadlines[:0]
	}
	for i := range records {
		r := &records[i]
		u.entries = append(u.entries, unacked{first + uint64(i), r.Seq, c, uint32(len(r.Body)), r.Level})
	}
	u.count += len(records)
	s.unacked += len(records)
	if c.timeout() != none {
		ch.deadlines = append(ch.deadlines, ackDeadline{first, ch.lastTag, s.loop.nowMs, c})
		s.timesOut = true
	}
	ch.chargeUnacked()
	return first
}

// chargeUnacked keeps the session's charge at the capacity of the channel's
// lists, which seldom changes.
func (ch *Channel) chargeUnacked() {
	u, size := &ch.unacked, cap(ch.unacked.entries)+cap(ch.deadlines)
	if ch.tx != nil {
		size += cap(ch.tx.settled)
	}
	if size != u.charged {
		ch.session.holdForUnacked(int64(size-u.charged) * unackedBytes)
		u.charged = size
	}
}

// An Outcome is what a consumer makes of a delivery.
type Outcome uint8

// The outcomes.
const (
	Ack     Outcome = iota
	Reject          // it is dead-lettered, or dropped
	Requeue         // it goes back to its queue
	abandon         // the same, because its channel has closed
)

// Settle settles a delivery or, with multiple, all up to it, where tag 0 stands for the last.
// With multiple, see Settling.
func (ch *Channel) Settle(tag uint64, multiple bool, outcome Outcome) error {
	u := &ch.unacked
	to := len(u.entries)
	if tag != 0 || !multiple {
		i := u.from(tag)
		if i == len(u.entries) || u.entries[i].tag != tag || u.entries[i].consumer == nil {
			return errorf(PreconditionFailed, "unknown delivery tag %d", tag)
		}
		if to = i + 1; !multiple {
			ch.settle(i, to, outcome, ch.tx)
			return nil
		}
	}
	ch.settleUpTo(to, outcome, ch.tx)
	return nil
}

// RequeueAll requeues every unacked delivery, even in a transaction. See Settling.
func (ch *Channel) RequeueAll() { ch.settleUpTo(len(ch.unacked.entries), Requeue, nil) }

func (ch *Channel) settle(from, to int, outcome Outcome, tx *transaction) {
	u, lp := &ch.unacked, ch.session.loop
	for i := from; i < to; i++ {
		e := &u.entries[i]
		if e.consumer == nil {
			continue
		}
		if tx != nil {
			tx.settled = append(tx.settled, pendingOutcome{*e, outcome})
		} else {
			lp.settling.add(e, outcome, lp)
		}
		e.consumer = nil
		u.count--
	}
	if u.tidy(); u.count == 0 && tx == nil && (u.entries == nil || lp.broker.budget.sessions.scarce()) {
		if u.entries, u.start = nil, 0; ch.tx == nil {
			ch.deadlines = nil
		}
	}
	ch.chargeUnacked()
}
