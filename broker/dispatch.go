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

// dispatch deals ready messages, in turn, to the consumers that have credit. It
// adds those whose loops have something to do to called, for the caller to
// announce after it has unlocked the queue.
func (q *Queue) dispatch(called []*Consumer) []*Consumer {
	q.dispatchDue = false
	for q.turn != nil && !q.log.Drained() {
		c := q.turn
		called = c.call(called)
		if shut := c.takeCredit(); shut != nil {
			c.starvedBy = shut
			q.leaveRing(c)
			continue
		}
		if !c.assign() {
			break
		}
		if q.turn = c.next; !c.belowPrefetch() {
			q.leaveRing(c)
		}
	}
	return called
}

// touch has the queue dispatched at the end of a loop's batch. Its mutex is held.
func (q *Queue) touch(lp *Loop) {
	if !q.dispatchDue && q.turn != nil {
		q.dispatchDue = true
		lp.touched = append(lp.touched, q)
	}
}

// loaded runs, off the loops, when messages that were cold can be taken.
func (q *Queue) loaded() {
	q.mu.Lock()
	called := q.dispatch(nil)
	q.mu.Unlock()
	for _, c := range called {
		c.channel.session.loop.postConsumer(c)
	}
	q.loads.Add(1)
	q.vhost.broker.wakeWaiters()
}

// offer puts a consumer at the back of the ring, if it belongs in it.
func (q *Queue) offer(c *Consumer, lp *Loop) {
	if c.attached && c.next == nil && c.starvedBy == nil && c.belowPrefetch() {
		if q.turn == nil {
			q.turn, c.next, c.prev = c, c, c
		} else {
			c.next, c.prev = q.turn, q.turn.prev
			c.next.prev, c.prev.next = c, c
		}
	}
	q.touch(lp)
}

func (q *Queue) leaveRing(c *Consumer) {
	if c.next == c {
		q.turn = nil
	} else if q.turn == c {
		q.turn = c.next
	}
	c.next.prev, c.prev.next = c.prev, c.next
	c.next, c.prev = nil, nil
}

func (q *Queue) attach(c *Consumer, lp *Loop) {
	if q.consumers == nil {
		q.consumers = make(map[*Consumer]struct{})
	}
	q.consumers[c], q.exclusive, c.attached = struct{}{}, c.spec.Exclusive, true
	q.offer(c, lp)
}

func (q *Queue) detach(c *Consumer) {
	if c.next != nil {
		q.leaveRing(c)
	}
	delete(q.consumers, c)
	q.exclusive, c.attached = false, false
}
