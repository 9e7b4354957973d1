package broker

import (
	"sync"

	"github.com/leveretmq/leveret/segment"
)

var batches = sync.Pool{New: func() any { return new(segment.Batch) }}

func releaseBatch(batch *segment.Batch) {
	batch.Release()
	batches.Put(batch)
}

// accept appends a message, and returns the journal batch that makes it safe.
// The queue's mutex is held, here and in the rest of this file.
func (q *Queue) accept(p *parcel, prompt bool, lp *Loop) uint64 {
	q.stir(lp)
	q.meter.counts[Published]++
	level := q.levelOf(p.priority)
	log := q.log(level)
	if q.quorum && len(q.logs) > 1 {
		log.Follow(q.log(1 - level))
	}
	m := &p.Message
	if prompt && q.policyTTLMs != none {
		m = p.stamped(q.policyTTLMs)
	}
	batch := log.Via(&lp.lane).Append(m)
	if log.Lags() {
		p.lagging = q
	}
	if prompt {
		q.deal(lp) // a consumer that is ready gets it, whatever the limits and its TTL
		if q.trimUnwanted(); q.wantedSince == 0 && (q.limited() || q.maxPriority > 0) {
			q.expire(lp) // before the batch's next message finds the room taken, or overtakes
		}
	}
	q.touch(lp)
	return batch
}

// touch has the queue dispatched at the end of a loop's batch, if that may do anything.
func (q *Queue) touch(lp *Loop) {
	if !q.dispatchDue && (len(q.rings) > 0 || q.prompt || len(q.doomed) > 0 || q.timed()) {
		q.dispatchDue = true
		lp.touched = append(lp.touched, q)
	}
}

// dispatch does all that the queue can do now. What it leaves for consumers and
// for forwarding, the loop takes up after the queue is unlocked.
func (q *Queue) dispatch(lp *Loop) {
	q.stir(lp)
	q.dispatchDue = false
	switch {
	case q.deleted:
		return
	case q.delays != nil:
		q.releaseDue(lp)
	default:
		q.deal(lp)
		q.trimUnwanted()
		if q.wantedSince == 0 {
			q.expire(lp)
		}
	}
	q.startForwarding(lp)
}

// deal assigns ready messages, in turn, to the consumers that have credit.
func (q *Queue) deal(lp *Loop) {
	for len(q.rings) > 0 {
		level, ok := q.frontLevel()
		if !ok {
			break
		}
		c := q.rings[0].turn
		c.call(lp)
		if shut := c.takeCredit(); shut != nil {
			c.starvedBy = shut
			q.leaveRing(c)
			continue
		}
		if status := c.assign(level, lp); status == segment.Empty {
			continue
		} else if status != segment.Taken {
			if status == segment.Unsynced && q.wantedSince == 0 {
				q.wantedSince = lp.nowMs
			}
			return
		}
		if q.rings[0].turn = c.next; !c.belowPrefetch() {
			q.leaveRing(c)
		}
	}
	q.wantedSince = 0
}

// take adds the front level's next message to a batch. Empty means that there was
// none, or that it had expired: the caller should look at the front again. After
// Cold or Unsynced the queue will be serviced.
func (q *Queue) take(level uint8, into *segment.Batch, lp *Loop) segment.Status {
	log := q.logs[level]
	fresh := !log.HasReturned()
	if q.ttlMs != none || log.HasTimed() {
		// A message is good in the millisecond of its deadline, so that a TTL of 0 can be met.
		before := lp.nowMs
		if !fresh {
			before++
		} else if q.wantedSince != 0 {
			before = q.wantedSince
		}
		if status, _ := q.expireFront(level, before); status == segment.Taken {
			return segment.Empty
		} else if status != segment.Empty {
			return status
		}
	}
	status := log.Take(into)
	switch status {
	case segment.Unsynced:
		q.awaitSync(log, lp)
	case segment.Taken:
		if into.Last().Level = level; q.quorum {
			q.advance(level, fresh)
		}
	}
	return status
}
