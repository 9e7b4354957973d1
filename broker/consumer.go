package broker

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/shrinking"
	"github.com/leveretmq/leveret/segment"
)

// A ConsumerSpec describes a consumer. With an empty tag, the broker picks one.
type ConsumerSpec struct {
	Queue, Tag         string
	AutoAck, Exclusive bool
}

// A Consumer is a channel's subscription to a queue. The queue assigns messages
// to it, from any loop, and its own loop collects and delivers them.
type Consumer struct {
	spec      ConsumerSpec
	channel   *Channel
	queue     *Queue
	prefetch  int // 0 for no limit
	priority  int64
	arguments codec.Table
	timeoutMs int64 // for an ack, or none for its queue's
	getter    bool  // it only stands for a channel's gets in the unacked list

	// Its loop's:
	stopped   bool
	waitingAt *gate // whose list it is in

	// Under the queue's mutex:
	attached      bool
	next, prev    *Consumer // in its ring
	unacked       int       // assigned ones included
	assigned      *segment.Batch
	assignedBytes int
	starvedBy     *gate
	called        bool // its loop will collect
}

// Consume starts a consumer, and returns its tag. Its first delivery comes at the
// loop's next Flush, so the caller can answer before it.
func (ch *Channel) Consume(spec ConsumerSpec, arguments codec.Table) (string, error) {
	if spec.Tag == "" {
		spec.Tag = generateName("ctag-")
	} else if ch.consumers[spec.Tag] != nil {
		return "", errorf(NotAllowed, "attempt to reuse consumer tag '%s'", spec.Tag)
	}
	if err := checkCount("consumers on a channel", len(ch.consumers), maxConsumers); err != nil {
		return "", err
	} else if err := ch.session.checkState("consumer", int64(consumerBytes+len(arguments))); err != nil {
		return "", err
	}
	lock := func() (*Queue, error) { return ch.session.lockQueue(spec.Queue) }
	if spec.Queue == directReplyTo {
		lock, arguments = func() (*Queue, error) { return ch.lockReplyQueue(spec) }, nil
		spec.Exclusive = false
	}
	q, err := lock()
	if err != nil {
		return "", err
	}
	defer q.mu.Unlock()
	spec.Exclusive = spec.Exclusive && !q.quorum
	if err := q.checkConsumer(spec, arguments); err != nil {
		return "", err
	}
	c := &Consumer{spec: spec, arguments: slices.Clone(arguments), channel: ch, queue: q, timeoutMs: none}
	if !spec.AutoAck {
		c.prefetch = ch.prefetch
	}
	if timeout := intArgument(arguments, "x-consumer-timeout"); timeout >= 0 {
		c.timeoutMs = timeout
	}
	priority, _ := arguments.Get("x-priority")
	c.priority, _ = priority.Int()
	if spec.Queue == directReplyTo {
		ch.replyConsumer = c
	}
	if ch.consumers == nil {
		ch.consumers = make(map[string]*Consumer)
	}
	ch.consumers[spec.Tag] = c
	q.stir(ch.session.loop)
	ch.session.addConsumer(c)
	q.attach(c, ch.session.loop)
	return spec.Tag, nil
}

func (q *Queue) checkConsumer(spec ConsumerSpec, arguments codec.Table) error {
	if err := checkArgument(arguments, "x-priority", q.name(), integer(anyNumber)); err != nil {
		return err
	} else if err := refuseForType(arguments, q.name(), q.quorum, "x-stream-offset"); err != nil {
		return err
	} else if q.exclusive || spec.Exclusive && (len(q.consumers) > 0 || q.singleActive) {
		return errorf(AccessRefused, "%s in exclusive use", q)
	}
	return nil
}

// Cancel stops a consumer, if it exists. Its unacked deliveries stay with the channel.
func (ch *Channel) Cancel(tag string) {
	if c := ch.consumers[tag]; c != nil {
		c.stop()
	}
}

func (c *Consumer) belowPrefetch() bool { return c.prefetch == 0 || c.unacked < c.prefetch }

// takeCredit takes a place in the channel's window, or returns the gate that is shut.
func (c *Consumer) takeCredit() *gate {
	room, window := &c.channel.session.room, &c.channel.window
	if room.free.Load() <= 0 {
		return room
	}
	if !c.spec.AutoAck && !window.takeOne() {
		return window
	}
	return nil
}

// assign takes a level's next message for the consumer, which has credit.
func (c *Consumer) assign(level uint8, lp *Loop) segment.Status {
	if c.assigned == nil {
		c.assigned = batches.Get().(*segment.Batch)
		c.assigned.ForSocket = true
	}
	if status := c.queue.take(level, c.assigned, lp); status != segment.Taken {
		if !c.spec.AutoAck {
			c.channel.window.free.Add(1)
		}
		return status
	}
	r := c.assigned.Last()
	bytes := len(r.Envelope) + len(r.Body) + deliveryOverheadBytes
	c.assignedBytes += bytes
	c.channel.session.room.free.Add(-int64(bytes))
	if !c.spec.AutoAck {
		c.unacked++
		c.queue.unacked++
		c.queue.unackedBytes += len(r.Body)
	}
	return segment.Taken
}

// call has the consumer's own loop collect, unless it is going to anyway.
func (c *Consumer) call(lp *Loop) {
	if !c.called {
		c.called, lp.called = true, append(lp.called, c)
	}
}

// takeAssigned hands over what has been assigned, which may be nil. The queue's mutex is held.
func (c *Consumer) takeAssigned() (batch *segment.Batch, bytes int) {
	batch, bytes = c.assigned, c.assignedBytes
	c.assigned, c.assignedBytes = nil, 0
	return batch, bytes
}

// byLevel passes each run of records from one log to act. The queue's mutex is held.
func (q *Queue) byLevel(records []Record, lp *Loop, act func(log *segment.Log, seqs segment.Ranges, bytes int)) {
	lp.ranges = lp.ranges[:0]
	bytes := 0
	for i := range records {
		r := &records[i]
		lp.ranges.Add(r.Seq)
		if bytes += len(r.Body); i+1 == len(records) || records[i+1].Level != r.Level {
			act(q.logs[r.Level].Via(&lp.lane), lp.ranges, bytes)
			lp.ranges, bytes = lp.ranges[:0], 0
		}
	}
}

func settleRun(log *segment.Log, seqs segment.Ranges, _ int)     { log.Settle(seqs) }
func returnRun(log *segment.Log, seqs segment.Ranges, bytes int) { log.Return(seqs, bytes, false) }

// collect delivers what the queue has assigned, and acts on whatever else it
// has to tell: that a gate was shut, or that it is deleted.
func (c *Consumer) collect(lp *Loop) {
	if c.stopped {
		return
	}
	q, ch := c.queue, c.channel
	q.mu.Lock()
	batch, bytes := c.takeAssigned()
	if batch != nil {
		if q.countSent(ch, Delivered, c.spec.AutoAck, batch.Records); c.spec.AutoAck {
			q.byLevel(batch.Records, lp, settleRun)
		}
	}
	starvedBy, evicted := c.starvedBy, !c.attached
	c.called = false
	q.mu.Unlock()

	if batch != nil {
		ch.session.unwrittenBytes += bytes
		ch.sink.Deliver(c.spec.Tag, ch.track(c, batch.Records), batch.Records)
		releaseBatch(batch)
	}
	if evicted {
		c.stop()
		ch.sink.Cancelled(c.spec.Tag)
	} else if starvedBy != nil && c.waitingAt == nil {
		starvedBy.wait(c, lp)
	}
	ch.window.review(lp) // a place may have been taken for nothing, and put back
}

// stop ends the consumer. What it was assigned and has not seen goes back unmarked.
func (c *Consumer) stop() {
	q, ch, lp := c.queue, c.channel, c.channel.session.loop
	c.stopped = true
	ch.consumers = shrinking.Delete(ch.consumers, c.spec.Tag, &ch.peakConsumers)
	ch.session.removeConsumer(c)
	if c.waitingAt != nil {
		c.waitingAt.noteStopped()
	}

	q.mu.Lock()
	q.stir(lp)
	unused := c.attached && len(q.consumers) == 1
	if c.attached {
		q.detach(c, lp)
	}
	batch, bytes := c.takeAssigned()
	if batch != nil {
		if q.byLevel(batch.Records, lp, returnRun); !c.spec.AutoAck {
			q.countUnacked(batch.Records, -1)
			q.chargeRemains()
		}
	}
	q.touch(lp)
	q.mu.Unlock()

	if batch != nil {
		ch.session.room.give(bytes, lp)
		if !c.spec.AutoAck {
			ch.window.give(len(batch.Records), lp)
		}
		releaseBatch(batch)
	}
	if unused && q.spec.AutoDelete && !lp.broker.stopping.Load() {
		lp.removeQueue(q, func() error { return q.checkDeletable(true, false) }) // unless another has come
	}
}
