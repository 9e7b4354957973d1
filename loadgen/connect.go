package loadgen

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"

	"github.com/leveretmq/leveret/codec"
)

const consumerTag = "loadgen"

// A subscription is a consumer that is to be started.
type subscription struct {
	name   string
	queue  int // where its messages end
	relays bool
}

// connect opens the consumers' connections and then the publishers'.
func (e *engine) connect(ctx context.Context, addr address, t *topology) error {
	if err := e.connectConsumers(ctx, addr, t); err != nil {
		return err
	}
	w := &e.workload
	if w.BindingChurn > 0 {
		if err := e.connectRebinder(ctx, addr, t); err != nil {
			return err
		}
	}
	envelopes := newEnvelopes(*w, t, addr)
	var replyCursors []*cursor // by queue; publishers use separate parts of them
	if w.ReplyTo > 0 {
		for queue := range t.queues {
			replyCursors = append(replyCursors, e.ledger.newCursor(queue))
		}
	}
	for i := range w.Publishers {
		err := e.attach(ctx, addr, fmt.Sprintf("publisher %d", i), func(c session, s *socket) error {
			if i == len(e.publishers) { // Otherwise it is coming back after a restart.
				e.publishers = append(e.publishers, newPublisher(i, t, envelopes, e.ledger, c.maxPayload()))
			}
			s.publisher, s.sentBefore = e.publishers[i], e.publishers[i].sent
			s.addChannel(replyCursors...)
			e.enlist(s)
			return c.openPublisher(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// connectConsumers deals the consumers out to their connections.
func (e *engine) connectConsumers(ctx context.Context, addr address, t *topology) error {
	w := &e.workload
	var all []subscription
	for queue := range t.queues {
		if w.relayPasses() > 0 {
			all = append(all, subscription{name: t.entries[queue], queue: queue, relays: true})
		}
		if w.ReplyTo == 0 {
			all = append(all, slices.Repeat([]subscription{{name: t.queues[queue], queue: queue}}, w.Consumers)...)
		}
	}
	connections := min(w.ConsumerConnections, len(all))
	ranks := make([]int, w.Queues)
	for i := range connections {
		err := e.attach(ctx, addr, fmt.Sprintf("consumer connection %d", i), func(c session, s *socket) error {
			for next := i; next < len(all); next += connections {
				if err := e.subscribe(ctx, c, s, all[next], ranks[all[next].queue]); err != nil {
					return err
				}
				ranks[all[next].queue]++
			}
			s.peek = min(w.Size, c.maxPayload()) >= longFrameBytes
			if w.ReplyTo > 0 {
				s.responder = &responder{native: addr.native, maxPayload: c.maxPayload(), body: make([]byte, w.Size)}
				rand.Read(s.responder.body)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// subscribe starts a consumer, on a queue that has rank others. It gets a
// channel of its own, unless it is to share a global prefetch.
func (e *engine) subscribe(ctx context.Context, c session, s *socket, sub subscription, rank int) error {
	w := &e.workload
	if !w.GlobalPrefetch || len(s.channels) == 0 {
		if err := c.openConsumerChannel(ctx); err != nil {
			return err
		}
		s.addChannel()
	}
	ch := &s.channels[len(s.channels)-1]
	consume := codec.BasicConsume{Queue: []byte(sub.name), ConsumerTag: []byte(consumerTag), NoAck: w.Ack == AckAuto}
	if w.GlobalPrefetch {
		consume.ConsumerTag = strconv.AppendInt(nil, int64(len(ch.cursors)), 10)
	}
	if w.ConsumerPriority {
		consume.Arguments = consume.Arguments.AppendInt("x-priority", int64(rank))
	}
	ch.queue, ch.cursor = consume.Queue, e.ledger.rankedCursor(sub.queue, rank)
	ch.cursor.relays = sub.relays
	ch.cursors = append(ch.cursors, ch.cursor)
	switch {
	case w.Get:
		s.starts = s.appendGet(s.starts, ch)
	case w.Backlog > 0 || e.ledger.audit != nil:
		// Deliveries would come between the calls. Without those, it is also
		// unknown which consumer is first.
		s.starts, ch.cursor.notBefore = c.appendConsume(s.starts, ch.number, consume), 0
	default:
		return c.consume(ctx, ch.number, &consume)
	}
	return nil
}

// startConsumers starts those that subscribe has left for the loop.
func (e *engine) startConsumers() error {
	for _, s := range e.sockets {
		s.replies, s.starts = append(s.replies, s.starts...), nil
		if err := s.flush(e.poller); err != nil {
			return s.blame(err)
		}
	}
	return nil
}

// attach dials, lets prepare set the connection up, and hands it to the loop.
func (e *engine) attach(ctx context.Context, addr address, name string, prepare func(session, *socket) error) error {
	s := &socket{
		connection: connection{workload: &e.workload, ledger: e.ledger, latency: &e.latency, native: addr.native},
		name:       name,
		id:         len(e.sockets),
	}
	c, session, err := dialSession(ctx, addr, &e.workload)
	if err != nil {
		return s.blame(err)
	}
	defer c.abort()
	if err := prepare(session, s); err != nil {
		return s.blame(err)
	}
	if s.fd, s.tls, err = c.detach(); err != nil {
		return s.blame(err)
	}
	e.sockets = append(e.sockets, s)
	e.open++
	return e.poller.add(s.fd, s.id)
}
