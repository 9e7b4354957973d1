package broker

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/internal/shrinking"
)

// A ring is a queue's consumers of one priority that have credit. All of this
// file runs under the queue's mutex.
type ring struct {
	priority int64
	turn     *Consumer
}

func (q *Queue) findRing(priority int64) (int, bool) {
	return slices.BinarySearchFunc(q.rings, priority, func(r ring, priority int64) int { return cmp.Compare(priority, r.priority) })
}

// offer puts a consumer at the back of its ring, if it belongs in one.
func (q *Queue) offer(c *Consumer, lp *Loop) {
	if c.attached && c.next == nil && c.starvedBy == nil && c.belowPrefetch() && q.serves(c) {
		if i, ok := q.findRing(c.priority); ok {
			c.next, c.prev = q.rings[i].turn, q.rings[i].turn.prev
			c.next.prev, c.prev.next = c, c
		} else {
			q.rings, c.next, c.prev = slices.Insert(q.rings, i, ring{c.priority, c}), c, c
		}
	}
	q.touch(lp)
}

func (q *Queue) leaveRing(c *Consumer) {
	if c.next == nil {
		return
	}
	if i, _ := q.findRing(c.priority); c.next == c {
		q.rings = slices.Delete(q.rings, i, i+1)
	} else if q.rings[i].turn == c {
		q.rings[i].turn = c.next
	}
	c.next.prev, c.prev.next = c.prev, c.next
	c.next, c.prev = nil, nil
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
	q.leaveRing(c)
	q.consumers = shrinking.Delete(q.consumers, c, &q.peakConsumers)
	q.exclusive, c.attached = false, false
	if q.singleActive {
		q.delist(c, lp)
	}
	q.use(lp)
}
