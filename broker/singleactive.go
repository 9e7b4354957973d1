package broker

// singleActiveState says who gets the messages of a queue with a single active
// consumer. All of this file runs under the queue's mutex.
type singleActiveState struct {
	active  *Consumer
	standby rings // by rank
}

// serves reports whether a consumer may be dealt messages. In a quorum queue, the
// active one gets no more once one of a higher priority is waiting.
func (q *Queue) serves(c *Consumer) bool { return !q.singleActive || c == q.active && !q.outranked() }

func (q *Queue) outranked() bool {
	return q.quorum && len(q.standby) > 0 && q.standby[0].priority > q.active.priority
}

// rank orders the consumers that stand by. A classic queue takes them as they came.
func (q *Queue) rank(c *Consumer) int64 {
	if q.quorum {
		return c.priority
	}
	return 0
}

func (q *Queue) enlist(c *Consumer, lp *Loop) {
	q.standby.join(c, q.rank(c))
	q.elect(lp)
}

func (q *Queue) delist(c *Consumer, lp *Loop) {
	if q.active == c {
		q.leaveRing(c)
		q.active = nil
	} else {
		q.standby.leave(c, q.rank(c))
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
		q.standby.join(q.active, q.rank(q.active))
		q.active = nil
	}
	if q.active == nil && len(q.standby) > 0 {
		q.active = q.standby[0].turn
		q.standby.leave(q.active, q.rank(q.active))
	}
	if q.active != nil {
		q.offer(q.active, lp)
	}
}
