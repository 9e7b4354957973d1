package e2e

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// smallLimits makes spills and checkpoints happen after a few mebibytes.
var smallLimits = []string{"--memory-budget", "32MiB", "--journal-limit", "16MiB"}

// forEachStop runs the test with a restart after SIGTERM, and with one after SIGKILL.
func forEachStop(t *testing.T, test func(t *testing.T, c *client, restart func() *client)) {
	for name, stop := range map[string]func(*broker){"SIGTERM": (*broker).stop, "SIGKILL": (*broker).crash} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, smallLimits...)
			test(t, b.connect(), func() *client {
				stop(b)
				b.start()
				return b.connect()
			})
		})
	}
}

// recovered is holds with no regard to the redelivered flag, which a crash may set on anything.
func (c *client) recovered(queue string, want ...string) {
	c.t.Helper()
	equal(c.t, "message count", c.inspect(queue).Messages, len(want))
	for _, body := range want {
		equal(c.t, "body", string(c.get(queue).Body), body)
	}
	c.holds(queue)
}

func TestDurableTopologyIsBackAfterARestart(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		direct, fanout, topic := c.durableExchange("direct"), c.durableExchange("fanout"), c.durableExchange("topic")
		q, args := c.durableQueue(), amqp.Table{"n": 1}
		c.bind(q, direct, "k")
		c.bind(q, fanout, "")
		c.bind(q, topic, "a.*.#")
		must(t, c.QueueBind(q, "with arguments", "amq.direct", false, args))
		must(t, c.ExchangeDeclare("flagged", "topic", true, true, true, false, nil))
		_, err := c.QueueDeclare("flagged", true, true, false, false, nil)
		must(t, err)

		c = restart()
		c.publish(direct, "k", "direct")
		c.publish(direct, "other", "unrouted")
		c.publish(fanout, "any", "fanout")
		c.publish(topic, "a.b", "topic")
		c.publish(topic, "a", "unrouted")
		c.publish("amq.direct", "with arguments", "predeclared")
		must(t, c.QueueUnbind(q, "with arguments", "amq.direct", args))
		c.publish("amq.direct", "with arguments", "unrouted")
		c.holds(q, "direct", "fanout", "topic", "predeclared")

		must(t, c.lookUpExchange("flagged"))
		must(t, c.lookUpQueue("flagged"))
		must(t, c.ExchangeDeclare("flagged", "topic", true, true, true, false, nil))
		_, err = c.QueueDeclare("flagged", true, true, false, false, nil)
		must(t, err)
	})
}

func TestTransientAndRemovedTopologyIsNotBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		x, transientExchange, deletedExchange := c.durableExchange("direct"), c.exchange("direct"), c.durableExchange("direct")
		q, transient, deleted, autoDeleted, exclusive := c.durableQueue(), c.queue(), c.durableQueue(), unique(), unique()
		_, err := c.QueueDeclare(exclusive, true, false, true, false, nil)
		must(t, err)
		_, err = c.QueueDeclare(autoDeleted, true, true, false, false, nil)
		must(t, err)
		gone := []string{transient, deleted, autoDeleted, exclusive}
		for _, name := range gone {
			c.persist("", c.bind(name, x, "k"), "a")
		}
		for _, name := range []string{x, transientExchange, deletedExchange} {
			c.bind(q, name, "k")
		}
		must(t, c.Cancel(c.consume(autoDeleted).tag, false))
		must(t, c.QueueUnbind(q, "k", x, nil))
		must(t, c.ExchangeDelete(deletedExchange, false, false))
		c.deleteQueue(deleted)

		c = restart()
		for _, name := range gone {
			refused(t, c.lookUpQueue(name), amqp.NotFound)
			_, err := c.QueueDeclare(name, true, false, false, false, nil)
			must(t, err)
		}
		for _, name := range []string{transientExchange, deletedExchange} {
			refused(t, c.lookUpExchange(name), amqp.NotFound)
			must(t, c.ExchangeDeclare(name, "direct", true, false, false, false, nil))
			c.publish(name, "k", "unrouted")
		}
		c.publish(x, "k", "unrouted")
		for _, name := range append(gone, q) {
			c.holds(name)
		}
	})
}

func TestPersistentMessagesOfEverySizeAreBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		x := c.durableExchange("fanout")
		queues := []string{c.bind(c.durableQueue(), x, ""), c.bind(c.durableQueue(), x, ""), c.bind(c.durableQueue(), x, "")}
		c.sendSizes(x, "", amqp.Persistent, edgeSizes)

		// Each queue keeps its share of a body when the others have let go of theirs.
		for _, q := range queues {
			c = restart()
			equal(t, "message count", c.inspect(q).Messages, len(edgeSizes))
			must(t, c.consume(q).getsSizes(edgeSizes).Ack(true))
			c.deleteQueue(q)
		}
	})
}

func TestPropertiesAndEnvelopeAreBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		q, m := c.bind(c.durableQueue(), "amq.topic", "#"), fullMessage("guest")
		c.send("amq.topic", "a.b", m)

		d := restart().get(q)
		equal(t, "message", asPublished(d), m)
		equal(t, "envelope", []string{d.Exchange, d.RoutingKey}, []string{"amq.topic", "a.b"})
	})
}

func TestTransientMessagesAreNotBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		// Some of the large queue is in segments by the end, and some still in memory.
		const pairs, size = 2500, 4 * kib
		small, large := c.durableQueue(), c.durableQueue()
		c.publish("", small, "transient")
		c.persist("", small, "1")
		c.publish("", small, strings.Repeat("large and transient", 100_000))
		var mixed []amqp.Publishing
		for id := range uint64(2 * pairs) {
			mixed = append(mixed, amqp.Publishing{DeliveryMode: amqp.Persistent - uint8(id%2), Body: payload(id, size)})
		}
		c.send("", large, mixed...)

		c = restart()
		c.publish("", small, "2")
		c.recovered(small, "1", "2")
		equal(t, "message count", c.inspect(large).Messages, pairs)
		sub := c.consumeAutoAck(large)
		for i := range uint64(pairs) {
			must(t, checkPayload(sub.next().Body, 2*i, size))
		}
		equal(t, "messages left", c.inspect(large).Messages, 0)
	})
}

func TestPurgedAndDeletedMessagesAreNotBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		purged, redeclared := c.durableQueue(), c.durableQueue()
		c.persist("", purged, "unacked")
		c.get(purged)
		for _, q := range []string{purged, redeclared} {
			c.sendSizes("", q, amqp.Persistent, edgeSizes)
		}
		c.purge(purged)
		c.deleteQueue(redeclared)
		_, err := c.QueueDeclare(redeclared, true, false, false, false, nil)
		must(t, err)
		c.persist("", purged, "after")
		c.persist("", redeclared, "after")

		c = restart()
		c.recovered(purged, "unacked", "after")
		c.recovered(redeclared, "after")
	})
}

func TestOrderHoldsAcrossManyRestarts(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(_ *testing.T, c *client, restart func() *client) {
		q, bodies := c.durableQueue(), numbers(4)
		for _, body := range bodies {
			c.persist("", q, body)
			c = restart()
		}
		restart().recovered(q, bodies...)
	})
}

func TestCleanStopKeepsWhatWasSettledAndWhatWasDelivered(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	q := c.durableQueue()
	c.persist("", q, "acked", "unacked", "rejected", "auto-acked", "acked last", "requeued", "untouched")
	acked, _, rejected := c.get(q), c.get(q), c.get(q)
	_, _, err := c.Get(q, true)
	must(t, err)
	ackedLast, requeued := c.get(q), c.get(q)
	must(t, acked.Ack(false))
	must(t, rejected.Reject(false))
	must(t, requeued.Reject(true))
	must(t, ackedLast.Ack(false))
	c.roundTrip()

	for range 2 {
		b.stop()
		b.start()
	}
	c = b.connect()
	equal(t, "message count", c.inspect(q).Messages, 3)
	c.holds(q, "unacked*", "requeued*", "untouched")

	b.stop()
	b.start()
	b.connect().holds(q)
}

func TestCleanStopKeepsMessagesThatAskedForNoConfirm(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect().unconfirmedSibling()
	q, bodies := c.durableQueue(), numbers(100)
	for _, m := range messages(amqp.Persistent, bodies) {
		must(t, c.Publish("", q, false, false, m))
	}
	c.roundTrip()

	b.stop()
	b.start()
	b.connect().holds(q, bodies...)
}

func TestWhatWasDeliveredBeforeACrashStaysMarkedRedelivered(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	q := c.durableQueue()
	c.persist("", q, "1", "2")
	// The clean stop records that nothing was delivered, which the crash makes untrue.
	b.stop()
	b.start()
	b.connect().consume(q).gets("1", "2")

	b.crash()
	b.start()
	b.stop()
	b.start()
	c = b.connect()
	c.persist("", q, "new")
	c.holds(q, "1*", "2*", "new")
}
