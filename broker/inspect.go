package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

// StorageStats returns what storage holds, and what it has done.
func (b *Broker) StorageStats() segment.Stats { return b.store.Stats() }

// A QueueInfo is a queue at one moment. Its Stats have the numbers of messages.
type QueueInfo struct {
	VHost string
	QueueSpec
	Consumers                int
	ReadyBytes, UnackedBytes int // of bodies
	Stats
	Type      string
	Arguments codec.Table
	Owner     *Peer // of an exclusive queue
	AppliedPolicies

	queue     *Queue
	governors governors
	stock     *stock
}

// info returns what never changes.
func (q *Queue) info() *QueueInfo {
	info := &QueueInfo{VHost: q.vhost.name, QueueSpec: q.spec, Type: typeOf(q.quorum), Arguments: q.arguments, queue: q}
	if q.owner != nil {
		info.Owner = q.owner.peer
	}
	return info
}

// describe fills in the rest. The queue's mutex is held.
func (q *Queue) describe(info *QueueInfo, nowMs int64) {
	q.gauge()
	info.Stats, info.Consumers = q.meter.read(nowMs), len(q.consumers)
	info.ReadyBytes, info.UnackedBytes = q.readyBytes(), q.unackedBytes
	if info.governors != q.governors {
		info.governors, info.AppliedPolicies = q.governors, q.governors.applied()
	}
}

// findEndpoint finds a queue or an exchange, or returns an error of kind NotFound.
func (b *Broker) findEndpoint(vhost, name string, isExchange bool) (e *endpoint, err error) {
	b.readTopology(func(func()) {
		v, missing := b.vhost(vhost)
		if err = missing; err != nil {
			return
		}
		if x := v.exchanges[name]; isExchange && x != nil {
			e = &x.endpoint
		} else if q := v.queues[name]; !isExchange && q != nil && !q.hidden() {
			e = &q.endpoint
		} else if isExchange {
			err = v.exchangeName(name).notFound()
		} else {
			err = v.queueName(name).notFound()
		}
	})
	return e, err
}

// InspectQueue describes one queue, without a census.
func (b *Broker) InspectQueue(vhost, name string) (*QueueInfo, error) {
	e, err := b.findEndpoint(vhost, name, false)
	if err != nil {
		return nil, err
	}
	q, info := e.queue, e.queue.info()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.describe(info, time.Now().UnixMilli())
	return info, nil
}

// A ConsumerInfo is a consumer at one moment.
type ConsumerInfo struct {
	VHost string
	ConsumerSpec
	Arguments codec.Table
	Prefetch  int
	TimeoutMs int64 // for an ack; negative if there is none
	// SingleActive says that its queue serves one consumer, and Active that it is served.
	SingleActive, Active bool
	Peer                 *Peer // nil if it is not a client's
	User                 string
	Channel              int
}

// ListConsumers returns the consumers that the queue has now, by tag.
func (info *QueueInfo) ListConsumers() []ConsumerInfo {
	q := info.queue
	q.mu.Lock()
	list := make([]ConsumerInfo, 0, len(q.consumers))
	for c := range q.consumers {
		list = append(list, c.info())
	}
	q.mu.Unlock()
	slices.SortFunc(list, func(x, y ConsumerInfo) int {
		return cmp.Or(cmp.Compare(x.Tag, y.Tag), cmp.Compare(x.Channel, y.Channel))
	})
	return list
}

// info needs the queue's mutex.
func (c *Consumer) info() ConsumerInfo {
	q, s := c.queue, c.channel.session
	return ConsumerInfo{
		VHost: q.vhost.name, ConsumerSpec: c.spec, Arguments: c.arguments, Prefetch: c.prefetch, TimeoutMs: c.timeout(),
		SingleActive: q.singleActive, Active: !q.singleActive || q.active == c,
		Peer: s.peer, User: s.user.name, Channel: c.channel.number,
	}
}

// An ExchangeInfo describes an exchange. It never changes, so it may be kept.
type ExchangeInfo struct {
	VHost string
	ExchangeSpec
	Arguments codec.Table

	exchange *exchange
}

func (x *exchange) info() *ExchangeInfo {
	info := &ExchangeInfo{x.vhost.name, x.ExchangeSpec, x.arguments, x}
	info.Durable = info.Durable || x.Name == ""
	return info
}

// InspectExchange describes one exchange, without a census.
func (b *Broker) InspectExchange(vhost, name string) (*ExchangeInfo, error) {
	e, err := b.findEndpoint(vhost, name, true)
	if err != nil {
		return nil, err
	}
	return e.exchange.info(), nil
}

// Stats returns what clients have Published to the exchange, and how often that was Routed to a queue.
func (info *ExchangeInfo) Stats() Stats { return info.exchange.throughput.read(time.Now().UnixMilli()) }

// Policies returns those that the exchange has now.
func (info *ExchangeInfo) Policies() AppliedPolicies {
	var g governors
	info.exchange.vhost.broker.readTopology(func(func()) { g = info.exchange.governors })
	return g.applied()
}

// ExchangeTypes returns the types that an exchange can have.
func ExchangeTypes() []string {
	types := []string{delayedType}
	for name := range matchers {
		types = append(types, name)
	}
	slices.Sort(types)
	return types
}

// A BindingInfo is a binding and its virtual host.
type BindingInfo struct {
	VHost string
	BindingSpec
}

// BindingsFrom returns the bindings whose source is the exchange, in order. The
// default exchange has one for each queue.
func (info *ExchangeInfo) BindingsFrom() []BindingInfo {
	x := info.exchange
	return x.vhost.listBindings(func(add func(binding)) {
		for bd := range x.bindings {
			add(bd)
		}
		if x.Name != "" {
			return
		}
		for _, q := range x.vhost.queues {
			if !q.hidden() {
				add(q.defaultBinding())
			}
		}
	})
}

func (q *Queue) defaultBinding() binding {
	return binding{source: q.vhost.byName, target: &q.endpoint, key: q.spec.Name}
}

// BindingsTo returns the bindings whose destination is a queue or an exchange, in
// order. One that does not exist has none.
func (b *Broker) BindingsTo(vhost, name string, isExchange bool) []BindingInfo {
	e, err := b.findEndpoint(vhost, name, isExchange)
	if err != nil {
		return nil
	}
	gather := func(add func(binding)) {
		for bd := range e.inbound {
			add(bd)
		}
	}
	if isExchange {
		return e.exchange.vhost.listBindings(gather)
	}
	return e.queue.vhost.listBindings(func(add func(binding)) {
		add(e.queue.defaultBinding())
		gather(add)
	})
}

// listBindings sorts what gather finds under the topology lock. That lock is let go
// inside add, which a range over a map allows for.
func (v *vhost) listBindings(gather func(add func(binding))) []BindingInfo {
	var found []binding
	v.broker.readTopology(func(pace func()) {
		gather(func(bd binding) {
			found = append(found, bd)
			pace()
		})
	})
	list := make([]BindingInfo, len(found))
	for i, bd := range found {
		list[i] = BindingInfo{v.name, bd.spec()}
	}
	slices.SortFunc(list, func(x, y BindingInfo) int {
		return cmp.Or(compareNames(x.Source, x.Key, y.Source, y.Key), cmp.Compare(x.Destination, y.Destination), slices.Compare(x.Arguments, y.Arguments))
	})
	return list
}
