package client

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/leveretmq/leveret/codec/native"
)

// DefaultPrefetch is the default of SubscribeOptions.Prefetch.
const DefaultPrefetch = 1024

// SubscribeOptions say how a subscription works.
type SubscribeOptions struct {
	// Prefetch is the most messages that may be unacked, and so in the client's memory,
	// from 1 to 65535. Lower it for large messages, or to share out slow work evenly.
	Prefetch int
	// ManualAck leaves a delivery unacked when its handler returns nil. Ack or Reject
	// may then be called later, from any goroutine.
	ManualAck bool
	// Exclusive keeps other subscribers from the queue.
	Exclusive bool
	Arguments Table
}

// A Handler is given a subscription's deliveries one at a time, in order, and may keep
// them. Unless it has settled a delivery itself, nil acks it and an error requeues it.
// It may publish and wait. Its context ends with the subscription, but after a Cancel not
// before its delivery is settled or stale.
type Handler func(ctx context.Context, d *Delivery) error

// A Subscription has a queue's messages handled by a goroutine of its own.
type Subscription struct {
	lane    *lane
	channel *Channel
	queue   string
	request native.Subscribe
	wake    chan struct{}
	done    chan struct{}
	abort   context.CancelFunc // ends the handler's context

	inbox     [][]byte // the fields of deliveries, from next on
	next      int
	unsettled int   // of those that the handler has been given from this link
	err       error // why it has stopped
}

// Subscribe starts to hand a queue's messages to a handler. The context bounds only the start.
func (ch *Channel) Subscribe(ctx context.Context, queue string, options SubscribeOptions, handler Handler) (*Subscription, error) {
	var e encoder
	if options.Prefetch < 0 || options.Prefetch > math.MaxUint16 || handler == nil {
		e.fail("a subscription needs a handler, and a Prefetch of at most %d", math.MaxUint16)
	}
	s := &Subscription{channel: ch, queue: queue, wake: make(chan struct{}, 1), done: make(chan struct{}), request: native.Subscribe{
		Queue: e.name(queue), Exclusive: options.Exclusive, Arguments: e.table(options.Arguments),
		Prefetch: uint16(cmp.Or(options.Prefetch, DefaultPrefetch)),
	}}
	c := ch.lane.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	err := cmp.Or(e.err, ch.lane.err)
	if err == nil {
		s.lane, err = c.addLane()
	}
	if err != nil {
		return nil, err
	}
	handling, abort := context.WithCancel(context.WithoutCancel(ctx))
	s.abort, s.lane.subscription, s.request.Subscription, ch.subscriptions[s] = abort, s, uint32(s.lane.number), struct{}{}
	if err := cmp.Or(s.lane.establish(ctx), ch.lane.err, c.err); err != nil {
		s.lane.end(err)
		return nil, err
	}
	c.handlers++
	c.handling.Go(func() { s.run(handling, handler, options.ManualAck) })
	return s, nil
}

// Cancel ends the subscription, and returns at once. The handler finishes what it has,
// and deliveries that it was given can still be settled. Once they are, those that it has
// not seen go back to the queue.
func (s *Subscription) Cancel() {
	s.lane.conn.mu.Lock()
	defer s.lane.conn.mu.Unlock()
	s.halt(ErrClosed)
}

// Done is closed when the subscription has ended, and its handler has returned.
func (s *Subscription) Done() <-chan struct{} { return s.done }

// Err says why the subscription has ended, or is nil. It matches [ErrClosed] after a
// Cancel or a Close, and [ErrNotFound] if the queue has been deleted.
func (s *Subscription) Err() error {
	s.lane.conn.mu.Lock()
	defer s.lane.conn.mu.Unlock()
	return s.err
}

// stop is halt for a handler that should not take its time.
func (s *Subscription) stop(cause error) {
	s.abort()
	s.halt(cause)
}

func (s *Subscription) halt(cause error) {
	if s.err != nil {
		return
	}
	n := s.lane
	s.err, s.inbox, s.next = cause, nil, 0
	if n.link != nil && s.unsettled > 0 && n.err == nil {
		n.link.tell(n.number, native.TypeCancel, &native.Cancel{Subscription: s.request.Subscription})
	}
	if t := &n.conn.topology; n.established && t.autoDeletes(s.queue) && !n.conn.subscribed(s.queue) {
		t.forgetQueue(s.queue)
	}
	nudge(s.wake)
	s.retire()
}

func (c *Conn) subscribed(queue string) bool {
	for _, n := range c.lanes {
		if s := n.subscription; s != nil && s.err == nil && s.queue == queue {
			return true
		}
	}
	return false
}

// retire closes the lane of a subscription that has stopped, once nothing needs it.
func (s *Subscription) retire() {
	if s.err != nil && s.unsettled == 0 {
		delete(s.channel.subscriptions, s)
		s.lane.end(s.err)
	}
}

func (s *Subscription) detach() {
	s.inbox, s.next, s.unsettled = nil, 0, 0
	s.retire()
}

func (s *Subscription) receive(fields []byte) {
	if s.err != nil {
		return
	}
	if s.next == len(s.inbox) {
		nudge(s.wake)
	}
	if 2*s.next >= len(s.inbox) {
		s.inbox, s.next = slices.Delete(s.inbox, 0, s.next), 0
	}
	s.inbox = append(s.inbox, fields)
}

func (s *Subscription) run(ctx context.Context, handler Handler, manual bool) {
	c := s.lane.conn
	c.mu.Lock()
	for s.err == nil {
		if s.next == len(s.inbox) {
			_ = c.waitFor(context.Background(), s.wake)
			continue
		}
		fields, l := s.inbox[s.next], s.lane.link
		s.inbox[s.next] = nil
		s.next++
		s.unsettled++
		c.mu.Unlock()
		d := &Delivery{subscription: s, link: l}
		malformed := d.decode(fields)
		var failure error
		if malformed == nil {
			failure = handler(ctx, d)
		}
		switch c.mu.Lock(); {
		case malformed != nil:
			s.lane.end(malformed)
		case failure != nil:
			_ = d.settle(native.TypeReject, true)
		case !manual:
			_ = d.settle(native.TypeAck, false) // if it is stale, it comes again
		}
	}
	c.handlers--
	c.broadcast()
	c.mu.Unlock()
	close(s.done)
}
