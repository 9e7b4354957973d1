package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"testing"

	native "github.com/leveretmq/leveret/client"
)

// A proxy gives a broker one address across restarts.
type proxy struct {
	net.Listener
	mu     sync.Mutex
	target string
	pairs  [][2]net.Conn // towards the client, and towards the broker
}

// proxied connects a native client through a proxy.
func (b *broker) proxied() (*proxy, *nativeClient) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.t, err)
	r := &proxy{Listener: listener, target: address(b.uri)}
	b.t.Cleanup(func() { _ = r.Close() })
	go r.serve(b.t.Context())
	n, err := dialNative(b.t, "leveret://"+r.Addr().String(), native.Config{})
	must(b.t, err)
	return r, n
}

func (r *proxy) serve(ctx context.Context) {
	for near, err := r.Accept(); err == nil; near, err = r.Accept() {
		r.mu.Lock()
		if far, err := net.Dial("tcp", r.target); err != nil {
			_ = near.Close()
		} else {
			r.pairs = append(r.pairs, [2]net.Conn{near, far})
			context.AfterFunc(ctx, func() { _ = far.Close() })
			go func() { _, _ = io.Copy(far, near) }() // the broker is not told of its end
			go func() { _, _ = io.Copy(near, far); _ = near.Close() }()
		}
		r.mu.Unlock()
	}
}

// across lets no new connection through while the broker is away, since another
// could get its port.
func (r *proxy) across(b *broker, stop func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stop()
	b.start()
	r.target = address(b.uri)
}

func TestNativeClientComesBackAfterAKillAndAStop(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	r, n := b.proxied()
	must(t, n.DeclareExchange(n.ctx, native.Exchange{Name: "passing", Type: native.Topic}))
	private := n.declare(native.Queue{Exclusive: true, AutoDelete: true})
	must(t, n.Bind(n.ctx, native.Binding{Queue: private, Exchange: "passing", Key: "a.#"}))
	deliveries, kept := n.subscribe(private), n.declare(native.Queue{Name: "kept", Durable: true})
	must(t, n.publish("", kept, "first"))

	var confirmations []*native.Confirmation
	underway, published := make(chan struct{}), make(chan error)
	go func() {
		for i := 0; ; i++ {
			confirmation, err := n.PublishAsync(n.ctx, native.Message{Key: kept, ID: strconv.Itoa(i), Persistent: true})
			confirmations = append(confirmations, confirmation)
			if i == 1000 {
				close(underway)
			}
			if err != nil || len(n.events) > 0 {
				published <- err
				return
			}
		}
	}()
	n.awaitEnd(underway)
	r.across(b, b.crash)
	must(t, receive(t, published))
	must(t, n.publish("passing", "a.b", "after the kill"))
	equal(t, "body", string(receive(t, deliveries).Body), "after the kill")

	owed := make(map[string]bool)
	for i, confirmation := range confirmations {
		if err := confirmation.Wait(n.ctx); err == nil {
			owed[strconv.Itoa(i)] = true
		} else {
			failsWith(t, err, native.ErrFateUnknown)
		}
	}
	if err := n.Flush(n.ctx); errors.Is(err, native.ErrFateUnknown) != (len(owed) < len(confirmations)) {
		t.Fatalf("%d of %d are confirmed, and Flush says %v", len(owed), len(confirmations), err)
	}
	must(t, n.publish("", kept, "last"))
	drained := make(chan int, 1)
	s, err := n.Subscribe(n.ctx, kept, native.SubscribeOptions{}, func(_ context.Context, d *native.Delivery) error {
		if delete(owed, d.ID); string(d.Body) == "last" {
			drained <- len(owed)
		}
		return nil
	})
	must(t, err)
	equal(t, "confirmed messages that are lost", receive(t, drained), 0)
	s.Cancel()
	n.awaitEnd(s.Done())
	equal(t, "queue", n.declare(native.Queue{Name: kept, Passive: true}), kept) // behind the acks

	must(t, n.await(native.Reconnected))
	r.across(b, b.stop)
	failsWith(t, n.await(native.Disconnected), native.ErrForced)
	must(t, n.publish("passing", "a", "after the stop"))
	equal(t, "body", string(receive(t, deliveries).Body), "after the stop")
	b.connect().holds(kept)
}

func TestNativeClientWaitsForItsOldConnectionToLetGoOfAnExclusiveQueue(t *testing.T) {
	t.Parallel()
	r, n := startBroker(t).proxied()
	queue := n.declare(native.Queue{Exclusive: true})
	deliveries := n.subscribe(queue)
	r.mu.Lock()
	old := r.pairs[0]
	r.mu.Unlock()
	must(t, old[0].Close())
	failsWith(t, n.await(native.ReconnectFailed), native.ErrLocked)
	must(t, old[1].Close())
	must(t, n.publish("", queue, "a"))
	equal(t, "body", string(receive(t, deliveries).Body), "a")
}
