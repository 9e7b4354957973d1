package broker_test

import (
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

const (
	fanoutExchange  = "fanout"
	delayedExchange = "delayed"
	// lastQueue gets the dead letters and the delayed messages.
	lastQueue = "last"
)

// A queueKind is a name, and what is always declared under it.
type queueKind struct {
	name        string
	arguments   codec.Table
	quorum      bool
	maxPriority uint8
	deletable   bool // and it may be purged and bound
	deadLetters bool // all of its messages go on to lastQueue
	unconsumed  bool // they do so by themselves
}

func (k queueKind) levelOf(priority uint8) uint8 {
	if k.quorum {
		return priority / 5
	}
	return min(priority, k.maxPriority)
}

func toLastQueue() codec.Table {
	return codec.Table{}.AppendString("x-dead-letter-exchange", "").AppendString("x-dead-letter-routing-key", lastQueue)
}

var queueKinds = []queueKind{
	{name: lastQueue},
	{name: "rejecting", deadLetters: true, arguments: toLastQueue()},
	{name: "expiring", deadLetters: true, unconsumed: true, arguments: toLastQueue().AppendInt("x-message-ttl", 700)},
	{name: "overflowing", deadLetters: true, unconsumed: true, arguments: toLastQueue().AppendInt("x-max-length", 3).AppendInt("x-message-ttl", 2000)},
	{name: "plain", deletable: true},
	{name: "other", deletable: true},
	{name: "priorities", deletable: true, maxPriority: 2, arguments: codec.Table{}.AppendInt("x-max-priority", 2)},
	{name: "quorum", deletable: true, quorum: true, arguments: codec.Table{}.AppendString("x-queue-type", "quorum").AppendInt("x-delivery-limit", 1000)},
}

// A topologyChange has been made in the model, but not answered. After a crash it
// has happened whole or not at all. There is at most one at a time.
type topologyChange struct {
	happened func() bool
	undo     func()
	queue    *modelQueue // that is being declared
}

func bindingOf(queue string) broker.BindingSpec {
	return broker.BindingSpec{Source: fanoutExchange, Destination: queue}
}

func (t *trial) hasQueue(name string) bool {
	_, err := t.clients[0].session.FindQueue(name)
	return err == nil
}

func (t *trial) hasExchange(name string) bool { return t.clients[0].session.FindExchange(name) == nil }

func (t *trial) hasBinding(spec broker.BindingSpec) bool {
	return t.clients[0].session.HasBinding(spec)
}

func (c *modelClient) changeTopology() {
	if c.change.undo != nil {
		return
	}
	kind := queueKinds[c.random.IntN(len(queueKinds))]
	for !kind.deletable {
		kind = queueKinds[c.random.IntN(len(queueKinds))]
	}
	switch q, n := c.model.queues[kind.name], c.random.IntN(10); {
	case q == nil:
		c.change = c.declareQueue(kind)
	case !c.model.exchange || n == 0:
		c.change = c.toggleExchange()
	case n < 4:
		c.change = c.deleteQueue(q)
	default:
		c.change = c.toggleBinding(q)
	}
	c.await(c.session.Committed(), func() {
		c.note("the change is answered")
		c.change = topologyChange{}
	})
}

func (c *modelClient) declareQueue(kind queueKind) topologyChange {
	c.note("%d declares %s", c.index, kind.name)
	q := &modelQueue{queueKind: kind}
	c.model.queues[q.name] = q
	_, err := c.session.DeclareQueue(broker.QueueSpec{Name: q.name, Durable: true}, kind.arguments)
	c.must(err)
	return topologyChange{
		happened: func() bool { return q.confirmed || c.hasQueue(q.name) },
		undo:     func() { delete(c.model.queues, q.name) },
		queue:    q,
	}
}

func (c *modelClient) deleteQueue(q *modelQueue) topologyChange {
	c.note("%d deletes %s", c.index, q.name)
	q.race()
	delete(c.model.queues, q.name)
	_, err := c.session.DeleteQueue(q.name, false, false)
	c.must(err)
	return topologyChange{
		happened: func() bool { return !c.hasQueue(q.name) },
		undo:     func() { c.model.queues[q.name] = q },
	}
}

func (c *modelClient) toggleBinding(q *modelQueue) topologyChange {
	c.note("%d toggles the binding of %s", c.index, q.name)
	if q.bound = !q.bound; q.bound {
		c.must(c.session.Bind(bindingOf(q.name)))
	} else {
		c.must(c.session.Unbind(bindingOf(q.name)))
	}
	return topologyChange{
		happened: func() bool { return c.hasBinding(bindingOf(q.name)) == q.bound },
		undo:     func() { q.bound = !q.bound },
	}
}

func (c *modelClient) toggleExchange() topologyChange {
	c.note("%d toggles the exchange", c.index)
	var unbound []*modelQueue
	if c.model.exchange = !c.model.exchange; c.model.exchange {
		c.must(c.session.DeclareExchange(broker.ExchangeSpec{Name: fanoutExchange, Type: "fanout", Durable: true}, nil))
	} else {
		c.must(c.session.DeleteExchange(fanoutExchange, false))
	}
	for _, q := range c.model.queues {
		if q.bound {
			q.bound, unbound = false, append(unbound, q)
		}
	}
	return topologyChange{
		happened: func() bool { return c.hasExchange(fanoutExchange) == c.model.exchange },
		undo: func() {
			c.model.exchange = !c.model.exchange
			for _, q := range unbound {
				q.bound = true
			}
		},
	}
}

var delayedBinding = broker.BindingSpec{Source: delayedExchange, Destination: lastQueue}

// furnish declares the whole topology. It is repeated until it has been answered.
func (c *modelClient) furnish() {
	c.model.exchange = false
	c.toggleExchange()
	for _, kind := range queueKinds {
		if q := c.declareQueue(kind).queue; q.deletable {
			c.toggleBinding(q)
		}
	}
	c.must(c.session.DeclareExchange(broker.ExchangeSpec{Name: delayedExchange, Type: "x-delayed-message", Durable: true},
		codec.Table{}.AppendString("x-delayed-type", "fanout")))
	c.must(c.session.Bind(delayedBinding))
	c.await(c.session.Committed(), func() { c.furnished = true })
}

// checkRecovered compares a broker that has just started with the model.
func (t *trial) checkRecovered() {
	if t.hasExchange(fanoutExchange) != t.model.exchange || !t.hasBinding(delayedBinding) {
		t.complain("the exchanges are not as they were answered")
	}
	for _, kind := range queueKinds {
		q := t.model.queues[kind.name]
		status, err := t.clients[0].session.FindQueue(kind.name)
		switch {
		case (err == nil) != (q != nil):
			t.complain("queue %s: %v, which is not as it was answered", kind.name, err)
		case q == nil:
		case t.hasBinding(bindingOf(q.name)) != q.bound:
			t.complain("the binding of %s is not as it was answered", q.name)
		case q.deletable:
			t.check(q.checkCount(status.Messages))
		}
	}
}
