package e2e

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	briefMillis = 200
	// clockSlack allows for a broker that keeps time in whole milliseconds.
	clockSlack = 2 * time.Millisecond
)

func messageTTL(millis int) amqp.Table { return amqp.Table{"x-message-ttl": millis} }

// notBefore fails if less than that many milliseconds have passed since the start.
func notBefore(t *testing.T, start time.Time, millis int) {
	t.Helper()
	if passed := time.Since(start); passed+clockSlack < time.Duration(millis)*time.Millisecond {
		t.Fatalf("happened after %v, want %d ms or more", passed, millis)
	}
}

// outlast returns once the broker has expired a new queue with that x-expires.
func (c *client) outlast(millis int) {
	c.t.Helper()
	c.awaitExpiry(c.declare(amqp.Table{"x-expires": millis}))
}

// awaitExpiry waits for the queue to go, by way of an auto-delete exchange,
// because looking at the queue itself would count as using it.
func (c *client) awaitExpiry(queue string) {
	c.t.Helper()
	witness := unique()
	must(c.t, c.ExchangeDeclare(witness, "fanout", false, true, false, false, nil))
	if err := c.sibling().QueueBind(queue, "", witness, false, nil); err == nil {
		awaitGone(c.t, c.lookUpExchange, witness)
	}
	awaitGone(c.t, c.lookUpQueue, queue)
}

func TestShorterOfTheQueuesAndTheMessagesTTLApplies(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		dead := c.queue()
		sub := c.consume(dead)
		for _, tc := range []struct {
			args    amqp.Table
			message amqp.Publishing
		}{
			{messageTTL(briefMillis), withHeaders("queue only", nil)},
			{nil, withExpiration("message only", briefMillis)},
			{messageTTL(briefMillis), withExpiration("queue shorter", distantMillis)},
			{messageTTL(distantMillis), withExpiration("message shorter", briefMillis)},
		} {
			q, start := c.declare(kind, tc.args, deadLettersTo(dead)), time.Now()
			c.send("", q, tc.message)
			sub.gets(string(tc.message.Body))
			notBefore(t, start, briefMillis)
			c.holds(q)
		}
	})
}

func TestMessageExpiresInEachQueueOnItsOwn(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("fanout")
	brief, lasting := c.bind(c.declare(messageTTL(1)), x, ""), c.bind(c.declare(), x, "")
	c.send(x, "", withExpiration("a", distantMillis))
	c.awaitReady(brief, 0)
	equal(t, "expiration", c.get(lasting).Expiration, "3600000")
}

func TestExpiredMessageWaitsBehindALiveOneAndIsNeverDelivered(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(_ *testing.T, c *client, kind amqp.Table) {
		dead := c.queue()
		q := c.declare(kind, deadLettersTo(dead))
		c.send("", q, withHeaders("first", nil), withExpiration("expired", 1), withHeaders("last", nil))
		c.outlast(briefMillis)
		c.awaitReady(q, 3)
		c.consume(q).gets("first", "last")
		c.consume(dead).gets("expired")
	})
}

func TestZeroTTLReachesOnlyAConsumerThatIsWaiting(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		dead := c.queue()
		q, deaths := c.declare(kind, messageTTL(0), deadLettersTo(dead)), c.consume(dead)
		c.publish("", q, "no consumer")
		deaths.gets("no consumer")

		must(t, c.Qos(1, 0, false))
		sub := c.consume(q)
		c.publish("", q, "taken", "no credit")
		sub.gets("taken")
		deaths.gets("no credit")
	})
}

func TestUnackedMessageOutlivesItsTTLUntilItIsRequeued(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		dead := c.queue()
		q, deaths := c.declare(kind, messageTTL(briefMillis), deadLettersTo(dead)), c.consume(dead)
		must(t, c.Qos(1, 0, false))
		sub := c.consume(q)
		c.publish("", q, "held")
		held := sub.gets("held")
		c.publish("", q, "younger")
		deaths.gets("younger")

		must(t, held.Reject(true))
		equal[any](t, "reason", deaths.gets("held").Headers["x-last-death-reason"], "expired")
		c.publish("", q, "fresh")
		sub.gets("fresh")
	})
}

func TestUnusedQueueExpiresWithoutDeadLettering(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		const lease = 1500
		dead, start := c.queue(), time.Now()
		q := c.declare(kind, amqp.Table{"x-expires": lease}, deadLettersTo(dead))
		c.offer(q, "a")
		c.awaitExpiry(q)
		notBefore(t, start, lease)
		c.holds(dead)
	})
}

func TestUseRenewsAQueuesLease(t *testing.T) {
	t.Parallel()
	const lease = 1500
	args := amqp.Table{"x-expires": lease}
	for name, use := range map[string]func(c *client, q string){
		"get":             func(c *client, q string) { c.holds(q) },
		"redeclare":       func(c *client, q string) { c.declareAs(q, args) },
		"passive declare": func(c *client, q string) { c.inspect(q) },
		"consumer": func(c *client, q string) {
			sub := c.consume(q)
			c.outlast(lease + briefMillis)
			must(c.t, c.Cancel(sub.tag, false))
			c.inspect(q)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			q := c.declare(args)
			c.outlast(briefMillis)
			start := time.Now()
			use(c, q)
			c.awaitExpiry(q)
			notBefore(t, start, lease)
		})
	}
}

func TestPublishingDoesNotRenewAQueuesLease(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(amqp.Table{"x-expires": briefMillis})
	returned := c.NotifyReturn(make(chan amqp.Return, 1))
	eventually(t, func() error {
		if c.confirmed("", q, true, amqp.Publishing{}); len(returned) == 0 {
			return fmt.Errorf("queue %s still takes messages", q)
		}
		return nil
	})
}
