package broker

import "sync/atomic"

// usage is a queue's figures, under its mutex.
type usage struct {
	// stirred tells the census, which looks without the mutex, to read the queue again.
	stirred               atomic.Bool
	unacked, unackedBytes int // assigned ones included
	meter                 meter
}

// stir comes before any change to what a QueueInfo shows. The queue's mutex is
// held, here and in its other methods in this file.
func (q *Queue) stir(lp *Loop) {
	if q.meter.period != lp.period || !q.stirred.Load() {
		q.stirAnew(lp)
	}
}

func (q *Queue) stirAnew(lp *Loop) {
	q.stirred.Store(true)
	q.gauge()
	q.meter.turn(lp.period)
}

func (q *Queue) gauge() {
	q.meter.counts[Ready], q.meter.counts[Unacked] = int64(q.ready()), int64(q.unacked)
}

func (q *Queue) countUnacked(records []Record, sign int) {
	for i := range records {
		q.unacked += sign
		q.unackedBytes += sign * len(records[i].Body)
	}
}

// count counts for the channel, its virtual host and the broker.
func (ch *Channel) count(c Counter, n int) {
	s := ch.session
	ch.meter.add(c, n, s.loop.period)
	s.tally.add(c, n, s.loop)
}

// countFor counts for the queue and for a channel, on that channel's loop.
func (q *Queue) countFor(ch *Channel, c Counter, n int) {
	q.stir(ch.session.loop)
	q.meter.counts[c] += int64(n)
	ch.count(c, n)
}

// countSent counts deliveries as Delivered or Got, or as the counter after that
// if they need no ack.
func (q *Queue) countSent(ch *Channel, c Counter, autoAck bool, records []Record) {
	if autoAck {
		c++
	}
	q.countFor(ch, c, len(records))
	again := 0
	for i := range records {
		if records[i].Redelivered {
			again++
		}
	}
	if again > 0 {
		q.countFor(ch, Redelivered, again)
	}
}

func (q *Queue) countDead(why cause, lp *Loop) {
	if why != delayOver {
		c := DeadRejected + Counter(why)
		q.stir(lp)
		q.meter.counts[c]++
		q.vhost.tallies.of(lp).add(c, 1, lp)
	}
}

// countPublish counts a message that has just been routed to some queues.
func (ch *Channel) countPublish(queues int, returned bool) {
	lp, vhost := ch.session.loop, ch.session.tally
	lp.lastRoute.flow.add(queues, lp)
	ch.count(Published, 1)
	vhost.pending[Routed] += int64(queues)
	if ch.confirms != nil {
		vhost.pending[PublishedConfirm]++
	}
	if returned {
		ch.count(Returned, 1)
	} else if queues == 0 {
		ch.count(Dropped, 1)
	}
}

func (q *Queue) countChurn(c Counter) {
	if !q.hidden() {
		q.vhost.broker.churn.addNow(c)
	}
}
