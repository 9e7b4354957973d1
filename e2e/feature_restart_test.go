package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// syncJournal returns once all that the channel has settled is on disk, since a
// confirm covers whatever was journaled before it.
func (c *client) syncJournal() {
	c.t.Helper()
	c.persist("", c.declare(), "marker")
}

func TestQueueArgumentsAreBackAndInForce(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		dead := c.declare()
		common := merged(deadLettersTo(dead), messageTTL(distantMillis), maxLength(1), maxBytes(kib), singleActive)
		declared := map[string]amqp.Table{}
		for _, args := range []amqp.Table{merged(common, maxPriority(3)), merged(common, deliveryLimit(2))} {
			declared[c.declare(args)] = args
		}

		c = restart()
		for q, args := range declared {
			refused(t, c.sibling().tryDeclare(q), amqp.PreconditionFailed)
			c.persist("", q, "dropped", "kept")
			c.awaitReady(dead, 1)
			c.holds(dead, "dropped")
			active := c.consume(q)
			c.consume(q)
			c.persist("", q, "a", "b")
			active.gets("kept", "a", "b")
			c.declareAs(q, args)
		}
	})
}

func TestExchangeBindingsAndArgumentsAreBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		fallback, headers := c.durableExchange("fanout"), c.durableExchange("headers")
		entry := c.exchangeWith("direct", alternate(fallback))
		matched := c.bindWith(c.declare(), headers, amqp.Table{"x-match": "any", "a": 1, "b": 2})
		caught := c.bind(c.declare(), fallback, "")
		c.link(entry, headers, "kept")
		c.link(headers, entry, "")
		c.link(entry, headers, "unbound")
		must(t, c.ExchangeUnbind(headers, "unbound", entry, false, nil))
		c.link(entry, c.exchange("fanout"), "transient")
		deleted := c.durableExchange("fanout")
		c.link(entry, deleted, "deleted")
		must(t, c.ExchangeDelete(deleted, false, false))

		c = restart()
		for _, key := range []string{"kept", "unbound", "transient", "deleted"} {
			c.send(entry, key, withHeaders(key, amqp.Table{"b": 2}))
		}
		c.holds(matched, "kept")
		c.holds(caught, "unbound", "transient", "deleted")
	})
}

func TestHashedKeysStayWithTheirQueuesAcrossARestart(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		x := c.durableExchange(hashType)
		var queues []string
		for _, weight := range []string{"3", "1", "4", "2", "5"} {
			queues = append(queues, c.bind(c.declare(), x, weight))
		}
		must(t, c.QueueUnbind(queues[1], "1", x, nil))
		c.spread(x, 100)
		before := c.placement(queues...)

		c = restart()
		c.spread(x, 100)
		equal(t, "placement", c.placement(queues...), before)
	})
}

func TestTTLRunsOnAcrossARestart(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		const ttl = 1500
		dead := c.declare()
		byQueue, byMessage := c.declare(messageTTL(ttl), deadLettersTo(dead)), c.declare(deadLettersTo(dead))
		c.persist("", byQueue, "a")
		c.send("", byMessage, withExpiration("a", ttl), withExpiration("lasting", distantMillis))
		due := time.Now().Add(ttl*time.Millisecond + clockSlack)
		c.outlast(ttl / 2)

		c = restart()
		// A TTL that began again at the restart would have half of its time left after this.
		time.Sleep(time.Until(due))
		c.holds(byQueue)
		equal(t, "body", string(c.get(byMessage).Body), "lasting")
		c.awaitReady(dead, 2)
	})
}

func TestRecoveredQueuesExpireWithoutBeingTouched(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		dead := c.declare()
		unused := c.declare(amqp.Table{"x-expires": 1000})
		c.persist("", c.declare(messageTTL(1000), deadLettersTo(dead)), "a")

		c = restart()
		equal(t, "body", string(c.consume(dead).next().Body), "a")
		c.awaitExpiry(unused)
		refused(t, restart().lookUpQueue(unused), amqp.NotFound)
	})
}

func TestByteLimitCountsExactlyWhatWasRecovered(t *testing.T) {
	t.Parallel()
	for size, count := range map[int]int{10: 10, 4 * kib: volume(6000, 1000), 100 * kib: 10, 2 * mib: 5} {
		t.Run(fmt.Sprint(size, " bytes"), func(t *testing.T) {
			forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
				q, body := c.declare(maxBytes(count*size), overflow("reject-publish")), string(payload(1, size))
				c.persist("", q, slices.Repeat([]string{body}, count-2)...)
				c.publish("", q, body)
				c.persist("", q, body)
				c.get(q)
				must(t, c.get(q).Ack(false))
				c.syncJournal()

				// The unacked message is back, and the acked and the transient one have left room.
				c = restart()
				equal(t, "recovered", c.inspect(q).Messages, count-2)
				equal(t, "confirmed", len(c.offer(q, body, body, "x")), 2)
				c.get(q)
				equal(t, "confirmed after a get", len(c.offer(q, body, "x")), 1)
			})
		})
	}
}

func TestLengthLimitDropsRecoveredMessagesFirst(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(_ *testing.T, c *client, restart func() *client) {
		q := c.declare(maxLength(3))
		c.persist("", q, numbers(5)...)
		c = restart()
		c.persist("", q, "6")
		c.recovered(q, "4", "5", "6")
	})
}

func TestPrioritiesAreBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(_ *testing.T, c *client, restart func() *client) {
		q := c.declare(maxPriority(5))
		c.send("", q, ranked("a1", "b5", "c", "d9", "e1")...)
		c.get(q)
		c = restart()
		c.send("", q, ranked("f3", "g5", "h")...)
		restart().recovered(q, "b5", "d9", "g5", "f3", "a1", "e1", "c", "h")
	})
}

func TestDeliveryCountIsBackAndTheLimitStillFires(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		dead := c.declare()
		q := c.declare(deliveryLimit(3), deadLettersTo(dead))
		c.persist("", q, "a")
		for range 2 {
			must(t, c.get(q).Reject(true))
		}
		c.syncJournal()

		restart()
		c = restart()
		for _, count := range []int64{2, 3} {
			d := c.get(q)
			equal[any](t, "count", d.Headers["x-delivery-count"], count)
			must(t, d.Reject(true))
		}
		c.consume(dead).gets("a")
	})
}

func TestQuorumQueueKeepsTransientMessages(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		x := c.durableExchange("fanout")
		quorum, classic := c.bind(c.declare(quorumType), x, ""), c.bind(c.declare(), x, "")
		large := string(payload(1, 2*mib))
		c.publish(x, "", "a", large)
		c.persist(x, "", "b")

		c = restart()
		d := c.get(quorum)
		equal(t, "first message", []any{string(d.Body), d.DeliveryMode}, []any{"a", amqp.Transient})
		must(t, checkPayload(c.get(quorum).Body, 1, len(large)))
		c.recovered(quorum, "b")
		c.recovered(classic, "b")
	})
}

func TestDeathHistoryAndBlindCopiesAreBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		last, dlx := c.declare(), c.durableExchange("direct")
		second := c.bind(c.declare(deadLettersTo(last)), dlx, "bcc")
		first := c.declare(amqp.Table{"x-dead-letter-exchange": dlx})
		c.send("", first, withHeaders("a", amqp.Table{"BCC": []any{"bcc"}}))

		for _, step := range [][2]string{{first, second}, {second, last}} {
			c = restart()
			d := c.get(step[0])
			equal(t, "BCC", d.Headers["BCC"], nil)
			must(t, d.Reject(false))
			c.awaitReady(step[1], 1)
			c.syncJournal()
		}
		equal(t, "x-death", deaths(t, restart().get(last)),
			[]amqp.Table{death(second, "rejected", 1, dlx, first), death(first, "rejected", 1, "", first)})
	})
}

func TestDelayedMessagesAreBackAndKeepTheirDueTime(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		const delay = 2000
		x, q := c.delayedQueue()
		start := time.Now()
		c.send(x, "", withDelay("distant", distantMillis), withDelay("pending", delay), withDelay("done", delay/2))
		must(t, c.consume(q).gets("done").Ack(false))
		c.syncJournal()

		// Published half of the delay later, this one is due first only if the clock began again.
		c = restart()
		c.send(x, "", withDelay("newer", delay/2+briefMillis))
		sub := c.consume(q)
		equal(t, "body", string(sub.next().Body), "pending")
		notBefore(t, start, delay)
		sub.gets("newer")
	})
}

func TestOnlyCommittedTransactionsAreBack(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, c *client, restart func() *client) {
		in, out, tx := c.declare(), c.declare(quorumType), c.transactional()
		c.persist("", in, "1", "2", "3")
		must(t, tx.get(in).Ack(false))
		tx.stage("", out, "a", "b")
		must(t, tx.TxCommit())
		must(t, tx.get(in).Ack(false))
		must(t, tx.TxCommit())
		must(t, tx.get(in).Ack(false))
		tx.stage("", out, "uncommitted")

		c = restart()
		c.recovered(in, "3")
		c.recovered(out, "a", "b")
	})
}
