package client

import (
	"cmp"
	"context"
	"crypto/rand"

	"github.com/leveretmq/leveret/codec/native"
)

// A Channel is a line of requests, which the broker carries out in order. It stays
// usable after an error.
type Channel struct {
	lane          *lane
	subscriptions map[*Subscription]struct{}
}

// Channel opens a channel.
func (c *Conn) Channel(ctx context.Context) (*Channel, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	n, err := c.addLane()
	if err != nil {
		return nil, err
	}
	if err := n.establish(ctx); err != nil {
		return nil, err
	}
	return &Channel{n, make(map[*Subscription]struct{})}, nil
}

// Close ends the channel's subscriptions, whose unacked deliveries go back to their
// queues, and waits for the answers to its publishes. It does not wait for handlers,
// so one may call it. What the channel has declared stays.
func (ch *Channel) Close(ctx context.Context) (err error) {
	n := ch.lane
	n.conn.mu.Lock()
	defer n.conn.mu.Unlock()
	for s := range ch.subscriptions {
		defer s.abort() // not yet, since ctx may be the handler's
		s.abort = func() {}
		s.lane.end(ErrClosed)
	}
	if n.link != nil {
		err = n.call(ctx, n.link, native.TypeHeartbeat, nil, nil) // the subscriptions are closed before its response
	}
	err = cmp.Or(err, n.drain(ctx))
	n.end(ErrClosed)
	return err
}

// do sends a request until it is answered, unless the encoder has found a fault in it.
func (ch *Channel) do(ctx context.Context, e *encoder, typ native.Type, fields native.Fields, accept func(*topology, []byte) error) error {
	if e.err != nil {
		return e.err
	}
	n, c := ch.lane, ch.lane.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.persist(ctx, n, func(l *link) error {
		return n.call(ctx, l, typ, fields, func(result []byte) error { return accept(&c.topology, result) })
	})
}

// Types of exchange. The broker has others too.
const (
	Direct = "direct" // delivers to the queue that the key names, without a binding
	Fanout = "fanout" // delivers to every bound queue
	Topic  = "topic"  // delivers to the queues whose binding key matches
)

// An Exchange describes an exchange.
type Exchange struct {
	Name, Type string
	Durable    bool // it survives a restart
	AutoDelete bool // it goes with its last binding
	Internal   bool // only other exchanges publish to it
	Passive    bool // only check that it exists
	Arguments  Table
}

// DeclareExchange creates an exchange, or checks that the existing one is the same.
func (ch *Channel) DeclareExchange(ctx context.Context, x Exchange) error {
	var e encoder
	m := &native.DeclareExchange{
		Name: e.name(x.Name), Type: e.name(x.Type), Arguments: e.table(x.Arguments),
		Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Passive: x.Passive,
	}
	return ch.do(ctx, &e, native.TypeDeclareExchange, m, func(t *topology, _ []byte) error {
		if !x.Passive {
			t.exchanges[x.Name] = m
		}
		return nil
	})
}

// A Condition must hold for something to be deleted.
type Condition uint8

// The conditions. IfEmpty is for queues.
const (
	Always   Condition = 0
	IfUnused Condition = 1 // it has no subscribers or, if it is an exchange, no bindings
	IfEmpty  Condition = 2
)

// DeleteExchange deletes an exchange, if it exists, with its bindings.
func (ch *Channel) DeleteExchange(ctx context.Context, name string, when Condition) error {
	var e encoder
	if when&^IfUnused != 0 {
		e.fail("an exchange is deleted Always or IfUnused")
	}
	m := &native.DeleteExchange{Name: e.name(name), IfUnused: when == IfUnused}
	return ch.do(ctx, &e, native.TypeDeleteExchange, m, func(t *topology, _ []byte) error {
		t.forgetExchange(name)
		return nil
	})
}

// A Queue describes a queue.
type Queue struct {
	// If Name is empty, the client makes up one that starts with "gen-". Unlike one
	// from the broker, that can be declared again, so it stays good after a reconnect.
	Name       string
	Durable    bool // it survives a restart
	Exclusive  bool // only this Conn may use it, and its messages go with the connection
	AutoDelete bool // it goes with its last subscriber
	Passive    bool // only check that it exists
	Arguments  Table
}

// A QueueStatus is a queue at one moment. Messages leaves out those that are unacked.
type QueueStatus struct {
	Name                  string
	Messages, Subscribers int
}

// DeclareQueue creates a queue, or checks that the existing one is the same.
func (ch *Channel) DeclareQueue(ctx context.Context, q Queue) (QueueStatus, error) {
	if q.Name == "" && !q.Passive {
		q.Name = "gen-" + rand.Text()
	}
	var e encoder
	m := &native.DeclareQueue{
		Name: e.name(q.Name), Arguments: e.table(q.Arguments),
		Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.Exclusive, Passive: q.Passive,
	}
	var status native.QueueStatus
	err := ch.do(ctx, &e, native.TypeDeclareQueue, m, func(t *topology, result []byte) error {
		if !q.Passive {
			t.queues[q.Name] = m
		}
		return status.Decode(result)
	})
	if err != nil {
		return QueueStatus{}, err
	}
	return QueueStatus{q.Name, int(status.Messages), int(status.Subscribers)}, nil
}

// DeleteQueue deletes a queue, if it exists, and returns how many messages it had ready.
func (ch *Channel) DeleteQueue(ctx context.Context, name string, when Condition) (int, error) {
	var e encoder
	m := &native.DeleteQueue{Name: e.name(name), IfUnused: when&IfUnused != 0, IfEmpty: when&IfEmpty != 0}
	var status native.QueueStatus
	err := ch.do(ctx, &e, native.TypeDeleteQueue, m, func(t *topology, result []byte) error {
		t.forgetQueue(name)
		return status.Decode(result)
	})
	if err != nil {
		return 0, err
	}
	return int(status.Messages), nil
}

// A Binding has an exchange deliver to a queue.
type Binding struct {
	Queue, Exchange, Key string
	Arguments            Table
}

// Bind makes a binding, unless it exists.
func (ch *Channel) Bind(ctx context.Context, b Binding) error {
	return ch.changeBinding(ctx, b, native.TypeBind, (*topology).bind)
}

// Unbind removes a binding, if it exists.
func (ch *Channel) Unbind(ctx context.Context, b Binding) error {
	return ch.changeBinding(ctx, b, native.TypeUnbind, (*topology).unbind)
}

func (ch *Channel) changeBinding(ctx context.Context, b Binding, typ native.Type, record func(*topology, *native.Binding)) error {
	var e encoder
	m := &native.Binding{Queue: e.name(b.Queue), Exchange: e.name(b.Exchange), Key: e.name(b.Key), Arguments: e.table(b.Arguments)}
	return ch.do(ctx, &e, typ, m, func(t *topology, _ []byte) error {
		record(t, m)
		return nil
	})
}
