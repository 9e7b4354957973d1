package broker

import (
	"slices"

	"github.com/leveretmq/leveret/segment"
)

// A cause is why a message leaves its queue without a consumer's ack.
type cause uint8

const (
	rejected cause = iota
	expired
	maxLength
	deliveryLimit
	delayOver
)

// String is the reason as x-death gives it.
func (c cause) String() string {
	return [...]string{"rejected", "expired", "maxlen", "delivery_limit", "delay_over"}[c]
}

const (
	// maxDoomed messages may wait to leave before a queue stops finding more that
	// have expired. That is also what it does in one turn of a loop.
	maxDoomed = 2048
	// maxTrimmed is the same for a length limit. It is far more than publishers can
	// add in a turn, and spreads the work of a limit that is put on a backlog.
	maxTrimmed = 32 * maxDoomed
	// Messages are forwarded in rounds of this size.
	forwardRoundMessages = 256
	forwardRoundBytes    = 1 << 20
	// A loop forwards this much in one turn, in copies of messages or of units of
	// their bytes: more than one read can doom in one queue. Past it, publishers wait.
	forwardsPerTurn  = 16 << 10
	forwardUnitBytes = 1 << 10
	// retryMs is the wait before dead letters that nobody took are offered again.
	retryMs = 1000
)

// forwardState is a queue's messages on their way out, under its mutex.
//
// Such a message stays live in its log, like an unacked one, until it has been
// journaled in its targets. The journal is safe in order, so a crash can repeat
// the message but not lose it. One loop at a time forwards, which keeps the order.
type forwardState struct {
	doomed      []doomed
	undelivered []doomed // dead letters that must arrive, and wait for retryAt
	retryAt     int64
	forwarding  bool // some loop has the queue in its list, or waits to go on
	serviceDue  bool // some loop will service it at its next turn
	stalled     bool // it stopped because too many are doomed
	awaited     bool // a Get waits for its next service
}

type doomed struct {
	seq   uint64
	level uint8
	cause cause
}

func (q *Queue) doom(level uint8, seq uint64, why cause) {
	q.doomed = append(q.doomed, doomed{seq, level, why})
}

// discardFront dooms a level's next message if it passes a test. It returns Cold
// also when the queue has to pause, after which it is serviced.
func (q *Queue) discardFront(level uint8, why cause, test func(segment.Head) bool) segment.Status {
	log, stalled := q.logs[level], false
	fresh := !log.HasReturned()
	seq, status := log.Peek(func(h segment.Head) bool {
		passed := test(h)
		stalled = passed && len(q.doomed) >= maxDoomed && (why != maxLength || len(q.doomed) >= maxTrimmed)
		return passed && !stalled
	})
	switch {
	case stalled:
		q.stalled = true
		return segment.Cold
	case status == segment.Taken:
		if q.doom(level, seq, why); q.quorum {
			q.advance(level, fresh)
		}
	}
	return status
}

// startForwarding has the loop forward what is doomed, unless another is at it.
func (q *Queue) startForwarding(lp *Loop) {
	if len(q.undelivered) > 0 && !q.forwarding {
		q.undelivered, q.doomed = append(q.undelivered, q.doomed...), nil
		if q.retryAt <= lp.nowMs {
			q.doomed, q.undelivered = q.undelivered, nil
		} else if q.setTimer(q.retryAt, lp); q.stalled {
			q.stalled = false
			q.serviceSoon(lp)
		}
	}
	if len(q.doomed) > 0 && !q.forwarding {
		q.forwarding = true
		lp.forwarding = append(lp.forwarding, q)
	}
}

// forward sends on, and then settles, the queue's doomed messages.
func (q *Queue) forward(lp *Loop) {
	q.mu.Lock()
	route := q.deadLetterRoute
	q.mu.Unlock()
	store, sends := lp.broker.store, route.deadLetterExchange != nil || q.delays != nil
	for !sends || !lp.behind() {
		if sends && store.CongestedForMoves() {
			lp.Await(func() bool { return !store.CongestedForMoves() }, func() { q.forward(lp) })
			return
		}
		if !q.forwardRound(sends, &route, lp) {
			return
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forwarding = false
	q.serviceSoon(lp)
}

// behind reports whether the loop has forwarded all that it may in this turn.
func (lp *Loop) behind() bool { return lp.forwarded >= forwardsPerTurn }

// forwardRound reports whether the caller should go on with another.
func (q *Queue) forwardRound(sends bool, route *deadLetterRoute, lp *Loop) bool {
	batch := batches.Get().(*segment.Batch)
	defer releaseBatch(batch)
	round := q.startRound(sends, batch, lp)
	if len(round) == 0 {
		return false
	}
	for i := range batch.Records {
		r := &batch.Records[i]
		if lp.share(r) {
			defer r.Shared.Release()
		}
		p := q.redirect(r, round[i].cause, route, lp)
		if route.atLeastOnce && !lp.deliverable(p) {
			q.endRound(round[:i], lp)
			q.retryLater(round[i:], lp)
			return false
		}
		if !p.blobSized() {
			lp.enqueue(p)
			continue
		}
		// Such a message is the last of its round, which ends when it is in its targets.
		round := slices.Clone(round)
		p.Moving = true
		lp.enqueueBlobSized(p, func(uint64, bool) {
			q.endRound(round, lp)
			lp.forwarding = append(lp.forwarding, q)
		})
		return false
	}
	q.endRound(round, lp)
	return true
}

// share copies a large body that is inside a segment to a buffer, which the caller
// must release. It reports whether it has done so.
func (lp *Loop) share(r *Record) bool {
	if r.Shared != nil || len(r.Body) <= LargeBodyBytes {
		return false
	}
	r.Shared = lp.broker.Pool().Append(nil, r.Body)
	r.Body = r.Shared.B
	return true
}

// deliverable reports whether a dead letter has a route, and room at its end.
func (lp *Loop) deliverable(p *parcel) bool {
	for _, q := range p.queues {
		q.mu.Lock()
		full := q.refuses(len(p.Body))
		q.mu.Unlock()
		if full {
			return false
		}
	}
	return lp.death.routed
}

func (q *Queue) retryLater(rest []doomed, lp *Loop) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.forwarding = false; !q.deleted {
		q.undelivered, q.retryAt = slices.Clone(rest), lp.nowMs+retryMs
		q.startForwarding(lp)
	}
}

// startRound takes the next doomed messages off the list, and into the batch if
// they are to be sent on. If it has none, the queue is no longer forwarding.
func (q *Queue) startRound(sends bool, batch *segment.Batch, lp *Loop) []doomed {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !sends && q.deadLetterExchange != nil { // a policy has just given it one
		q.forwarding = false
		q.serviceSoon(lp)
		return nil
	}
	round, n := lp.round[:0], 0
	for bytes := 0; n < len(q.doomed) && len(round) < forwardRoundMessages && bytes < forwardRoundBytes; n++ {
		d := q.doomed[n]
		if sends {
			status := q.logs[d.level].Fetch(d.seq, batch)
			if status == segment.Cold {
				break
			} else if status == segment.Empty {
				continue
			}
			bytes += len(batch.Last().Body)
		}
		round = append(round, d)
	}
	if n == len(q.doomed) && cap(q.doomed) <= 2*maxDoomed {
		q.doomed = q.doomed[:0]
	} else {
		q.doomed = q.doomed[n:]
	}
	if lp.round = round; len(round) == 0 {
		q.forwarding = false
	}
	if q.stalled && len(q.doomed) < maxDoomed {
		q.stalled = false
		q.serviceSoon(lp)
	}
	return round
}

func (q *Queue) endRound(round []doomed, lp *Loop) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lp.ranges = lp.ranges[:0]
	for i, d := range round {
		q.countDead(d.cause, lp)
		lp.ranges.Add(d.seq)
		if i+1 == len(round) || round[i+1].level != d.level {
			q.logs[d.level].Via(&lp.lane).Settle(lp.ranges)
			lp.ranges = lp.ranges[:0]
		}
	}
}

// redirect returns the loop's parcel, made of a message that leaves the queue.
func (q *Queue) redirect(r *Record, why cause, route *deadLetterRoute, lp *Loop) *parcel {
	d := &lp.draft
	d.open(r.Envelope)
	d.bcc = arrayField(d.notes, noteBCC)
	if why == delayOver {
		q.undelay(lp)
	} else {
		q.deadLetter(why, route, lp)
	}
	lp.forwarded += (1 + len(lp.parcel.queues)) * (1 + (len(r.Envelope)+min(len(r.Body), LargeBodyBytes))/forwardUnitBytes)
	return lp.pack(r.Body, r.Shared)
}

// routeFrom routes the loop's draft from an exchange, which may have gone.
func (lp *Loop) routeFrom(v *vhost, exchange []byte) {
	lp.forgetRoute()
	lp.topology.Lock()
	defer lp.topology.Unlock()
	if x := v.exchange(exchange); x != nil {
		lp.route(x)
	}
}
