package broker

import (
	"github.com/leveretmq/leveret/codec"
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
	spec     ConsumerSpec
	channel  *Channel
	queue    *Queue
	prefetch int  // 0 for no limit
	getter   bool // it only stands for a channel's gets in the unacked list

	// Its loop's:
	stopped   bool
	waitingAt *gate // whose list it is in

	// Under the queue's mutex:
	attached      bool
	next, prev    *Consumer // in the ring
	unacked       int       // assigned ones included
	assigned      *segment.Batch
	assignedBytes int
	starvedBy     *gate
	called        bool // its loop will collect
}

// Consume starts a consumer, and returns its tag. Its first delivery comes at the
// loop's next Flush, so the caller can answer before it.
func (ch *Channel) Consume(spec ConsumerSpec, arguments codec.Table) (string, error) {
	if err := refuseArguments("consumer", arguments, unsupportedConsumerArguments); err != nil {
		return "", err
	}
	if spec.Tag == "" {
		spec.Tag = generateName("ctag-")
	} else if ch.consumers[spec.Tag] != nil {
		return "", errorf(NotAllowed, "attempt to reuse consumer tag '%s'", spec.Tag)
	}
	if err := checkCount("consumers on a channel", len(ch.consumers), maxConsumers); err != nil {
		return "", err
	}
	q, err := ch.session.lockQueue(spec.Queue)
	if err != nil {
		return "", err
	}
	defer q.mu.Unlock()
	if q.exclusive || spec.Exclusive && len(q.consumers) > 0 {
		return "", errorf(AccessRefused, "%s in exclusive use", q)
	}
	c := &Consumer{spec: spec, channel: ch, queue: q, prefetch: ch.prefetch}
	if ch.consumers == nil {
		ch.consumers = make(map[string]*Consumer)
	}
	ch.consumers[spec.Tag] = c
	q.attach(c, ch.session.loop)
	return spec.Tag, nil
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

// assign takes the queue's next message for the consumer, which has credit.
func (c *Consumer) assign() bool {
	if c.assigned == nil {
		c.assigned = batches.Get().(*segment.Batch)
	}
	if c.queue.log.Take(c.assigned) != segment.Taken {
		if !c.spec.AutoAck {
			c.channel.window.free.Add(1)
		}
		return false
	}
	r := &c.assigned.Records[len(c.assigned.Records)-1]
	bytes := len(r.Envelope) + len(r.Body) + deliveryOverheadBytes
	c.assignedBytes += bytes
	c.channel.session.room.free.Add(-int64(bytes))
	if !c.spec.AutoAck {
		c.unacked++
	}
	return true
}

// call adds the consumer to called, unless its loop is going to collect anyway.
func (c *Consumer) call(called []*Consumer) []*Consumer {
	if c.called {
		return called
	}
	c.called = true
	return append(called, c)
}

// takeAssigned hands over what has been assigned, which may be nil, and leaves
// its sequence numbers in the loop's ranges. The queue's mutex is held.
func (c *Consumer) takeAssigned(lp *Loop) (batch *segment.Batch, bytes int) {
	batch, bytes = c.assigned, c.assignedBytes
	c.assigned, c.assignedBytes, lp.ranges = nil, 0, lp.ranges[:0]
	if batch != nil {
		for i := range batch.Records {
			lp.ranges.Add(batch.Records[i].Seq)
		}
	}
	return batch, bytes
}

// collect delivers what the queue has assigned, and acts on whatever else it
// has to tell: that a gate was shut, or that it is deleted.
func (c *Consumer) collect(lp *Loop) {
	if c.stopped {
		return
	}
	q, ch := c.queue, c.channel
	q.mu.Lock()
	batch, bytes := c.takeAssigned(lp)
	if c.spec.AutoAck {
		q.log.Settle(lp.ranges)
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
	delete(ch.consumers, c.spec.Tag)
	if c.waitingAt != nil {
		c.waitingAt.noteStopped()
	}

	q.mu.Lock()
	unused := c.attached && len(q.consumers) == 1
	if c.attached {
		q.detach(c)
	}
	batch, bytes := c.takeAssigned(lp)
	q.log.Return(lp.ranges, false)
	q.touch(lp)
	q.mu.Unlock()

	if batch != nil {
		ch.session.room.give(bytes, lp)
		if !c.spec.AutoAck {
			ch.window.give(len(batch.Records), lp)
		}
		releaseBatch(batch)
	}
	if b := lp.broker; unused && q.spec.AutoDelete && !b.stopping.Load() {
		b.lockTopology()
		defer b.unlockTopology()
		if q.vhost.queues[q.spec.Name] == q {
			_, _ = q.remove(lp, true, false) // refused if another consumer has come meanwhile
		}
	}
}
