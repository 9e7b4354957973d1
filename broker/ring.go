package broker

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/internal/shrinking"
)

// A ring is consumers of one priority, in the order of their turns. All of this
// file runs under the queue's mutex.
type ring struct {
	priority int64
	turn     *Consumer
}

// rings has the highest priority first. A consumer is in one ring at most.
type rings []ring

func (rs rings) find(priority int64) (int, bool) {
	return slices.BinarySearchFunc(rs, priority, func(r ring, priority int64) int { return cmp.Compare(priority, r.priority) })
}

// join puts a consumer at the back.
func (rs *rings) join(c *Consumer, priority int64) {
	if i, ok := rs.find(priority); ok {
		c.next, c.prev = (*rs)[i].turn, (*rs)[i].turn.prev
		c.next.prev, c.prev.next = c, c
	} else {
		*rs, c.next, c.prev = slices.Insert(*rs, i, ring{priority, c}), c, c
	}
}

func (rs *rings) leave(c *Consumer, priority int64) {
	if i, _ := rs.find(priority); c.next == c {
		*rs = slices.Delete(*rs, i, i+1)
	} else if (*rs)[i].turn == c {
		(*rs)[i].turn = c.next
	}
	c.next.prev, c.prev.next = c.prev, c.next
	c.next, c.prev = nil, nil
}

// offer puts a consumer among those that have credit, if it belongs there.
func (q *Queue) offer(c *Consumer, lp *Loop) {
	if c.attached && c.next == nil && c.starvedBy == nil && c.belowPrefetch() && q.serves(c) {
		q.rings.join(c, c.priority)
	}
	q.touch(lp)
}

// leaveRing undoes offer. It is not for a consumer that stands by.
func (q *Queue) leaveRing(c *Consumer) {
	if c.next != nil {
		q.rings.leave(c, c.priority)
	}
}

func (q *Queue) attach(c *Consumer, lp *Loop) {
	q.trimUnwanted()
	if q.consumers == nil {
		q.consumers = make(map[*Consumer]struct{})
	}
	q.consumers[c], q.exclusive, c.attached = struct{}{}, c.spec.Exclusive, true
	if q.singleActive {
		q.enlist(c, lp)
	}
	q.offer(c, lp)
}

func (q *Queue) detach(c *Consumer, lp *Loop) {
	q.consumers = shrinking.Delete(q.consumers, c, &q.peakConsumers)
	q.exclusive, c.attached = false, false
	if q.singleActive {
		q.delist(c, lp)
	} else {
		q.leaveRing(c)
	}
	q.use(lp)
}
