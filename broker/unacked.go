package broker

import (
	"slices"
	"sort"

	"github.com/leveretmq/leveret/segment"
)

// maxIdleUnacked is the most entries that an empty list keeps for reuse.
const maxIdleUnacked = 4096

// An unackedList is a channel's outstanding deliveries, by tag. One that has
// been settled leaves a hole, until half are holes.
type unackedList struct {
	entries []unacked
	start   int // the first that is not a hole
	count   int
}

type unacked struct {
	tag, seq uint64
	consumer *Consumer // nil for a hole
}

// find returns the index of a tag that is outstanding.
func (u *unackedList) find(tag uint64) (int, bool) {
	i := u.start
	if i < len(u.entries) && u.entries[i].tag < tag {
		i += sort.Search(len(u.entries)-i, func(n int) bool { return u.entries[i+n].tag >= tag })
	}
	return i, i < len(u.entries) && u.entries[i].tag == tag && u.entries[i].consumer != nil
}

func (u *unackedList) tidy() {
	switch {
	case u.count == 0 && cap(u.entries) > maxIdleUnacked:
		u.entries, u.start = nil, 0
	case u.count*2 < len(u.entries):
		u.entries, u.start = slices.DeleteFunc(u.entries, func(e unacked) bool { return e.consumer == nil }), 0
	case u.count > 0:
		for u.entries[u.start].consumer == nil {
			u.start++
		}
	}
}

// track gives deliveries their tags, and returns the first.
func (ch *Channel) track(c *Consumer, records []Record) uint64 {
	first := ch.lastTag + 1
	ch.lastTag += uint64(len(records))
	if !c.spec.AutoAck {
		u := &ch.unacked
		for i := range records {
			u.entries = append(u.entries, unacked{first + uint64(i), records[i].Seq, c})
		}
		u.count += len(records)
		ch.session.unacked += len(records)
	}
	return first
}

// Settle acks or rejects a delivery or, with multiple, all up to it, where tag 0
// stands for the last. With requeue they go back to their places in their
// queues, and otherwise they are gone.
func (ch *Channel) Settle(tag uint64, multiple, requeue bool) error {
	u := &ch.unacked
	if tag == 0 && multiple {
		ch.settle(u.start, len(u.entries), requeue)
		return nil
	}
	i, ok := u.find(tag)
	switch {
	case !ok:
		return errorf(PreconditionFailed, "unknown delivery tag %d", tag)
	case multiple:
		ch.settle(u.start, i+1, requeue)
	default:
		ch.settle(i, i+1, requeue)
	}
	return nil
}

// RequeueAll requeues every unacked delivery.
func (ch *Channel) RequeueAll() { ch.settle(ch.unacked.start, len(ch.unacked.entries), true) }

func (ch *Channel) settle(from, to int, requeue bool) {
	u, lp := &ch.unacked, ch.session.loop
	st := &lp.settling
	for i := from; i < to; i++ {
		e := &u.entries[i]
		if e.consumer == nil {
			continue
		}
		if st.consumer != e.consumer || st.requeue != requeue {
			st.apply(lp)
			st.consumer, st.requeue = e.consumer, requeue
		}
		st.seqs.Add(e.seq)
		st.count++
		e.consumer = nil
		u.count--
	}
	u.tidy()
}

// A settlement gathers a run of one consumer's acks, or of its requeues, so that
// they cost one turn of the queue's mutex and one entry in the journal.
type settlement struct {
	consumer *Consumer
	requeue  bool
	seqs     segment.Ranges
	count    int
}

func (st *settlement) apply(lp *Loop) {
	c := st.consumer
	if c == nil {
		return
	}
	q := c.queue
	q.mu.Lock()
	if st.requeue {
		q.log.Return(st.seqs, true)
	} else {
		q.log.Settle(st.seqs)
	}
	if !c.getter {
		c.unacked -= st.count
	}
	q.offer(c, lp)
	q.mu.Unlock()
	if !c.getter {
		c.channel.window.give(st.count, lp)
	}
	c.channel.session.unacked -= st.count
	st.consumer, st.seqs, st.count = nil, st.seqs[:0], 0
}
