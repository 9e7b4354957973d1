package client_test

import (
	"context"
	"errors"
	"math"
	"net"
	"os/exec"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/leveretmq/leveret/client"
)

// patience bounds a test. Only a failing one uses it up.
const patience = 60 * time.Second

// A rig is a broker, and a client with a channel and the queue "q".
type rig struct {
	*testing.T
	ctx     context.Context
	address string
	conn    *client.Conn
	ch      *client.Channel
}

func newRig(t *testing.T, cfg client.Config) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	address, stop := startBroker(ctx)
	t.Cleanup(stop)
	r := &rig{T: t, ctx: ctx, address: address}
	t.Cleanup(func() { // after each Conn's Close
		stacks := make([]byte, 1<<20)
		if stacks = stacks[:runtime.Stack(stacks, true)]; strings.Contains(string(stacks), "leveret/client.(") {
			t.Errorf("a goroutine of the client's is left:\n%s", stacks)
		}
	})
	r.conn, r.ch = r.connect(cfg)
	r.declare(client.Queue{Name: "q"})
	return r
}

func (r *rig) connect(cfg client.Config) (*client.Conn, *client.Channel) {
	conn, err := client.Dial(r.ctx, r.address, cfg)
	r.is(err, nil)
	r.Cleanup(func() { _ = conn.Close() })
	ch, err := conn.Channel(r.ctx)
	r.is(err, nil)
	return conn, ch
}

func (r *rig) is(got, want error) {
	r.Helper()
	if !errors.Is(got, want) {
		r.Fatalf("got the error %v, want %v", got, want)
	}
}

func (r *rig) declare(q client.Queue) client.QueueStatus {
	r.Helper()
	status, err := r.ch.DeclareQueue(r.ctx, q)
	r.is(err, nil)
	return status
}

func (r *rig) publish(bodies ...string) {
	r.Helper()
	for _, body := range bodies {
		r.is(r.ch.Publish(r.ctx, client.Message{Key: "q", Body: []byte(body)}), nil)
	}
}

func (r *rig) handle(queue string, options client.SubscribeOptions, handler client.Handler) *client.Subscription {
	r.Helper()
	s, err := r.ch.Subscribe(r.ctx, queue, options, handler)
	r.is(err, nil)
	return s
}

// subscribe leaves the acks to the test.
func (r *rig) subscribe(queue string) (*client.Subscription, <-chan *client.Delivery) {
	r.Helper()
	deliveries := make(chan *client.Delivery, 100)
	return r.handle(queue, client.SubscribeOptions{ManualAck: true}, func(_ context.Context, d *client.Delivery) error {
		deliveries <- d
		return nil
	}), deliveries
}

func next[T any](r *rig, from <-chan T) (v T) {
	r.Helper()
	select {
	case v = <-from:
	case <-r.ctx.Done():
		r.Fatal("nothing came")
	}
	return v
}

func (r *rig) gets(from <-chan *client.Delivery, body string, redelivered bool) *client.Delivery {
	r.Helper()
	d := next(r, from)
	if string(d.Body) != body || d.Redelivered != redelivered {
		r.Fatalf("got %q, redelivered %t; want %q, %t", d.Body, d.Redelivered, body, redelivered)
	}
	return d
}

func TestImportsNothingButTheCodec(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", ".").Output()
	const module = "github.com/leveretmq/leveret/"
	if got := strings.Fields(string(out)); !reflect.DeepEqual(got, []string{module + "codec", module + "codec/native", module + "client"}) {
		t.Fatalf("got %v and %v", got, err)
	}
}

func TestMessageComesBackWhole(t *testing.T) {
	r := newRig(t, client.Config{})
	when := time.Unix(1e9, 0)
	sent := client.Message{
		Key: "q", ID: "id", Body: make([]byte, 3<<20), Persistent: true, Priority: 3, ContentType: "a", ContentEncoding: "b",
		CorrelationID: "c", ReplyTo: "d", Expiration: "600000", Timestamp: when, Type: "e", UserID: "guest", AppID: "f",
		Headers: client.Table{
			"nil": nil, "bool": true, "int": int64(-1), "float": 1.5, "text": "x", "bytes": []byte{1}, "time": when,
			"decimal": client.Decimal{Scale: 1, Unscaled: 2}, "nested": client.Table{"list": []any{"y", client.Table{}}},
		},
	}
	r.is(r.ch.Publish(r.ctx, sent), nil)
	_, deliveries := r.subscribe("q")
	if got := next(r, deliveries).Message; !reflect.DeepEqual(got, sent) {
		got.Body = nil
		t.Fatalf("got %+v", got)
	}
}

func TestErrorsAreTypedAndLeaveTheChannelUsable(t *testing.T) {
	r := newRig(t, client.Config{})
	r.declare(client.Queue{Name: "full", Arguments: client.Table{"x-max-length": 0, "x-overflow": "reject-publish"}})
	cycle := client.Table{}
	cycle["a"], cycle["b"] = cycle, cycle
	for _, c := range []struct {
		message client.Message
		want    error
	}{
		{client.Message{Key: "nowhere"}, client.ErrUnroutable},
		{client.Message{Key: "nowhere", MayBeUnrouted: true}, nil},
		{client.Message{Key: "full"}, client.ErrQueueFull},
		{client.Message{Exchange: "missing"}, client.ErrNotFound},
		{client.Message{Exchange: "amq.topic", Key: "a b"}, client.ErrPrecondition},
		{client.Message{Key: strings.Repeat("q", 256)}, client.ErrInvalid},
		{client.Message{Headers: cycle}, client.ErrInvalid},
		{client.Message{Headers: client.Table{"ttl": time.Second}}, client.ErrInvalid},
		{client.Message{Key: "q"}, nil},
	} {
		r.is(r.ch.Publish(r.ctx, c.message), c.want)
	}
	r.is(r.ch.Flush(r.ctx), nil)
	_, err := r.ch.DeleteQueue(r.ctx, "q", client.IfEmpty)
	if e, ok := errors.AsType[*client.Error](err); !ok || e.Code != 406 || !strings.Contains(e.Text, "not empty") {
		t.Fatalf("got %v", err)
	}
	_, err = r.ch.DeclareQueue(r.ctx, client.Queue{Arguments: client.Table{"large": make([]byte, 1<<20)}})
	r.is(err, client.ErrInvalid)
	_, err = r.ch.Subscribe(r.ctx, "missing", client.SubscribeOptions{}, func(context.Context, *client.Delivery) error { return nil })
	r.is(err, client.ErrNotFound)
	r.is(r.ch.Close(r.ctx), nil)
	r.is(r.ch.Publish(r.ctx, client.Message{}), client.ErrClosed)

	for address, want := range map[string]error{
		strings.Replace(r.address, ":guest@", ":wrong@", 1): client.ErrAccessRefused,
		r.address + "/missing":                              client.ErrNotAllowed,
		"http://127.0.0.1":                                  client.ErrInvalid,
		"leveret://guest:wrong%@127.0.0.1":                  client.ErrInvalid,
	} {
		_, err := client.Dial(r.ctx, address, client.Config{})
		if r.is(err, want); strings.Contains(err.Error(), "wrong") {
			t.Fatalf("%v shows the password", err)
		}
	}
}

func TestEachPipelinedPublishGetsItsOwnAnswerAsIDsWrap(t *testing.T) {
	r := newRig(t, client.Config{})
	r.declare(client.Queue{Name: "kept", Durable: true})
	r.ch.SetNextID(math.MaxUint32 - 500)
	messages := []client.Message{{Key: "kept", Persistent: true}, {Key: "q"}, {Exchange: "missing"}, {Key: "nowhere"}}
	var confirmations []*client.Confirmation
	for i := range 1000 {
		confirmation, err := r.ch.PublishAsync(r.ctx, messages[i%4])
		r.is(err, nil)
		confirmations = append(confirmations, confirmation)
	}
	if err := r.ch.Flush(r.ctx); err == nil || !strings.Contains(err.Error(), "failed: 500") {
		t.Fatalf("got %v", err)
	}
	for i, confirmation := range confirmations {
		r.is(confirmation.Wait(r.ctx), []error{nil, nil, client.ErrNotFound, client.ErrUnroutable}[i%4])
	}
	r.is(r.ch.Flush(r.ctx), nil)
}

func TestHandlerCanPublishAndWaitUnderABacklog(t *testing.T) {
	const count = 1000
	r := newRig(t, client.Config{})
	r.declare(client.Queue{Name: "out"})
	for range count {
		_, err := r.ch.PublishAsync(r.ctx, client.Message{Key: "q", Body: make([]byte, 8<<10)})
		r.is(err, nil)
	}
	results := make(chan error, count)
	r.handle("q", client.SubscribeOptions{}, func(ctx context.Context, _ *client.Delivery) error {
		results <- r.ch.Publish(ctx, client.Message{Key: "out"})
		return nil
	})
	for range count {
		r.is(next(r, results), nil)
	}
	r.is(r.conn.Close(), nil)
	_, r.ch = r.connect(client.Config{})
	if in, out := r.declare(client.Queue{Name: "q"}), r.declare(client.Queue{Name: "out"}); in.Messages != 0 || out.Messages != count {
		t.Fatalf("got %+v and %+v", in, out)
	}
}

func TestHandlersErrorRequeuesAndCancelGivesBackTheRest(t *testing.T) {
	r := newRig(t, client.Config{})
	r.publish("failed", "rejected", "acked", "unseen")
	self := make(chan *client.Subscription, 1)
	s := r.handle("q", client.SubscribeOptions{}, func(ctx context.Context, d *client.Delivery) error {
		switch string(d.Body) {
		case "rejected":
			return d.Reject(false)
		case "acked":
			(<-self).Cancel()
			return ctx.Err()
		}
		return errors.New("not now")
	})
	self <- s
	next(r, s.Done())
	r.is(s.Err(), client.ErrClosed)
	s, deliveries := r.subscribe("q")
	d := r.gets(deliveries, "failed", true)
	r.gets(deliveries, "unseen", true)
	r.is(d.Ack(), nil)
	r.is(d.Ack(), client.ErrSettled)
	_, err := r.ch.DeleteQueue(r.ctx, "q", client.Always)
	r.is(err, nil)
	next(r, s.Done())
	r.is(s.Err(), client.ErrNotFound)
}

func TestOldDeliveryIsNeverAckedOnANewConnection(t *testing.T) {
	r := newRig(t, client.Config{})
	_, deliveries := r.subscribe("q")
	r.publish("a")
	old := r.gets(deliveries, "a", false)
	r.conn.Cut()
	again := r.gets(deliveries, "a", true)
	r.is(old.Ack(), client.ErrStale)
	r.is(again.Reject(true), nil)
	r.gets(deliveries, "a", true)
}

func TestWhatWasDeletedIsNotDeclaredAgain(t *testing.T) {
	r := newRig(t, client.Config{})
	r.is(r.ch.DeclareExchange(r.ctx, client.Exchange{Name: "x", Type: client.Fanout, AutoDelete: true}), nil)
	temporary := r.declare(client.Queue{AutoDelete: true}).Name
	unbound := client.Binding{Queue: r.declare(client.Queue{}).Name, Exchange: "amq.fanout"}
	r.is(r.ch.Bind(r.ctx, client.Binding{Queue: temporary, Exchange: "x"}), nil)
	r.is(errors.Join(r.ch.Bind(r.ctx, unbound), r.ch.Unbind(r.ctx, unbound)), nil)
	s, _ := r.subscribe(temporary)
	s.Cancel()
	_, err := r.ch.DeleteQueue(r.ctx, "q", client.Always)
	r.is(err, nil)
	r.conn.Cut()
	for m, want := range map[[2]string]error{
		{"", temporary}: client.ErrUnroutable, {"", "q"}: client.ErrUnroutable, {"amq.fanout"}: client.ErrUnroutable, {"x"}: client.ErrNotFound,
	} {
		r.is(r.ch.Publish(r.ctx, client.Message{Exchange: m[0], Key: m[1]}), want)
	}
}

func TestWithoutReconnectALossEndsEverything(t *testing.T) {
	r := newRig(t, client.Config{NoReconnect: true})
	s, _ := r.subscribe("q")
	r.conn.Cut()
	next(r, r.conn.Done())
	next(r, s.Done())
	for _, err := range []error{r.conn.Err(), s.Err(), r.ch.Publish(r.ctx, client.Message{}), r.ch.Bind(r.ctx, client.Binding{})} {
		r.is(err, client.ErrConnectionLost)
	}
}

func TestNoConfirmedMessageIsMissedWhileConnectionsAreCut(t *testing.T) {
	const publishers, each = 4, 500
	r := newRig(t, client.Config{MaxBackoff: time.Millisecond})
	ids := make(chan string)
	r.handle("q", client.SubscribeOptions{Prefetch: 50}, func(ctx context.Context, d *client.Delivery) error {
		select {
		case ids <- d.ID:
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	var publishing sync.WaitGroup
	for p := range publishers {
		publishing.Go(func() {
			for i := 0; i < each; {
				if err := r.ch.Publish(r.ctx, client.Message{Key: "q", ID: strconv.Itoa(p*each + i)}); err == nil {
					i++
				} else if !errors.Is(err, client.ErrFateUnknown) {
					t.Error(err)
					return
				}
			}
		})
	}
	for seen := make(map[string]bool); len(seen) < publishers*each; {
		if id := next(r, ids); !seen[id] {
			if seen[id] = true; len(seen)%100 == 50 {
				r.conn.Cut()
			}
		}
	}
	publishing.Wait()
}

func TestSilentServerIsGivenUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	defer listener.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	if _, err := client.Dial(ctx, "leveret://"+listener.Addr().String(), client.Config{Heartbeat: time.Second}); !errors.Is(err, client.ErrConnectionLost) {
		t.Fatalf("got %v", err)
	}
}
