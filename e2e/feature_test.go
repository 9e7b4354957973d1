package e2e

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// distantMillis is a TTL or a delay that does not end within a test.
const distantMillis = 3_600_000

var (
	classicType = amqp.Table{"x-queue-type": "classic"}
	quorumType  = amqp.Table{"x-queue-type": "quorum"}
)

// forEachQueueType runs the test with the arguments of a classic and of a quorum queue.
func forEachQueueType(t *testing.T, test func(t *testing.T, c *client, kind amqp.Table)) {
	for name, kind := range map[string]amqp.Table{"classic": classicType, "quorum": quorumType} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, connect(t), kind)
		})
	}
}

func merged(tables ...amqp.Table) amqp.Table {
	all := amqp.Table{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

func deadLettersTo(queue string) amqp.Table {
	return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

// declare makes a new durable queue with all the arguments.
func (c *client) declare(args ...amqp.Table) string {
	c.t.Helper()
	return c.declareAs(unique(), args...)
}

func (c *client) declareAs(name string, args ...amqp.Table) string {
	c.t.Helper()
	must(c.t, c.tryDeclare(name, args...))
	return name
}

func (c *client) tryDeclare(name string, args ...amqp.Table) error {
	_, err := c.QueueDeclare(name, true, false, false, false, merged(args...))
	return err
}

// exchangeWith makes a new durable exchange.
func (c *client) exchangeWith(kind string, args amqp.Table) string {
	c.t.Helper()
	name := unique()
	must(c.t, c.ExchangeDeclare(name, kind, true, false, false, false, args))
	return name
}

func (c *client) bindWith(queue, exchange string, args amqp.Table) string {
	c.t.Helper()
	must(c.t, c.QueueBind(queue, "", exchange, false, args))
	return queue
}

// link binds the destination exchange to the source.
func (c *client) link(source, destination, key string) {
	c.t.Helper()
	must(c.t, c.ExchangeBind(destination, key, source, false, nil))
}

func (c *client) consumeWith(queue string, args amqp.Table) consumer {
	c.t.Helper()
	tag := unique()
	deliveries, err := c.Consume(queue, tag, false, false, false, false, args)
	must(c.t, err)
	return consumer{c.t, tag, deliveries}
}

// confirmed publishes a message, and reports whether the broker acked or nacked it.
func (c *client) confirmed(exchange, key string, mandatory bool, m amqp.Publishing) bool {
	c.t.Helper()
	confirm, err := c.PublishWithDeferredConfirm(exchange, key, mandatory, false, m)
	must(c.t, err)
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	acked, err := confirm.WaitContext(ctx)
	must(c.t, err)
	if c.IsClosed() {
		c.t.Fatal("the channel closed before the confirm")
	}
	return acked
}

// offer publishes persistent messages one at a time, and returns the bodies that were acked.
func (c *client) offer(queue string, bodies ...string) (accepted []string) {
	c.t.Helper()
	for _, m := range messages(amqp.Persistent, bodies) {
		if c.confirmed("", queue, false, m) {
			accepted = append(accepted, string(m.Body))
		}
	}
	return accepted
}

// returns publishes a mandatory message, and reports whether it came back.
func (c *client) returns(exchange, key string, m amqp.Publishing) bool {
	c.t.Helper()
	s := c.sibling()
	returned := s.NotifyReturn(make(chan amqp.Return, 1))
	equal(c.t, "confirm", s.confirmed(exchange, key, true, m), true)
	return len(returned) > 0
}

// closes returns the error with which the broker closes the channel after the action.
func (c *client) closes(action func() error) error {
	c.t.Helper()
	closed := c.NotifyClose(make(chan *amqp.Error, 1))
	must(c.t, action())
	return receive(c.t, closed)
}

// failsPrecondition checks for reply code 406 and its exact text.
func failsPrecondition(t *testing.T, err error, format string, args ...any) {
	t.Helper()
	equal(t, "text", refused(t, err, amqp.PreconditionFailed), "PRECONDITION_FAILED - "+fmt.Sprintf(format, args...))
}

func queueInVhost(name string) string    { return inVhost("queue", []byte(name)) }
func exchangeInVhost(name string) string { return inVhost("exchange", []byte(name)) }

func withHeaders(body string, headers amqp.Table) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body), Headers: headers}
}

func withExpiration(body string, millis int) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body), Expiration: strconv.Itoa(millis)}
}

// ranked returns messages whose priority is the number after the body's first letter.
func ranked(bodies ...string) []amqp.Publishing {
	all := messages(amqp.Persistent, bodies)
	for i, body := range bodies {
		priority, _ := strconv.ParseUint(body[1:], 10, 8) // no number means priority 0
		all[i].Priority = uint8(priority)
	}
	return all
}
