package client_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/leveretmq/leveret/client"
)

// forever is a timeout that outlasts the test's patience.
const forever = time.Hour

func TestHandlerCanCloseItsChannelOrItsConn(t *testing.T) {
	for name, end := range map[string]func(context.Context, *client.Conn, *client.Channel) error{
		"channel": func(ctx context.Context, _ *client.Conn, ch *client.Channel) error { return ch.Close(ctx) },
		"conn":    func(_ context.Context, conn *client.Conn, _ *client.Channel) error { return conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, client.Config{})
			r.publish("acked", "left")
			conn, ch := r.connect(client.Config{})
			conn.SetHandlersTimeout(forever)
			closed := make(chan error, 1)
			s, err := ch.Subscribe(r.ctx, "q", client.SubscribeOptions{}, func(ctx context.Context, d *client.Delivery) error {
				closed <- errors.Join(d.Ack(), end(ctx, conn, ch))
				<-ctx.Done()
				return nil
			})
			r.is(err, nil)
			r.is(next(r, closed), nil)
			next(r, s.Done())
			_, deliveries := r.subscribe("q")
			r.gets(deliveries, "left", true)
		})
	}
}

func TestCloseWaitsForAHandlerSoThatItsAckCounts(t *testing.T) {
	r := newRig(t, client.Config{})
	r.conn.SetHandlersTimeout(forever)
	r.publish("slow", "left")
	started := make(chan struct{})
	r.handle("q", client.SubscribeOptions{}, func(ctx context.Context, _ *client.Delivery) error {
		close(started)
		<-ctx.Done()
		return nil
	})
	next(r, started)
	r.is(r.conn.Close(), nil)
	r.conn, r.ch = r.connect(client.Config{})
	_, deliveries := r.subscribe("q")
	r.gets(deliveries, "left", true)
}

func TestCloseGivesUpOnAHandlerThatIsStuck(t *testing.T) {
	r := newRig(t, client.Config{})
	r.conn.SetHandlersTimeout(time.Millisecond)
	r.publish("stuck")
	handOver, closed := make(chan struct{}), make(chan error)
	s := r.handle("q", client.SubscribeOptions{}, func(context.Context, *client.Delivery) error {
		handOver <- struct{}{}
		handOver <- struct{}{}
		return nil
	})
	next(r, handOver)
	go func() { closed <- r.conn.Close() }()
	r.is(next(r, closed), nil)
	next(r, handOver)
	next(r, s.Done())
	r.conn, r.ch = r.connect(client.Config{})
	_, deliveries := r.subscribe("q")
	r.gets(deliveries, "stuck", true)
}

func TestOnEventCanClose(t *testing.T) {
	conns, closed := make(chan *client.Conn, 1), make(chan error, 1)
	r := newRig(t, client.Config{OnEvent: func(e client.Event) {
		if e.Kind == client.Disconnected {
			closed <- (<-conns).Close()
		}
	}})
	conns <- r.conn
	r.conn.Cut()
	r.is(next(r, closed), nil)
	r.is(r.conn.Err(), client.ErrClosed)
}
