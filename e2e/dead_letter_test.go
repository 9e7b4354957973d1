package e2e

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// deaths returns the entries of x-death, each with its time checked and removed.
func deaths(t *testing.T, d amqp.Delivery) []amqp.Table {
	t.Helper()
	entries, _ := d.Headers["x-death"].([]any)
	var all []amqp.Table
	for _, entry := range entries {
		fields, _ := entry.(amqp.Table)
		if at, _ := fields["time"].(time.Time); time.Since(at).Abs() > connectionLifetime {
			t.Fatalf("x-death entry %v has no recent time", entry)
		}
		fields = merged(fields)
		delete(fields, "time")
		all = append(all, fields)
	}
	return all
}

func death(queue, reason string, count int64, exchange string, keys ...any) amqp.Table {
	return amqp.Table{"queue": queue, "reason": reason, "count": count, "exchange": exchange, "routing-keys": keys}
}

// deathSummary returns the queue, reason and exchange of the "first" or the "last" death.
func deathSummary(d amqp.Delivery, which string) []any {
	prefix := "x-" + which + "-death-"
	return []any{d.Headers[prefix+"queue"], d.Headers[prefix+"reason"], d.Headers[prefix+"exchange"]}
}

// retryLoop declares a queue whose rejected messages come back by way of a second one.
func (c *client) retryLoop(kind amqp.Table) (work, wait string) {
	c.t.Helper()
	work = unique()
	wait = c.declare(kind, messageTTL(1), deadLettersTo(work))
	return c.declareAs(work, kind, deadLettersTo(wait)), wait
}

func TestDeadLetterSaysWhereAndWhyItDied(t *testing.T) {
	t.Parallel()
	wait := func(*client, string) {}
	reject := func(c *client, q string) { must(c.t, c.get(q).Reject(false)) }
	cases := map[string]struct {
		reason string
		args   amqp.Table
		kill   func(c *client, q string)
	}{
		"reject":             {"rejected", nil, reject},
		"nack":               {"rejected", nil, func(c *client, q string) { must(c.t, c.get(q).Nack(true, false)) }},
		"ttl":                {"expired", messageTTL(1), wait},
		"drop-head":          {"maxlen", maxLength(0), wait},
		"reject-publish-dlx": {"maxlen", merged(maxLength(0), overflow("reject-publish-dlx")), wait},
		"quorum reject":      {"rejected", quorumType, reject},
		"quorum ttl":         {"expired", merged(quorumType, messageTTL(1)), wait},
		"quorum drop-head":   {"maxlen", merged(quorumType, maxLength(0)), wait},
		"delivery limit":     {"delivery_limit", deliveryLimit(0), func(c *client, q string) { must(c.t, c.get(q).Reject(true)) }},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			x, dlx := c.exchange("direct"), c.exchange("direct")
			sub := c.consume(c.bind(c.queue(), dlx, "k"))
			q := c.bind(c.declare(tc.args, amqp.Table{"x-dead-letter-exchange": dlx}), x, "k")
			c.confirmed(x, "k", false, withHeaders("a", nil))
			tc.kill(c, q)

			d := sub.gets("a")
			equal(t, "envelope", []string{d.Exchange, d.RoutingKey}, []string{dlx, "k"})
			equal(t, "x-death", deaths(t, d), []amqp.Table{death(q, tc.reason, 1, x, "k")})
			equal(t, "first death", deathSummary(d, "first"), []any{q, tc.reason, x})
			equal(t, "last death", deathSummary(d, "last"), []any{q, tc.reason, x})
			equal(t, "number of headers", len(d.Headers), 7)
			c.holds(q)
		})
	}
}

func TestDeadLetterKeepsEveryPropertyButItsExpiration(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dead := c.queue()
	q := c.declare(deadLettersTo(dead))
	c.send("", q, amqp.Publishing{
		ContentType: "text/plain", ContentEncoding: "utf-8", Headers: amqp.Table{"own": int16(1)},
		DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c", ReplyTo: "r", Expiration: "3600000",
		MessageId: "m", Timestamp: time.Unix(1, 0), Type: "t", UserId: shared.Username, AppId: "app",
	})
	properties := func(d amqp.Delivery) []any {
		return []any{
			d.ContentType, d.ContentEncoding, d.Headers["own"], d.DeliveryMode, d.Priority,
			d.CorrelationId, d.ReplyTo, d.MessageId, d.Timestamp, d.Type, d.UserId, d.AppId,
		}
	}
	original := c.get(q)
	must(t, original.Reject(false))
	d := c.consume(dead).next()
	equal(t, "properties", properties(d), properties(original))
	equal(t, "expiration", d.Expiration, "")
	equal(t, "x-death", deaths(t, d), []amqp.Table{merged(death(q, "rejected", 1, "", q), amqp.Table{"original-expiration": "3600000"})})
}

func TestDeadLettersOfEverySizeArriveIntactAndInOrder(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dead, sizes := c.declare(), []int{0, 100, 200 * kib, 2 * mib, 100}
	q := c.declare(deadLettersTo(dead))
	for id, size := range sizes {
		c.persist("", q, string(payload(uint64(id), size)))
		c.get(q)
	}
	must(t, c.Nack(0, true, false))
	sub := c.consume(dead)
	for id, size := range sizes {
		must(t, checkPayload(sub.next().Body, uint64(id), size))
	}
}

func TestDeadLetterFollowsItsCopiesUnlessTheQueueNamesAKey(t *testing.T) {
	t.Parallel()
	keys := []string{"to", "cc", "bcc", "named"}
	for _, tc := range []struct {
		args    amqp.Table
		reached []string
	}{{nil, keys[:3]}, {amqp.Table{"x-dead-letter-routing-key": "named"}, keys[3:]}} {
		c := connect(t)
		x, dlx, queues := c.exchange("direct"), c.exchange("direct"), map[string]string{}
		for _, key := range keys {
			queues[key] = c.bind(c.queue(), dlx, key)
		}
		q := c.bind(c.declare(tc.args, amqp.Table{"x-dead-letter-exchange": dlx}), x, "to")
		c.send(x, "to", withHeaders("a", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
		must(t, c.get(q).Reject(false))

		for _, key := range tc.reached {
			c.awaitReady(queues[key], 1)
			d := c.get(queues[key])
			equal(t, "routing key", d.RoutingKey, tc.reached[0])
			equal(t, "CC and BCC", []any{d.Headers["CC"], d.Headers["BCC"]}, []any{[]any{"cc"}, nil})
			equal(t, "x-death", deaths(t, d), []amqp.Table{death(q, "rejected", 1, x, "to", "cc")})
		}
		for _, queue := range queues {
			c.holds(queue)
		}
	}
}

func TestDeadLetterIsRoutedLikeAPublishEvenByAnInternalExchange(t *testing.T) {
	t.Parallel()
	c, dlx := connect(t), unique()
	headers := c.exchange("headers")
	must(t, c.ExchangeDeclare(dlx, "direct", false, false, true, false, alternate(headers)))
	dead := c.bindWith(c.queue(), headers, amqp.Table{"team": "red"})
	q := c.declare(maxLength(0), amqp.Table{"x-dead-letter-exchange": dlx})
	c.send("", q, withHeaders("unmatched", nil), withHeaders("matched", amqp.Table{"team": "red"}))
	c.consume(dead).gets("matched")
}

func TestDeadLetterWithNowhereToGoIsDropped(t *testing.T) {
	t.Parallel()
	c, dlx := connect(t), unique()
	q := c.declare(maxLength(0), amqp.Table{"x-dead-letter-exchange": dlx})
	c.publish("", q, "no exchange")
	c.holds(q)
	must(t, c.ExchangeDeclare(dlx, "fanout", false, false, false, false, nil))
	c.publish("", q, "no binding")
	c.holds(q)
	sub := c.consume(c.bind(c.queue(), dlx, ""))
	c.publish("", q, "routed")
	sub.gets("routed")
}

func TestAckPurgeAndDeleteMakeNoDeadLetters(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		dead := c.queue()
		q := c.declare(kind, deadLettersTo(dead))
		c.publish("", q, "acked", "purged")
		must(t, c.get(q).Ack(false))
		c.purge(q)
		c.publish("", q, "deleted")
		c.deleteQueue(q)
		c.holds(dead)
	})
}

func TestDeadLetterObeysTheLimitsOfItsNewQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	last := c.queue()
	second := c.declare(maxLength(1), deadLettersTo(last))
	first := c.declare(maxLength(1), deadLettersTo(second))
	c.publish("", first, "a", "b", "c")
	equal(t, "x-death", deaths(t, c.consume(last).gets("a")),
		[]amqp.Table{death(second, "maxlen", 1, "", second), death(first, "maxlen", 1, "", first)})
	c.holds(second, "b")
	c.holds(first, "c")
}

func TestRetryLoopCountsDeathsPerQueueAndReason(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		work, wait := c.retryLoop(kind)
		sub := c.consume(work)
		c.persist("", work, "a")
		d := sub.gets("a")
		for round := range int64(3) {
			must(t, d.Reject(false))
			d = sub.next()
			equal(t, "x-death", deaths(t, d),
				[]amqp.Table{death(wait, "expired", round+1, "", wait), death(work, "rejected", round+1, "", work)})
			equal(t, "first death", deathSummary(d, "first"), []any{work, "rejected", ""})
			equal(t, "last death", deathSummary(d, "last"), []any{wait, "expired", ""})
		}
	})
}

func TestRepeatedDeathKeepsTheRouteOfTheFirst(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dlx := c.exchange("fanout")
	q := c.bind(c.declare(amqp.Table{"x-dead-letter-exchange": dlx, "x-dead-letter-routing-key": "again"}), dlx, "")
	sub := c.consume(q)
	c.publish("", q, "a")
	must(t, sub.gets("a").Reject(false))
	must(t, sub.gets("a").Reject(false))
	d := sub.gets("a")
	equal(t, "x-death", deaths(t, d), []amqp.Table{death(q, "rejected", 2, "", q)})
	equal(t, "last death", deathSummary(d, "last"), []any{q, "rejected", dlx})
}

func TestCycleWithoutARejectIsCutOnlyWhereItCloses(t *testing.T) {
	t.Parallel()
	for name, args := range map[string]amqp.Table{"ttl": messageTTL(1), "length": maxLength(0)} {
		for _, size := range []int{1, 3} {
			t.Run(fmt.Sprint(name, size), func(t *testing.T) {
				c := connect(t)
				x := c.exchange("fanout")
				entry := c.declare(args, amqp.Table{"x-dead-letter-exchange": x})
				for range size - 1 {
					entry = c.declare(args, deadLettersTo(entry))
				}
				c.bind(entry, x, "")
				outside := c.bind(c.queue(), x, "")
				c.publish("", entry, "a")
				c.awaitReady(outside, 1)
				c.outlast(briefMillis)
				equal(t, "deaths", len(deaths(t, c.get(outside))), size)
				c.holds(outside)
				c.holds(entry)
			})
		}
	}
}

func TestMalformedDeathHeaderIsReplaced(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dead := c.queue()
	q, sub := c.declare(maxLength(0), deadLettersTo(dead)), c.consume(dead)
	c.send("", q, withHeaders("a", amqp.Table{"x-death": "text"}))
	equal(t, "x-death", deaths(t, sub.gets("a")), []amqp.Table{death(q, "maxlen", 1, "", q)})
}
