package e2e

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// These tests cover where Leveret differs from RabbitMQ.

func TestBrokerNamesItselfAndTheRabbitMQLevelItMatches(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	properties := connect(t).conn.Properties
	equal[any](t, "product", properties["product"], "Leveret")
	equal[any](t, "version", properties["version"], "4.2.0")
	if release, _ := properties["leveret_version"].(string); release == "" {
		t.Fatalf("no leveret_version in %v", properties)
	}
}

func TestStreamsAreRefusedByName(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	q := unique()
	err := connect(t).tryDeclare(q, amqp.Table{"x-queue-type": "stream"})
	contains(t, "error", fmt.Sprint(err), "stream")
	refused(t, connect(t).lookUpQueue(q), amqp.NotFound)
}

func TestDeathCountsGrowWhenAClientRepublishesThem(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	work, wait := c.retryLoop(classicType)
	sub := c.consume(work)
	var headers amqp.Table
	for round := range int64(3) {
		c.send("", wait, withHeaders("a", headers))
		d := sub.gets("a")
		equal(t, "x-death", deaths(t, d), []amqp.Table{death(wait, "expired", round+1, "", wait)})
		headers = d.Headers
	}
}

func TestQuorumQueueHasNoDeliveryLimitUnlessAsked(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	const redeliveries = 50 // RabbitMQ stops at 20
	c := connect(t)
	q := c.declare(quorumType)
	c.publish("", q, "a")
	sub := c.consume(q)
	for range redeliveries {
		must(t, sub.next().Reject(true))
	}
	equal[any](t, "count", sub.gets("a*").Headers["x-delivery-count"], int64(redeliveries))
}

// RabbitMQ looks for overdue acks only once a minute.
func TestOverdueAckClosesTheChannelWhenItIsDue(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	const timeout = 1000
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := c.declare(kind, amqp.Table{"x-consumer-timeout": timeout})
		c.publish("", q, "acked")
		must(t, c.get(q).Ack(false))

		for _, take := range []func(*client){func(s *client) { s.get(q) }, func(s *client) { s.consume(q).next() }} {
			c.publish("", q, "held")
			s, start := connect(t), time.Now()
			failsPrecondition(t, s.closes(func() error { take(s); return nil }),
				"delivery acknowledgement on channel 1 timed out. Timeout value used: %d ms. "+
					"This timeout value can be configured, see consumers doc guide to learn more", timeout)
			notBefore(t, start, timeout)
			c.awaitReady(q, 1)
			c.holds(q, "held*")
		}
	})
}

func TestArgumentsWithNothingToDoOnOneNodeAreAccepted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	for name, value := range map[string]any{
		"x-ha-policy":                 "all",
		"ha-mode":                     "all",
		"x-queue-master-locator":      "min-masters",
		"x-queue-leader-locator":      "balanced",
		"x-quorum-initial-group-size": 3,
		"x-quorum-target-group-size":  3,
		"x-queue-mode":                "lazy",
		"x-queue-version":             1,
		"x-dead-letter-strategy":      "at-least-once",
		"x-queue-type":                "classic",
	} {
		t.Run(name, func(t *testing.T) {
			c, q := connect(t), unique()
			for range 2 {
				_, err := c.QueueDeclare(q, true, false, false, false, amqp.Table{name: value})
				must(t, err)
			}
			c.persist("", q, "a")
			c.holds(q, "a")
		})
	}
}

func TestTuningOfOldClientsIsAccepted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	q := connect(t).queue()
	r := dialRaw(t, shared).open(codec.ConnectionTuneOk{ChannelMax: 0, FrameMax: codec.FrameMinSize})
	r.callOn(defaultChannelMax, &codec.ChannelOpen{})
	r.stream(to(q), 100*kib).publish(2)
	r.drain(q, 100*kib).consume(2)
}

func TestCeleryGetsOneResizableWindowPerChannel(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connectTo(t, shared, amqp.Config{Properties: amqp.Table{"product": "py-amqp"}})
	first, second := c.queueWith("a"), c.queueWith(numbers(5)...)
	must(t, c.Qos(2, 0, false))
	c.consume(first).gets("a")
	sub := c.consume(second)
	sub.gets("1")
	c.awaitReady(second, 4)

	must(t, c.Qos(4, 0, false))
	sub.gets("2", "3")
	c.awaitReady(second, 2)
}

func TestBodiesMayHave128MiBAndNoMore(t *testing.T) {
	t.Parallel()
	if testing.Short() || raceEnabled {
		t.Skip("moves 384 MiB")
	}
	const limit = 128 * mib
	b := startBroker(t)
	q, r := b.connect().durableQueue(), openRaw(t, b.uri)

	r.publish(to(q), persistentProperties, make([]byte, limit+1))
	text := fmt.Sprintf("message size %d is larger than configured max size %d", limit+1, limit)
	equal(t, "close", r.closure(), closing(1, codec.PreconditionFailed, text, codec.IDBasicPublish))
	r.reopen()

	r.stream(to(q), limit).publish(1)
	r.drain(q, limit).consume(1)
}
