package broker

import (
	"time"
)

// timerState is a queue's one timer, for whatever is due first. It is under the
// queue's mutex.
type timerState struct {
	timer   *time.Timer
	timerAt int64 // 0 while it is not set
	usedAt  int64 // for x-expires
}

func (q *Queue) setTimer(at int64, lp *Loop) {
	if at == never || q.deleted || q.timerAt != 0 && q.timerAt <= at {
		return
	}
	q.timerAt = at
	// A timer that fires early is set again, so a far one need not fit in a Duration.
	wait := time.Duration(min(at-lp.nowMs, time.Hour.Milliseconds())) * time.Millisecond
	if q.timer == nil {
		q.timer = time.AfterFunc(wait, q.wake)
	} else {
		q.timer.Reset(wait)
	}
}

func (q *Queue) stopTimer() {
	if q.timer != nil {
		q.timer.Stop()
	}
}

// wake has a loop service the queue. Any goroutine may call it, with no lock held.
func (q *Queue) wake() {
	loops := q.vhost.broker.loops
	lp := loops[q.id%uint64(len(loops))]
	lp.Post(func() { q.service(lp) })
}

// serviceSoon has the loop service the queue at its next turn. The queue's mutex is held.
func (q *Queue) serviceSoon(lp *Loop) {
	if !q.serviceDue {
		q.serviceDue = true
		lp.later = append(lp.later, q)
	}
}

// service lets the queue go on with whatever it was waiting to do: for a load, a
// sync, its timer, or its next share of a loop.
func (q *Queue) service(lp *Loop) {
	q.mu.Lock()
	q.timerAt, q.serviceDue = 0, false
	q.dispatch(lp)
	abandoned, awaited := q.checkAbandoned(lp) == nil, q.awaited
	q.awaited = false
	q.services.Add(1)
	q.mu.Unlock()
	if awaited {
		lp.broker.wakeWaiters()
	}
	if abandoned {
		lp.removeQueue(q, func() error { return q.checkAbandoned(lp) })
	}
}
