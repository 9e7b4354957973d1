package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	native "github.com/leveretmq/leveret/client"
)

// A nativeClient is a connection of the Go client, with one channel.
type nativeClient struct {
	*native.Channel
	t      *testing.T
	ctx    context.Context
	conn   *native.Conn
	events chan native.Event
}

func dialNative(t *testing.T, address string, config native.Config) (*nativeClient, error) {
	t.Helper()
	leveretOnly(t)
	ctx, cancel := context.WithTimeout(t.Context(), 4*patience)
	t.Cleanup(cancel)
	n := &nativeClient{t: t, ctx: ctx, events: make(chan native.Event, 10_000)}
	config.OnEvent, config.MaxBackoff = func(e native.Event) { n.events <- e }, 50*time.Millisecond
	var err error
	if n.conn, err = native.Dial(ctx, address, config); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = n.conn.Close() })
	n.Channel, err = n.conn.Channel(ctx)
	return n, err
}

func connectNative(t *testing.T, uri amqp.URI) *nativeClient {
	t.Helper()
	n, err := dialNative(t, uri.String(), native.Config{})
	must(t, err)
	return n
}

func failsWith(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func (n *nativeClient) declare(q native.Queue) string {
	n.t.Helper()
	status, err := n.DeclareQueue(n.ctx, q)
	must(n.t, err)
	return status.Name
}

func (n *nativeClient) exchange(kind string, arguments native.Table) string {
	n.t.Helper()
	name := unique()
	must(n.t, n.DeclareExchange(n.ctx, native.Exchange{Name: name, Type: kind, Durable: true, Arguments: arguments}))
	return name
}

func (n *nativeClient) publish(exchange, key, body string) error {
	return n.Publish(n.ctx, native.Message{Exchange: exchange, Key: key, Body: []byte(body), Persistent: true})
}

// subscribe leaves the acks to the test.
func (n *nativeClient) subscribe(queue string) <-chan *native.Delivery {
	n.t.Helper()
	deliveries := make(chan *native.Delivery, 100)
	_, err := n.Subscribe(n.ctx, queue, native.SubscribeOptions{ManualAck: true}, func(_ context.Context, d *native.Delivery) error {
		deliveries <- d
		return nil
	})
	must(n.t, err)
	return deliveries
}

func (n *nativeClient) await(kind native.EventKind) error {
	n.t.Helper()
	for {
		if e := receive(n.t, n.events); e.Kind == kind {
			return e.Err
		}
	}
}

func (n *nativeClient) awaitEnd(done <-chan struct{}) {
	n.t.Helper()
	select {
	case <-done:
	case <-n.ctx.Done():
		n.t.Fatal("it has not ended")
	}
}

func TestMessagesCrossBetweenProtocolsThroughEachExchangeTypeAndARestart(t *testing.T) {
	t.Parallel()
	b, when := startBroker(t), time.Unix(1e9, 0)
	n, c := connectNative(t, b.uri), b.connect()
	type crossing struct {
		queue   string
		native  native.Message
		classic amqp.Publishing
	}
	var crossings []crossing
	for i, kind := range []string{native.Direct, native.Fanout, native.Topic, "headers", "x-consistent-hash", ""} {
		queue, exchange, key := n.declare(native.Queue{Name: unique(), Durable: true}), "", "1"
		if kind != "" {
			exchange = n.exchange(kind, nil)
		}
		if kind == "" || kind == native.Direct {
			key = queue
		} else {
			must(t, n.Bind(n.ctx, native.Binding{Queue: queue, Exchange: exchange, Key: key, Arguments: native.Table{"n": 1}}))
		}
		body := payload(uint64(i), 16+i*i*50*kib)
		x := crossing{queue, native.Message{
			Exchange: exchange, Key: key, ID: "id", Body: body, Persistent: true, Priority: 3, ContentType: "a", ContentEncoding: "b",
			CorrelationID: "c", ReplyTo: "d", Expiration: "600000", Timestamp: when, Type: "e", UserID: "guest", AppID: "f",
			Headers: native.Table{"n": int64(1), "more": native.Table{"list": []any{"x", true, 1.5}}},
		}, amqp.Publishing{
			MessageId: "id", Body: body, DeliveryMode: amqp.Persistent, Priority: 3, ContentType: "a", ContentEncoding: "b",
			CorrelationId: "c", ReplyTo: "d", Expiration: "600000", Timestamp: when, Type: "e", UserId: "guest", AppId: "f",
			Headers: amqp.Table{"n": int64(1), "more": amqp.Table{"list": []any{"x", true, 1.5}}},
		}}
		for range 2 {
			must(t, n.Publish(n.ctx, x.native))
			c.send(exchange, key, x.classic)
		}
		crossings = append(crossings, x)
	}
	check := func() {
		for _, x := range crossings {
			d := c.get(x.queue)
			equal(t, "from a native publisher", amqp.Publishing{
				MessageId: d.MessageId, Body: d.Body, DeliveryMode: d.DeliveryMode, Priority: d.Priority, ContentType: d.ContentType,
				ContentEncoding: d.ContentEncoding, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
				Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers,
			}, x.classic)
			equal(t, "address", d.Exchange+" "+d.RoutingKey, x.native.Exchange+" "+x.native.Key)
			must(t, d.Ack(false))
			delivery := receive(t, n.subscribe(x.queue))
			equal(t, "from an AMQP publisher", delivery.Message, x.native)
			must(t, delivery.Ack())
		}
		c.roundTrip()
		must(t, n.conn.Close())
	}
	check()
	b.stop()
	b.start()
	n, c = connectNative(t, b.uri), b.connect()
	for _, x := range crossings { // the exchanges and bindings are back too
		must(t, n.Publish(n.ctx, x.native))
		equal(t, "messages", c.inspect(x.queue).Messages, 3)
	}
	check()
}

func TestEveryMessageHasAnIDThatLasts(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	n, c := connectNative(t, b.uri), b.connect()
	queue := n.declare(native.Queue{Name: unique(), Durable: true, Arguments: native.Table{"x-max-priority": 1}})
	must(t, n.publish("", queue, "native"))
	c.persist("", queue, "first", "second")
	c.send("", queue, amqp.Publishing{Body: []byte("urgent"), Priority: 1, DeliveryMode: amqp.Persistent})
	bodies := func(count int) map[string]string {
		byID, deliveries := make(map[string]string), n.subscribe(queue)
		for range count {
			d := receive(t, deliveries)
			equal(t, "length of an id", len(d.ID), 36)
			byID[d.ID] = string(d.Body)
		}
		equal(t, "distinct ids", len(byID), count)
		must(t, n.conn.Close())
		return byID
	}
	before := bodies(4)
	b.crash()
	b.start()
	n, c = connectNative(t, b.uri), b.connect()
	c.persist("", queue, "later")
	after := bodies(5)
	for id, body := range before {
		equal(t, "message "+id, after[id], body)
	}
	for range 5 {
		if d := c.get(queue); string(d.Body) == "native" {
			equal(t, "the message with that id", before[d.MessageId], "native")
		} else {
			equal(t, "message-id", d.MessageId, "")
		}
	}
}

func TestNativeTopicKeysMatchAsTheTableSays(t *testing.T) {
	t.Parallel()
	n := connectNative(t, shared)
	exchange, queue := n.exchange(native.Topic, nil), n.declare(native.Queue{Exclusive: true})
	for _, row := range []string{
		"aaa aaa yes", "aaa.bbb aaa.bbb yes", "aaa.bbb aaa.bbb.ccc no", "aaa.bbb aaa.ccc no", "aaa.bbb.ccc aaa.bbb.ccc yes",
		"aaa.* aaa.bbb yes", "aaa.*.bbb aaa.bbb.ccc no", "*.aaa.bbb aaa.bbb no", "aaa.# aaa yes", "# aaa.bbb.ccc yes",
		"aaa.# aaa.bbb yes", "aaa.# aaa.bbb.ccc yes", "aaa.#.ccc aaa.ccc yes", "aaa.#.ccc aaa.bbb.ccc yes",
		"aaa.#.ccc aaa.aaa.bbb.ccc yes", "#.ccc ccc yes", "#.ccc aaa.bbb.ccc yes", "#.ccc ccc.bbb.ccc yes", "*.* a.b yes", "  yes",
	} {
		words := strings.Split(row, " ")
		binding := native.Binding{Queue: queue, Exchange: exchange, Key: words[0]}
		must(t, n.Bind(n.ctx, binding))
		if err := n.publish(exchange, words[1], ""); !errors.Is(err, map[string]error{"no": native.ErrUnroutable}[words[2]]) {
			t.Errorf("%s: got %v", row, err)
		}
		must(t, n.Unbind(n.ctx, binding))
	}
	for _, key := range []string{"#.#", "#.*", "*.#", "a*", "a..b", "a-b"} {
		failsWith(t, n.Bind(n.ctx, native.Binding{Queue: queue, Exchange: exchange, Key: key}), native.ErrPrecondition)
		failsWith(t, n.publish(exchange, key, ""), native.ErrPrecondition)
	}
}

func TestByNameExchangeWorksWithTheOtherFeatures(t *testing.T) {
	t.Parallel()
	n, c := connectNative(t, shared), connect(t)
	named, copied, bound, stray, fallback := c.queue(), c.queue(), c.queue(), c.queue(), c.exchange("fanout")
	c.bind(stray, fallback, "")
	exchange := n.exchange(native.Direct, native.Table{"alternate-exchange": fallback})
	must(t, c.ExchangeDeclare(exchange, "x-by-name", true, false, false, false, amqp.Table{"alternate-exchange": fallback}))
	must(t, n.Bind(n.ctx, native.Binding{Queue: bound, Exchange: exchange, Key: named}))
	must(t, n.Bind(n.ctx, native.Binding{Queue: named, Exchange: exchange, Key: named}))
	c.send(exchange, named, amqp.Publishing{Body: []byte("a"), Headers: amqp.Table{"CC": []any{copied}}})
	must(t, n.publish(exchange, "no such queue", "b"))
	c.holds(named, "a")
	c.holds(copied, "a")
	c.holds(bound, "a")
	c.holds(stray, "b")

	grave := n.declare(native.Queue{Exclusive: true})
	source := n.declare(native.Queue{Exclusive: true, Arguments: native.Table{"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": grave}})
	must(t, n.publish(exchange, source, "c"))
	d := receive(t, n.subscribe(source))
	must(t, d.Reject(false))
	equal(t, "id of the dead letter", receive(t, n.subscribe(grave)).ID, d.ID)
}

func TestNativeClientIsHeldToItsPermissionsAndEvicted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	m := manage(t)
	u := m.tenant("").permit("^mine", "^mine", "^mine")
	n := connectNative(t, u.login(tenantPassword))
	queue, direct := n.declare(native.Queue{Name: "mine"}), native.Exchange{Name: "mine", Type: native.Direct}
	_, err := n.DeclareQueue(n.ctx, native.Queue{Name: "theirs"})
	failsWith(t, err, native.ErrAccessRefused)
	failsWith(t, n.publish("", queue, ""), native.ErrAccessRefused)
	failsWith(t, n.DeclareExchange(n.ctx, direct), native.ErrAccessRefused) // it would reach every queue
	u.permitAll()
	must(t, n.DeclareExchange(n.ctx, direct))
	u.permit("^mine", "^mine", "^mine")
	must(t, n.DeclareExchange(n.ctx, direct))
	must(t, n.publish("mine", queue, ""))

	m.remove("users/" + u.name)
	failsWith(t, n.await(native.Disconnected), native.ErrForced)
	n.awaitEnd(n.conn.Done())
	failsWith(t, n.conn.Err(), native.ErrAccessRefused)
}

func TestNativeClientUsesTLSAndItsCertificate(t *testing.T) {
	t.Parallel()
	b := startTLSBroker(t, "--tls-login-from", "common-name")
	address := "leverets://" + b.logged("ready")[0]["amqps"].(string)
	for _, config := range []*tls.Config{b.authority.Client(), b.authority.Client(b.authority.Issue("guest"))} {
		n, err := dialNative(t, address, native.Config{TLS: config})
		must(t, err)
		queue, body := n.declare(native.Queue{}), string(payload(1, mib))
		must(t, n.publish("", queue, body))
		equal(t, "body is whole", string(receive(t, n.subscribe(queue)).Body) == body, true)
	}
	_, err := dialNative(t, address, native.Config{TLS: b.authority.Client(b.authority.Issue("nobody"))})
	failsWith(t, err, native.ErrAccessRefused)
}

func TestNativeClientIsHeldToLimitsOnConnectionsAndChannels(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	u := manage(t).tenant("").permitAll()
	u.put("user-limits/"+u.name+"/max-channels", `{"value":2}`)
	u.put("vhost-limits/"+u.vhost+"/max-connections", `{"value":1}`)
	n := connectNative(t, u.login(tenantPassword))
	_, err := n.conn.Channel(n.ctx)
	failsWith(t, err, native.ErrNotAllowed)
	must(t, n.Close(n.ctx))
	_, err = n.conn.Channel(n.ctx)
	must(t, err)
	_, err = dialNative(t, u.login(tenantPassword).String(), native.Config{})
	failsWith(t, err, native.ErrNotAllowed)
	contains(t, "error", err.Error(), "connection limit")
}

func TestNativePublisherIsToldThatItIsBlocked(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--disk-floor", "1PiB")
	n, err := dialNative(t, b.uri.String(), native.Config{NoReconnect: true})
	must(t, err)
	confirmation, err := n.PublishAsync(n.ctx, native.Message{Key: n.declare(native.Queue{})})
	must(t, err)
	contains(t, "reason", n.await(native.Blocked).Error(), "low on disk")
	b.stop()
	failsWith(t, confirmation.Wait(n.ctx), native.ErrFateUnknown)
}

func TestNativeConnectionIsListedAndCanBeClosedByAnOperator(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	u := manage(t).tenant("").permitAll()
	n, err := dialNative(t, u.login(tenantPassword).String(), native.Config{Name: "billing"})
	must(t, err)
	queue := n.declare(native.Queue{Exclusive: true})
	deliveries := n.subscribe(queue)
	for path, part := range map[string]string{"connections": `"billing"`, "channels": u.name, "consumers": queue} {
		_, answer := u.call("GET", path, "")
		contains(t, path, answer, part)
	}
	u.remove("connections/username/" + u.name)
	failsWith(t, n.await(native.Disconnected), native.ErrForced)
	must(t, n.publish("", queue, "a"))
	equal(t, "body", string(receive(t, deliveries).Body), "a")
}
