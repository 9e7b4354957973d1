package broker

import (
	"slices"
	"sync/atomic"
)

// A gate is credit that several consumers share, across queues: the room in a
// session's output, or a channel's prefetch window. Any loop takes credit from
// it. Only its own loop gives credit back, and keeps the list of the consumers
// that ran out, so no wake-up can be lost.
type gate struct {
	free    atomic.Int64
	waiting []*Consumer
	stopped int  // about how many of those have stopped since
	listed  bool // in its loop's list of gates to look at
}

func (g *gate) takeOne() bool {
	for {
		free := g.free.Load()
		if free <= 0 || g.free.CompareAndSwap(free, free-1) {
			return free > 0
		}
	}
}

// give returns credit.
func (g *gate) give(amount int, lp *Loop) {
	g.free.Add(int64(amount))
	g.review(lp)
}

func (g *gate) review(lp *Loop) {
	if len(g.waiting) > 0 && !g.listed && g.free.Load() > 0 {
		g.listed = true
		lp.gates = append(lp.gates, g)
	}
}

// admit gives waiting consumers another turn, oldest first, while there is credit.
func (g *gate) admit(lp *Loop) {
	g.listed = false
	n := 0
	for ; n < len(g.waiting) && g.free.Load() > 0; n++ {
		c := g.waiting[n]
		q := c.queue
		q.mu.Lock()
		c.starvedBy, c.waitingAt = nil, nil
		q.offer(c, lp)
		q.deal(lp)
		q.mu.Unlock()
	}
	g.waiting = slices.Delete(g.waiting, 0, n)
}

func (g *gate) wait(c *Consumer, lp *Loop) {
	g.waiting, c.waitingAt = append(g.waiting, c), g
	g.review(lp)
}

// noteStopped keeps consumers that stop while they wait from piling up.
func (g *gate) noteStopped() {
	if g.stopped++; g.stopped*2 > len(g.waiting) {
		g.waiting, g.stopped = slices.DeleteFunc(g.waiting, func(c *Consumer) bool { return c.stopped }), 0
	}
}
