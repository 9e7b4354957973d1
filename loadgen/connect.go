package loadgen

import (
	"context"
	"fmt"

	"github.com/leveretmq/leveret/codec"
)

// connect opens the consumers' connections and then the publishers'.
func (e *engine) connect(ctx context.Context, addr address, t *topology) error {
	w := &e.workload
	consumers := w.Queues * w.Consumers
	connections := min(w.ConsumerConnections, consumers)
	for i := range connections {
		err := e.attach(ctx, addr, fmt.Sprintf("consumer connection %d", i), func(c *client, s *socket) error {
			for consumer := i; consumer < consumers; consumer += connections {
				queue := consumer / w.Consumers
				if err := subscribe(ctx, c, w, t.queues[queue]); err != nil {
					return err
				}
				s.addChannel(e.ledger.newCursor(queue))
			}
			s.peek = min(w.Size, c.maxPayload) >= longFrameBytes
			return nil
		})
		if err != nil {
			return err
		}
	}
	for i := range w.Publishers {
		err := e.attach(ctx, addr, fmt.Sprintf("publisher %d", i), func(c *client, s *socket) error {
			s.publisher = newPublisher(i, *w, t, e.ledger, c.maxPayload)
			s.addChannel(cursor{})
			e.publishers = append(e.publishers, s.publisher)
			e.enlist(s)
			_, err := c.openChannel(ctx)
			if err == nil && w.Confirms > 0 {
				err = c.call(ctx, publishChannel, &codec.ConfirmSelect{}, &codec.ConfirmSelectOk{})
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// attach dials, lets prepare set the connection up, and hands it to the loop.
func (e *engine) attach(ctx context.Context, addr address, name string, prepare func(*client, *socket) error) error {
	s := &socket{
		connection: connection{workload: &e.workload, ledger: e.ledger, latency: &e.latency},
		name:       name,
		id:         len(e.sockets),
	}
	c, err := dial(ctx, addr)
	if err != nil {
		return s.blame(err)
	}
	defer c.abort()
	if err := prepare(c, s); err != nil {
		return s.blame(err)
	}
	if s.fd, err = c.detach(); err != nil {
		return s.blame(err)
	}
	e.sockets = append(e.sockets, s)
	e.open++
	return e.poller.add(s.fd, s.id)
}

// subscribe starts a consumer on a new channel.
func subscribe(ctx context.Context, c *client, w *Workload, queue string) error {
	channel, err := c.openChannel(ctx)
	if err == nil && w.Ack != AckAuto {
		err = c.call(ctx, channel, &codec.BasicQos{PrefetchCount: uint16(w.Prefetch)}, &codec.BasicQosOk{})
	}
	if err != nil {
		return err
	}
	consume := codec.BasicConsume{Queue: []byte(queue), ConsumerTag: []byte("loadgen"), NoAck: w.Ack == AckAuto}
	return c.call(ctx, channel, &consume, &codec.BasicConsumeOk{})
}
