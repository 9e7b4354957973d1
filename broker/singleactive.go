package broker

import "slices"

// singleActiveState says who gets the messages of a queue with a single active
// consumer. All of this file runs under the queue's mutex.
type singleActiveState struct {
	active  *Consumer
	standby []*Consumer // the next first
}

// serves reports whether a consumer may be dealt messages. In a quorum queue, the
// active one gets no more once one of a higher priority is waiting.
func (q *Queue) serves(c *Consumer) bool { return !q.singleActive || c == q.active && !q.outranked() }

func (q *Queue) outranked() bool {
	return q.quorum && len(q.standby) > 0 && q.standby[0].priority > q.active.priority
}

func (q *Queue) enlist(c *Consumer, lp *Loop) {
	q.standBy(c)
	q.elect(lp)
}

func (q *Queue) standBy(c *Consumer) {
	i := len(q.standby)
	for q.quorum && i > 0 && q.standby[i-1].priority < c.priority {
		i--
	}
	q.standby = slices.Insert(q.standby, i, c)
}

func (q *Queue) delist(c *Consumer, lp *Loop) {
	if q.active == c {
		q.active = nil
	} else if i := slices.Index(q.standby, c); i >= 0 {
		q.standby = slices.Delete(q.standby, i, i+1)
	}
	q.elect(lp)
}

// elect replaces an active consumer that has gone, or that is outranked and has
// settled all its deliveries.
func (q *Queue) elect(lp *Loop) {
	if q.active != nil && q.outranked() {
		if q.leaveRing(q.active); q.active.unacked > 0 {
			return
		}
		q.standBy(q.active)
		q.active = nil
	}
	if q.active == nil && len(q.standby) > 0 {
		q.active = q.standby[0]
		q.standby = slices.Delete(q.standby, 0, 1)
	}
	if q.active != nil {
		q.offer(q.active, lp)
	}
}
