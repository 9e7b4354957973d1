package broker_test

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

// A modelClient is a session with one channel, which tells the model what it hears.
type modelClient struct {
	*trial
	index   int
	loop    *broker.Loop
	session *broker.Session
	channel *broker.Channel
	tx      bool
	parked  bool

	consuming   map[string]*modelQueue // by consumer tag, which is the queue's name
	unacked     map[uint64]*modelCopy
	unconfirmed [][]*modelCopy
	returned    bool
}

func (t *trial) connect(index int, tx bool) *modelClient {
	user, err := t.broker.LoginCertified("guest", broker.Origin{Address: netip.IPv6Loopback()}).Result()
	t.must(err)
	loop := t.broker.Loops()[index%len(t.broker.Loops())]
	session, err := loop.OpenSession(user, "/", func(string) {})
	t.must(err)
	c := &modelClient{trial: t, index: index, loop: loop, session: session, tx: tx}
	c.openChannel()
	return c
}

func (c *modelClient) openChannel() {
	var err error
	c.channel, err = c.session.OpenChannel(c)
	c.must(err)
	c.consuming, c.unacked, c.unconfirmed = map[string]*modelQueue{}, map[uint64]*modelCopy{}, nil
	if c.tx {
		c.must(c.channel.SelectTransactions())
	} else {
		c.must(c.channel.SelectConfirms())
	}
}

func (c *modelClient) closeChannel() {
	c.channel.Close()
	for _, held := range c.unacked {
		held.held = false
	}
}

func (c *modelClient) Deliver(consumerTag string, firstTag uint64, records []broker.Record) {
	for i := 0; i < len(records) && !c.disk.off.Load(); i++ {
		delivered, err := c.model.deliver(c.consuming[consumerTag], &records[i])
		if c.check(err) {
			c.note("%d gets %v", c.index, delivered)
			c.unacked[firstTag+uint64(i)] = delivered
			if crashed := delivered.crashes < c.model.crashes; crashed && delivered.size > segment.BlobBytes {
				c.count("blob", 1)
			} else if crashed && delivered.moved {
				c.count("dead letter or delayed message", 1)
			}
		}
	}
}

func (c *modelClient) Confirm(_, count uint64, refused bool) {
	if c.disk.off.Load() {
		return
	}
	for _, copies := range c.unconfirmed[:count] {
		for _, confirmed := range copies {
			c.note("%v is confirmed", confirmed)
			confirmed.confirm(c.disk.writeAhead)
		}
	}
	if c.unconfirmed = c.unconfirmed[count:]; refused {
		c.complain("a publish was refused")
	}
}

func (c *modelClient) Got(uint64, *broker.Record, int) { c.complain("nobody has asked for a message") }
func (c *modelClient) Return(*broker.Record)           { c.returned = true }
func (c *modelClient) Cancelled(consumerTag string)    { delete(c.consuming, consumerTag) }

// await parks the client as a protocol would, and calls answered unless the
// broker crashes first.
func (c *modelClient) await(wait broker.Wait, answered func()) {
	resume := func() {
		if !c.disk.off.Load() {
			c.parked = false
			answered()
		}
	}
	if c.parked = true; wait == nil {
		resume()
	} else {
		c.loop.Await(wait, resume)
	}
}

// publish sends a message to a queue by its name, or to one of the exchanges.
func (c *modelClient) publish(to string, size int) (copies []*modelCopy) {
	c.model.lastID++
	m := &modelMessage{
		id: c.model.lastID, size: size, publisher: c.index, crashes: c.model.crashes,
		priority: uint8(c.random.IntN(4) * 2), persistent: c.random.IntN(8) > 0,
	}
	values := codec.PropertyValues{Priority: m.priority}
	if m.persistent {
		values.DeliveryMode = codec.Persistent
	}
	p := &broker.Publishing{RoutingKey: []byte(to), Mandatory: true}
	if to == fanoutExchange || to == delayedExchange {
		p.Exchange, values.Headers = p.RoutingKey, codec.Table{}.AppendInt("x-delay", 1+c.random.Int64N(2000))
	}
	if p.Properties = values.Append(nil); size > broker.LargeBodyBytes {
		p.Shared = c.broker.Pool().Get(size)
		p.Shared.B = m.appendBody(p.Shared.B)
		p.Body = p.Shared.B
		defer p.Shared.Release()
	} else {
		p.Body = m.appendBody(nil)
	}
	c.note("%d publishes message %d to %s: %+v", c.index, m.id, to, *m)
	c.returned = false
	wait, err := c.channel.Publish(p)
	c.must(err)
	// A queue takes nothing until its declare is committed.
	if unborn := c.change.queue != nil && c.change.queue.name == to; !c.returned || !unborn {
		copies = c.route(m, to)
	}
	if !c.tx {
		c.unconfirmed = append(c.unconfirmed, copies)
		c.await(wait, func() {
			for _, arrived := range copies {
				arrived.arrive()
			}
		})
	}
	return copies
}

// route adds a message to the model's queues.
func (t *trial) route(m *modelMessage, to string) (copies []*modelCopy) {
	add := func(q *modelQueue, moved bool) {
		c := &modelCopy{modelMessage: m, queue: q, level: q.levelOf(m.priority), moved: moved, arriving: true}
		q.copies, copies = append(q.copies, c), append(copies, c)
	}
	moved := to == delayedExchange
	for _, kind := range queueKinds {
		if q := t.model.queues[kind.name]; q != nil && (to == q.name || to == fanoutExchange && q.bound) {
			if moved = moved || q.deadLetters; !q.unconsumed {
				add(q, false)
			}
		}
	}
	if moved {
		add(t.model.queues[lastQueue], true)
	}
	return copies
}

// pickSize returns the size of a small, a shared or a blob body.
func (t *trial) pickSize() int {
	switch n := t.random.IntN(1000); {
	case n < t.blobsPerMille:
		return segment.BlobBytes + 1 + t.random.IntN(5000)
	case n > 995:
		return segment.SharedBytes + 1 + t.random.IntN(5000)
	}
	return 8 + t.random.IntN(1200)
}

func (c *modelClient) pickTarget() string {
	for {
		switch n := c.random.IntN(len(queueKinds) + 4); {
		case n < len(queueKinds):
			if name := queueKinds[n].name; c.model.queues[name] != nil && (!c.tx || c.change.queue != c.model.queues[name]) {
				return name
			}
		case n == len(queueKinds):
			return delayedExchange
		case c.model.exchange:
			return fanoutExchange
		}
	}
}

func (c *modelClient) publishSome() {
	to := c.pickTarget()
	for n := 1 + c.random.IntN(12); n > 0 && !c.parked; n-- {
		c.publish(to, c.pickSize())
	}
}

// settleSome settles a share of the client's deliveries, and returns those that
// it has acked. What it leaves behind makes holes in segments.
func (c *modelClient) settleSome(share float64, requeue bool) (acked []*modelCopy) {
	for _, tag := range slices.Sorted(maps.Keys(c.unacked)) {
		held, outcome := c.unacked[tag], broker.Ack
		switch {
		case c.random.Float64() >= share:
			continue
		case requeue:
			outcome, held.held = broker.Requeue, false
		case held.queue.deadLetters:
			outcome = broker.Reject
			held.settle(false)
		case c.model.queues[held.queue.name] == held.queue: // or else its delete may yet be lost
			held.settle(true)
			acked = append(acked, held)
		}
		c.note("%d settles %v with outcome %d", c.index, held, outcome)
		c.must(c.channel.Settle(tag, false, outcome))
		delete(c.unacked, tag)
	}
	return acked
}

// transact commits some publishes and acks, or rolls back a publish.
func (c *modelClient) transact() {
	if c.random.IntN(8) == 0 {
		for _, undone := range c.publish(c.pickTarget(), 100) {
			undone.queue.copies = undone.queue.copies[:len(undone.queue.copies)-1]
		}
		c.must(c.channel.Rollback())
		return
	}
	size := c.pickSize()
	published := c.publish(c.pickTarget(), size)
	for n := c.random.IntN(5); n > 0 && size <= broker.LargeBodyBytes; n-- { // a large body is a transaction's whole budget
		published = append(published, c.publish(c.pickTarget(), 8+c.random.IntN(1200))...)
	}
	acked := c.settleSome(0.7, false)
	wait, result, err := c.channel.Commit()
	c.must(err)
	c.await(wait, func() {
		c.note("%d has committed", c.index)
		c.check(result())
		for _, committed := range published {
			committed.confirm(false)
		}
		for _, committed := range acked {
			committed.gone = committed.gone || !committed.raced && c.model.queues[committed.queue.name] == committed.queue
		}
	})
}

// consume starts the queue's only consumer, unless it has one.
func (c *modelClient) consume(q *modelQueue, prefetch int) {
	if q.unconsumed || slices.ContainsFunc(c.clients, func(other *modelClient) bool { return other.consuming[q.name] != nil }) {
		return
	}
	c.note("%d consumes from %s", c.index, q.name)
	c.channel.SetPrefetch(prefetch, false)
	c.consuming[q.name] = q
	_, err := c.channel.Consume(broker.ConsumerSpec{Queue: q.name, Tag: q.name}, nil)
	c.must(err)
}

func (c *modelClient) purge(q *modelQueue) {
	c.note("%d purges %s", c.index, q.name)
	purged := q.purge()
	_, wait, err := c.session.Purge(q.name)
	c.must(err)
	c.await(wait, func() {
		c.note("%s is purged", q.name)
		for _, gone := range purged {
			gone.gone = true
		}
	})
}

// act does one thing at random.
func (c *modelClient) act() {
	q := c.model.queues[queueKinds[c.random.IntN(len(queueKinds))].name]
	switch n := c.random.IntN(100); {
	case n < 10:
		c.changeTopology()
	case n < 12 && q != nil && q.deletable:
		c.purge(q)
	case n < 14:
		c.note("%d closes its channel", c.index)
		c.closeChannel()
		c.openChannel()
	case n < 30 && q != nil:
		c.consume(q, 1+c.random.IntN(40))
	case c.tx:
		c.transact()
	case n < 34:
		c.settleSome(0.5, true)
	case n < 60:
		c.settleSome(0.8, false)
	default:
		c.publishSome()
	}
}
