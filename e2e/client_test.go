package e2e

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// connectionLifetime ends a call that the broker never answers: amqp091-go has
// no timeout for those.
const connectionLifetime = 4 * patience

// A client is an amqp091-go channel in confirm mode. Its own methods fail the
// test on any error; the embedded ones are for expected errors and rare options.
type client struct {
	*amqp.Channel
	t      *testing.T
	conn   *amqp.Connection
	socket net.Conn
}

// connect opens a connection to the shared broker, until the test ends.
func connect(t *testing.T) *client {
	t.Helper()
	return connectTo(t, shared, amqp.Config{})
}

func connectTo(t *testing.T, uri amqp.URI, config amqp.Config) *client {
	t.Helper()
	c, err := dial(t, uri, config)
	must(t, err)
	return c.sibling()
}

// dial returns a client that has no channel yet.
func dial(t *testing.T, uri amqp.URI, config amqp.Config) (*client, error) {
	t.Helper()
	c := &client{t: t, socket: dialSocket(t, uri)}
	config.Dial = func(string, string) (net.Conn, error) { return c.socket, nil }
	watchdog := time.AfterFunc(connectionLifetime, c.drop)
	t.Cleanup(func() { watchdog.Stop() })

	var err error
	if c.conn, err = amqp.DialConfig(uri.String(), config); err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = c.conn.CloseDeadline(time.Now().Add(patience)) })
	return c, nil
}

func address(uri amqp.URI) string {
	return net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
}

func dialSocket(t *testing.T, uri amqp.URI) net.Conn {
	t.Helper()
	dependOnSources()
	socket, err := net.DialTimeout("tcp", address(uri), patience)
	must(t, err)
	t.Cleanup(func() { socket.Close() })
	return socket
}

// sibling opens another channel on the same connection.
func (c *client) sibling() *client {
	c.t.Helper()
	s := c.unconfirmedSibling()
	must(c.t, s.Confirm(false))
	return s
}

func (c *client) unconfirmedSibling() *client {
	c.t.Helper()
	ch, err := c.conn.Channel()
	must(c.t, err)
	return &client{Channel: ch, t: c.t, conn: c.conn, socket: c.socket}
}

// drop closes the socket with no closing handshake.
func (c *client) drop() { c.socket.Close() }

func (c *client) basicRecover(requeue bool) error {
	return c.Recover(requeue) //nolint:staticcheck // deprecated, but clients still send it
}

// roundTrip returns once the broker has handled everything sent on the channel.
func (c *client) roundTrip() {
	c.t.Helper()
	must(c.t, c.ExchangeDeclarePassive("amq.direct", "direct", true, false, false, false, nil))
}

// queue declares a new transient queue.
func (c *client) queue() string {
	c.t.Helper()
	q, err := c.QueueDeclare(unique(), false, false, false, false, nil)
	must(c.t, err)
	return q.Name
}

func (c *client) durableQueue() string {
	c.t.Helper()
	q, err := c.QueueDeclare(unique(), true, false, false, false, nil)
	must(c.t, err)
	return q.Name
}

// queueWith declares a new queue that holds the bodies.
func (c *client) queueWith(bodies ...string) string {
	c.t.Helper()
	q := c.queue()
	c.publish("", q, bodies...)
	return q
}

func (c *client) exchange(kind string) string {
	c.t.Helper()
	name := unique()
	must(c.t, c.ExchangeDeclare(name, kind, false, false, false, false, nil))
	return name
}

func (c *client) durableExchange(kind string) string {
	c.t.Helper()
	name := unique()
	must(c.t, c.ExchangeDeclare(name, kind, true, false, false, false, nil))
	return name
}

// bind returns the queue, so that it can wrap a declaration.
func (c *client) bind(queue, exchange string, keys ...string) string {
	c.t.Helper()
	for _, key := range keys {
		must(c.t, c.QueueBind(queue, key, exchange, false, nil))
	}
	return queue
}

func (c *client) deleteQueue(queue string) int {
	c.t.Helper()
	count, err := c.QueueDelete(queue, false, false, false)
	must(c.t, err)
	return count
}

func (c *client) purge(queue string) int {
	c.t.Helper()
	count, err := c.QueuePurge(queue, false)
	must(c.t, err)
	return count
}

// send publishes the messages, and waits until all are confirmed.
func (c *client) send(exchange, key string, messages ...amqp.Publishing) {
	c.t.Helper()
	var confirms []*amqp.DeferredConfirmation
	for _, m := range messages {
		confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false, m)
		must(c.t, err)
		confirms = append(confirms, confirm)
	}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for i, confirm := range confirms {
		if acked, err := confirm.WaitContext(ctx); !acked {
			c.t.Fatalf("message %d of %d was not confirmed: %v", i+1, len(confirms), err)
		}
	}
}

func (c *client) publish(exchange, key string, bodies ...string) {
	c.t.Helper()
	c.send(exchange, key, messages(amqp.Transient, bodies)...)
}

func (c *client) persist(exchange, key string, bodies ...string) {
	c.t.Helper()
	c.send(exchange, key, messages(amqp.Persistent, bodies)...)
}

func messages(mode uint8, bodies []string) []amqp.Publishing {
	all := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		all[i] = amqp.Publishing{DeliveryMode: mode, Body: []byte(body)}
	}
	return all
}

// numbers returns the bodies "1" to n.
func numbers(n int) []string {
	bodies := make([]string, n)
	for i := range bodies {
		bodies[i] = strconv.Itoa(i + 1)
	}
	return bodies
}

// get takes a message that must be there, and leaves it unacked.
func (c *client) get(queue string) amqp.Delivery {
	c.t.Helper()
	d, ok, err := c.Get(queue, false)
	must(c.t, err)
	if !ok {
		c.t.Fatalf("queue %s is empty", queue)
	}
	return d
}

// holds empties the queue, and checks what was in it, written as by label.
func (c *client) holds(queue string, want ...string) {
	c.t.Helper()
	var got []string
	for {
		d, ok, err := c.Get(queue, true)
		must(c.t, err)
		if !ok {
			break
		}
		got = append(got, label(d))
	}
	equal(c.t, "messages in "+queue, got, want)
}

// label is a delivery's body, with a star after it if it is marked redelivered.
func label(d amqp.Delivery) string {
	if d.Redelivered {
		return string(d.Body) + "*"
	}
	return string(d.Body)
}

// A consumer is a subscription, and what is pushed to it.
type consumer struct {
	t          *testing.T
	tag        string
	deliveries <-chan amqp.Delivery
}

func (c *client) consume(queue string) consumer {
	c.t.Helper()
	return c.subscribe(queue, false)
}

func (c *client) consumeAutoAck(queue string) consumer {
	c.t.Helper()
	return c.subscribe(queue, true)
}

func (c *client) subscribe(queue string, autoAck bool) consumer {
	c.t.Helper()
	tag := unique()
	deliveries, err := c.Consume(queue, tag, autoAck, false, false, false, nil)
	must(c.t, err)
	return consumer{c.t, tag, deliveries}
}

func (s consumer) next() amqp.Delivery {
	s.t.Helper()
	return receive(s.t, s.deliveries)
}

// gets checks the next deliveries, written as by label, and returns the last.
func (s consumer) gets(want ...string) (last amqp.Delivery) {
	s.t.Helper()
	for _, w := range want {
		last = s.next()
		equal(s.t, "delivery", label(last), w)
	}
	return last
}

func (c *client) inspect(queue string) amqp.Queue {
	c.t.Helper()
	q, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	must(c.t, err)
	return q
}

// awaitReady waits until the queue has exactly that many messages ready.
func (c *client) awaitReady(queue string, want int) {
	c.t.Helper()
	eventually(c.t, func() error {
		if got := c.inspect(queue).Messages; got != want {
			return fmt.Errorf("queue %s has %d messages ready, want %d", queue, got, want)
		}
		return nil
	})
}

// lookUpQueue declares passively on a channel of its own, since a refusal closes it.
func (c *client) lookUpQueue(name string) error {
	c.t.Helper()
	probe := c.unconfirmedSibling()
	if _, err := probe.QueueDeclarePassive(name, false, false, false, false, nil); err != nil {
		return err
	}
	return probe.Close()
}

func (c *client) lookUpExchange(name string) error {
	c.t.Helper()
	probe := c.unconfirmedSibling()
	if err := probe.ExchangeDeclarePassive(name, "direct", false, false, false, false, nil); err != nil {
		return err
	}
	return probe.Close()
}

// awaitGone waits until lookUp no longer finds the name.
func awaitGone(t *testing.T, lookUp func(string) error, name string) {
	t.Helper()
	eventually(t, func() error {
		var reply *amqp.Error
		if err := lookUp(name); errors.As(err, &reply) && reply.Code == amqp.NotFound {
			return nil
		}
		return fmt.Errorf("%s still exists", name)
	})
}
