package broker

import "github.com/leveretmq/leveret/segment"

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
	// Messages are forwarded in rounds of this size, and a queue gets so many
	// rounds in one turn: more than one read can doom.
	forwardRoundMessages = 512
	forwardRoundBytes    = 1 << 20
	forwardRounds        = 16
)

// forwardState is a queue's messages on their way out, under its mutex.
//
// Such a message stays live in its log, like an unacked one, until it has been
// journaled in its targets. The journal is safe in order, so a crash can repeat
// the message but not lose it. One loop at a time forwards, which keeps the order.
type forwardState struct {
	doomed     []doomed
	forwarding bool // some loop has the queue in its list, or waits to go on
	serviceDue bool // some loop will service it at its next turn
	stalled    bool // it stopped because too many are doomed
	awaited    bool // a Get waits for its next service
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
func (q *Queue) discardFront(level uint8, why cause, test func(segment.Head) bool, lp *Loop) segment.Status {
	log, stalled := q.logs[level], false
	fresh := !log.HasReturned()
	seq, status := log.Peek(func(h segment.Head) bool {
		passed := test(h)
		stalled = passed && why != maxLength && len(q.doomed) >= maxDoomed
		return passed && !stalled
	})
	switch {
	case stalled:
		q.stalled = true
		return segment.Cold
	case status == segment.Unsynced:
		q.awaitSync(log, lp)
	case status == segment.Taken:
		if q.doom(level, seq, why); fresh {
			q.fresh++
		}
	}
	return status
}

// startForwarding has the loop forward what is doomed, unless another is at it.
func (q *Queue) startForwarding(lp *Loop) {
	if len(q.doomed) > 0 && !q.forwarding {
		q.forwarding = true
		lp.forwarding = append(lp.forwarding, q)
	}
}

func (q *Queue) serviceSoon(lp *Loop) {
	if !q.serviceDue {
		q.serviceDue = true
		lp.later = append(lp.later, q)
	}
}

// forward sends on, and then settles, the queue's doomed messages.
func (q *Queue) forward(lp *Loop) {
	store, sends := lp.broker.store, q.deadLetterExchange != nil || q.delays != nil
	for range forwardRounds {
		if sends && store.Congested() {
			lp.Await(func() bool { return !store.Congested() }, func() { q.forward(lp) })
			return
		}
		if !q.forwardRound(sends, lp) {
			return
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.forwarding = false
	q.serviceSoon(lp)
}

// forwardRound reports whether the caller should go on with another.
func (q *Queue) forwardRound(sends bool, lp *Loop) bool {
	batch := batches.Get().(*segment.Batch)
	defer releaseBatch(batch)
	round := q.startRound(sends, batch, lp)
	if len(round) == 0 {
		return false
	}
	for i := range batch.Records {
		r := &batch.Records[i]
		if r.Shared == nil && len(r.Body) > LargeBodyBytes { // it is inside a segment
			r.Shared = lp.broker.Pool().Append(nil, r.Body)
			defer r.Shared.Release()
		}
		p := q.redirect(r, round[i].cause, lp)
		if !p.large() {
			lp.enqueue(p)
			continue
		}
		// A large message is the last of its round, which ends when it is in its targets.
		round := append([]doomed(nil), round...)
		lp.enqueueLarge(p, func(uint64, bool) {
			q.endRound(round, lp)
			lp.forwarding = append(lp.forwarding, q)
		})
		return false
	}
	q.endRound(round, lp)
	return true
}

// startRound takes the next doomed messages off the list, and into the batch if
// they are to be sent on. If it has none, the queue is no longer forwarding.
func (q *Queue) startRound(sends bool, batch *segment.Batch, lp *Loop) []doomed {
	q.mu.Lock()
	defer q.mu.Unlock()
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
		lp.ranges.Add(d.seq)
		if i+1 == len(round) || round[i+1].level != d.level {
			q.logs[d.level].Settle(lp.ranges)
			lp.ranges = lp.ranges[:0]
		}
	}
}

// redirect returns the loop's parcel, made of a message that leaves the queue.
func (q *Queue) redirect(r *Record, why cause, lp *Loop) *parcel {
	d := &lp.draft
	d.open(r.Envelope, &d.decoded)
	d.bcc = arrayField(d.notes, noteBCC)
	if why == delayOver {
		q.undelay(lp)
	} else {
		q.deadLetter(why, lp)
	}
	return lp.pack(r.Body, r.Shared)
}

// routeFrom routes the loop's draft from an exchange, which may have gone.
func (lp *Loop) routeFrom(v *vhost, exchange []byte) {
	lp.parcel.queues = lp.parcel.queues[:0]
	lp.topology.Lock()
	defer lp.topology.Unlock()
	if x := v.exchange(exchange); x != nil {
		lp.route(x)
	}
}

// A turnedAway is a message that a full queue has refused, and dead-letters.
type turnedAway struct {
	queue *Queue
	keptParcel
}

func (t turnedAway) forward(lp *Loop) {
	if t.queue.deadLetterExchange != nil {
		p := t.queue.redirect(&Record{Envelope: t.Envelope, Body: t.Body, Shared: t.Shared}, maxLength, lp)
		lp.enqueueLarge(p, func(uint64, bool) {})
	}
	t.release()
}
