package broker

import (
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
	// comebacks are requeued messages, in the order of their return. Each stays
	// taken from its log until it is at the front.
	comebacks     []comeback
	comebackBytes int
	fresh         uint64 // how many messages have been taken for the first time
	refusing      bool   // it has gone over its limit, and is not yet well below it
	awaitingSync  bool
	// wantedSince is when a consumer began to wait only for syncs, or 0. That time
	// does not count towards the TTL of the messages that it then gets.
	wantedSince int64
}

type comeback struct {
	seq   uint64
	after uint64 // the value of fresh at which its turn comes
	size  uint32
	level uint8
}

// comeBack requeues a message that has been delivered, unless that was once too often.
func (q *Queue) comeBack(level uint8, seq uint64, size uint32) {
	log := q.logs[level]
	count := log.Count(seq) + 1
	if q.deliveryLimit >= 0 && int64(count) > q.deliveryLimit {
		q.doom(level, seq, deliveryLimit)
		return
	}
	log.SetCount(seq, count)
	c := comeback{seq: seq, size: size, level: level}
	if q.requeueAtBack {
		c.after = q.fresh + uint64(q.sum((*segment.Log).Ready))
	}
	q.comebacks, q.comebackBytes = append(q.comebacks, c), q.comebackBytes+int(size)
}

// admitComeback gives the first comeback to its log, where it is the next message.
func (q *Queue) admitComeback() uint8 {
	c := q.comebacks[0]
	q.comebacks, q.comebackBytes = q.comebacks[1:], q.comebackBytes-int(c.size)
	q.logs[c.level].Return(segment.Ranges{{First: c.seq, Last: c.seq}}, int(c.size), true)
	return c.level
}

func (q *Queue) quorumFront() (uint8, bool) {
	var waiting [2]bool
	for level, log := range q.logs {
		if log != nil && log.HasReturned() {
			return uint8(level), true
		}
		waiting[level] = log != nil && !log.Drained()
	}
	switch {
	case len(q.comebacks) > 0 && (q.comebacks[0].after <= q.fresh || waiting == [2]bool{}):
		return q.admitComeback(), true
	case !waiting[1]:
		return 0, waiting[0]
	case waiting[0] && q.fresh%quorumRound == quorumRound-1 && frontSeq(q.logs[0]) <= frontSeq(q.logs[1]):
		return 0, true
	}
	return 1, true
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
		d.open(r.Envelope, &d.decoded)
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
