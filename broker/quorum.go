package broker

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

const (
	// quorumHighPriority and above is the higher of a quorum queue's two levels.
	quorumHighPriority = 5
	// Of every quorumRound fresh messages, the last is the oldest of either level.
	quorumRound = 3
)

// quorumState is what a quorum queue needs beyond a classic one, under its mutex.
type quorumState struct {
	// Requeued messages wait in the order of their return, and each stays taken
	// from its log until it is at the front. Comebacks go before all fresh messages.
	// Latecomers join the normal level at its back, and count as fresh.
	comebacks, latecomers []comeback
	comebackBytes         int  // of both
	hasAdmitted           bool // the first latecomer is in its log

	taken        [2]uint64 // how many messages each level has given out for the first time
	turn         uint8     // the next fresh message's place in its round
	refusing     bool      // it has gone over its limit, and is not yet well below it
	awaitingSync bool
	// wantedSince is when a consumer began to wait only for syncs, or 0. That time
	// does not count towards the TTL of the messages that it then gets.
	wantedSince int64
}

type comeback struct {
	seq   uint64
	after [2]uint64 // of a latecomer: what taken will be when all older messages have gone
	size  uint32
	level uint8
}

// comeBack requeues a message that has been delivered, unless that was once too often.
func (q *Queue) comeBack(c comeback, atBack bool) {
	log := q.logs[c.level]
	count := log.Count(c.seq) + 1
	if q.deliveryLimit >= 0 && int64(count) > q.deliveryLimit {
		q.doom(c.level, c.seq, deliveryLimit)
		return
	}
	log.SetCount(c.seq, count)
	q.comebackBytes += int(c.size)
	if !atBack {
		q.comebacks = append(q.comebacks, c)
		return
	}
	for level, log := range q.logs {
		if log == nil {
			continue
		}
		if c.after[level] = q.taken[level] + uint64(log.Ready()); log.HasReturned() {
			c.after[level]--
		}
	}
	q.latecomers = append(q.latecomers, c)
}

// admit gives a requeued message to its log, where it is the next one.
func (q *Queue) admit(c comeback) {
	q.comebackBytes -= int(c.size)
	q.logs[c.level].Return(segment.Ranges{{First: c.seq, Last: c.seq}}, int(c.size), true)
}

// withdraw takes back a latecomer that was admitted only to be looked at, so that
// others can still overtake it.
func (q *Queue) withdraw() {
	c := q.latecomers[0]
	if _, status := q.logs[c.level].Peek(func(h segment.Head) bool { return h.Seq == c.seq }); status == segment.Taken {
		q.comebackBytes += int(c.size)
		q.hasAdmitted = false
	}
}

// advance notes that the front message has been taken from a level.
func (q *Queue) advance(level uint8, fresh bool) {
	switch {
	case fresh:
		q.taken[level]++
	case q.hasAdmitted:
		q.latecomers, q.hasAdmitted = q.latecomers[1:], false
	default:
		return
	}
	q.endTurn()
}

func (s *quorumState) endTurn() { s.turn = (s.turn + 1) % quorumRound }

// admitAll readies the queue for a purge, which also starts a new round.
func (q *Queue) admitAll() {
	for _, c := range slices.Concat(q.comebacks, q.waitingLatecomers()) {
		q.admit(c)
	}
	q.comebacks, q.latecomers, q.hasAdmitted, q.turn = nil, nil, false, 0
}

func (q *Queue) waitingLatecomers() []comeback {
	if q.hasAdmitted {
		return q.latecomers[1:]
	}
	return q.latecomers
}

func (q *Queue) quorumFront() (uint8, bool) {
	var waiting [2]bool
	for level, log := range q.logs {
		if log != nil && log.HasReturned() {
			return uint8(level), true
		}
		waiting[level] = log != nil && !log.Drained()
	}
	if q.hasAdmitted { // it was lost to damage
		q.advance(0, false)
	}
	if len(q.comebacks) > 0 {
		c := q.comebacks[0]
		q.comebacks = q.comebacks[1:]
		q.admit(c)
		return c.level, true
	}
	level, latecomer := q.choose(waiting, func() bool { return frontSeq(q.logs[1]) < frontSeq(q.logs[0]) })
	if latecomer {
		q.admit(q.latecomers[0])
		q.hasAdmitted = true
	}
	return level, latecomer || waiting[level]
}

// choose returns the level of the next fresh message, if there is one, and whether
// that is the first latecomer. waiting says which levels have others.
func (s *quorumState) choose(waiting [2]bool, highIsOlder func() bool) (level uint8, latecomer bool) {
	oldestIsDue := s.turn == quorumRound-1
	if len(s.latecomers) > 0 && (!waiting[0] || s.latecomers[0].after[0] <= s.taken[0]) {
		c := s.latecomers[0]
		if waiting[1] && (!oldestIsDue || s.taken[1] < c.after[1]) {
			return 1, false
		}
		return c.level, true
	}
	if waiting[1] && (!waiting[0] || !oldestIsDue || highIsOlder()) {
		return 1, false
	}
	return 0, false
}

// frontSeq is 0 if the log's next message cannot be seen yet, so that it is waited for.
func frontSeq(log *segment.Log) (seq uint64) {
	log.Peek(func(h segment.Head) bool {
		seq = h.Seq
		return false
	})
	return seq
}

// awaitSync has the queue go on when its next message is safe to deliver.
func (q *Queue) awaitSync(log *segment.Log, lp *Loop) {
	if q.awaitingSync {
		return
	}
	q.awaitingSync = true
	batch, store := log.Barrier(), lp.broker.store
	store.Commit(batch)
	lp.Await(func() bool { return store.Synced() >= batch }, func() {
		q.mu.Lock()
		q.awaitingSync = false
		q.mu.Unlock()
		q.service(lp)
	})
}

// showCounts gives messages that have come back their x-delivery-count header.
func (lp *Loop) showCounts(records []Record) {
	d := &lp.draft
	lp.counted = lp.counted[:0]
	for i := range records {
		r := &records[i]
		if r.Count == 0 {
			continue
		}
		d.open(r.Envelope)
		values := d.decoded.Values()
		d.headerSpace = without(d.headerSpace[:0], values.Headers, "x-delivery-count").
			AppendValue("x-delivery-count", codec.IntValue(int64(r.Count)))
		values.Headers = d.headerSpace
		d.edit(&values)
		start := len(lp.counted)
		lp.counted = d.appendTo(lp.counted)
		r.Envelope, r.Redelivered = lp.counted[start:], true
	}
}
