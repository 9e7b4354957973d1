package broker

import "github.com/leveretmq/leveret/segment"

// A settlement gathers a run of one consumer's deliveries that have the same
// outcome, so that they cost one turn of the queue's mutex and one journal entry.
type settlement struct {
	consumer *Consumer
	outcome  Outcome
	level    uint8
	seqs     segment.Ranges
	sizes    []uint32
	bytes    int    // the sum of those
	batch    uint64 // the newest journal batch that a settlement has needed
}

func (st *settlement) add(e *unacked, outcome Outcome, lp *Loop) {
	if st.consumer != e.consumer || st.outcome != outcome || st.level != e.level {
		st.apply(lp)
		st.consumer, st.outcome, st.level = e.consumer, outcome, e.level
	}
	st.seqs.Add(e.seq)
	st.sizes = append(st.sizes, e.size)
	st.bytes += int(e.size)
}

func (st *settlement) apply(lp *Loop) {
	c, count := st.consumer, len(st.sizes)
	if c == nil {
		return
	}
	q := c.queue
	q.mu.Lock()
	if q.stir(lp); st.outcome == Ack {
		q.countFor(c.channel, Acked, count)
	}
	q.unacked, q.unackedBytes = q.unacked-count, q.unackedBytes-st.bytes
	if !q.deleted {
		st.act(q, lp)
		if st.outcome == Requeue {
			q.trim() // before any consumer can have them again
		}
	} else {
		q.chargeRemains()
	}
	if !c.getter {
		c.unacked -= count
	}
	if q.singleActive {
		q.elect(lp)
	}
	q.offer(c, lp)
	q.mu.Unlock()
	if !c.getter {
		c.channel.window.give(count, lp)
	}
	c.channel.session.unacked -= count
	st.consumer, st.seqs, st.sizes, st.bytes = nil, st.seqs[:0], st.sizes[:0], 0
}

func (st *settlement) act(q *Queue, lp *Loop) {
	log := q.logs[st.level].Via(&lp.lane)
	switch {
	case st.outcome == Ack || st.outcome == Reject && q.deadLetterExchange == nil:
		log.Settle(st.seqs)
	case st.outcome == Reject:
		st.each(func(seq uint64, _ uint32) { q.doom(st.level, seq, rejected) })
	case q.quorum:
		atBack := q.requeueAtBack && st.outcome == Requeue
		st.each(func(seq uint64, size uint32) { q.comeBack(comeback{seq: seq, size: size, level: st.level}, atBack) })
	default:
		log.Return(st.seqs, st.bytes, true)
	}
	st.batch = max(st.batch, log.LastBatch())
}

func (st *settlement) each(visit func(seq uint64, size uint32)) {
	sizes := st.sizes
	for _, r := range st.seqs {
		for seq := r.First; seq <= r.Last; seq, sizes = seq+1, sizes[1:] {
			visit(seq, sizes[0])
		}
	}
}
