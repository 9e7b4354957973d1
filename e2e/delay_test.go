package e2e

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ leaves x-delayed-message to an archived plugin, so these tests follow
// that plugin's documentation, and run against Leveret only.

const delayedType = "x-delayed-message"

func routesAs(kind string) amqp.Table { return amqp.Table{"x-delayed-type": kind} }

func withDelay(body string, millis int) amqp.Publishing {
	return withHeaders(body, amqp.Table{"x-delay": millis})
}

// delayedQueue declares a delayed fanout exchange, and a queue behind it.
func (c *client) delayedQueue() (exchange, queue string) {
	c.t.Helper()
	leveretOnly(c.t)
	exchange = c.exchangeWith(delayedType, routesAs("fanout"))
	return exchange, c.bind(c.declare(), exchange, "")
}

func TestDelayedMessagesArriveWhenDueWithTheirDelayNegated(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.delayedQueue()
	sub, start := c.consume(q), time.Now()
	c.send(x, "k", withDelay("distant", distantMillis), withDelay("later", 1500), withDelay("sooner", briefMillis))

	d := sub.gets("sooner")
	notBefore(t, start, briefMillis)
	equal(t, "envelope", []string{d.Exchange, d.RoutingKey}, []string{x, "k"})
	equal(t, "headers", fmt.Sprint(d.Headers), fmt.Sprint(amqp.Table{"x-delay": -briefMillis}))
	sub.gets("later")
	notBefore(t, start, 1500)
}

func TestMessagesOfOneDelayKeepTheirOrder(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.delayedQueue()
	var all []amqp.Publishing
	for _, body := range numbers(1000) {
		all = append(all, withDelay(body, briefMillis))
	}
	c.send(x, "", all...)
	c.consume(q).gets(numbers(1000)...)
}

func TestDelayMayBeAnIntegerOfAnyWidth(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.delayedQueue()
	sub := c.consume(q)
	for _, delay := range []any{int8(50), uint8(50), int16(50), uint16(50), int32(50), uint32(50), int64(50)} {
		start := time.Now()
		c.send(x, "", withHeaders("a", amqp.Table{"x-delay": delay}))
		equal(t, fmt.Sprintf("x-delay sent as %T", delay), fmt.Sprint(sub.gets("a").Headers["x-delay"]), "-50")
		notBefore(t, start, 50)
	}
}

func TestMessageWithoutAPositiveDelayIsRoutedAtOnce(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.delayedQueue()
	c.send(x, "", withHeaders("none", nil), withDelay("zero", 0), withDelay("negative", -distantMillis),
		withHeaders("no number", amqp.Table{"x-delay": "soon"}))
	c.holds(q, "none", "zero", "negative", "no number")
}

func TestDelayedExchangeRoutesAsItsTypeByTheBindingsOfTheDueTime(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	for kind, key := range map[string]string{"direct": "a.b", "topic": "a.*", "headers": ""} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			c := connect(t)
			x, q := c.exchangeWith(delayedType, routesAs(kind)), c.queue()
			c.send(x, "other", withDelay("unmatched", 1500))
			c.send(x, "a.b", withHeaders("matched", amqp.Table{"x-delay": 1500, "team": "red"}))
			must(t, c.QueueBind(q, key, x, false, amqp.Table{"team": "red"}))
			c.consume(q).gets("matched")
		})
	}
}

func TestDelayedMandatoryMessageCountsAsRouted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	x := c.exchangeWith(delayedType, routesAs("direct"))
	equal(t, "delayed one returned", c.returns(x, "k", withDelay("a", distantMillis)), false)
	equal(t, "undelayed one returned", c.returns(x, "k", amqp.Publishing{}), true)
}

func TestDelayAppliesBehindAnotherExchangeAndKeepsCopies(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	entry, x := c.exchange("fanout"), c.exchangeWith(delayedType, routesAs("direct"))
	c.link(entry, x, "")
	prompt, late, start := c.bind(c.queue(), entry, ""), c.bind(c.queue(), x, "bcc"), time.Now()
	c.send(entry, "to", withHeaders("a", amqp.Table{"x-delay": briefMillis, "BCC": []any{"bcc"}}))
	equal(t, "BCC", c.consume(late).gets("a").Headers["BCC"], nil)
	notBefore(t, start, briefMillis)
	c.holds(prompt, "a")
}

func TestDelayedMessageObeysItsTransaction(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.delayedQueue()
	tx := c.transactional()
	must(t, tx.Publish(x, "", false, false, withDelay("rolled back", 1)))
	must(t, tx.TxRollback())
	must(t, tx.Publish(x, "", false, false, withDelay("committed", briefMillis)))
	must(t, tx.TxCommit())
	c.consume(q).gets("committed")
}

func TestDeletedExchangeTakesItsDelayedMessages(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.delayedQueue()
	c.send(x, "", withDelay("deleted", 1500))
	must(t, c.ExchangeDelete(x, false, false))
	must(t, c.ExchangeDeclare(x, delayedType, true, false, false, false, routesAs("fanout")))
	sub := c.consume(c.bind(q, x, ""))
	c.send(x, "", withDelay("kept", 1500))
	sub.gets("kept")
}

func TestDelayedExchangeNeedsAnotherTypeToRouteAs(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	for _, args := range []amqp.Table{nil, routesAs("bogus"), routesAs(delayedType), {"x-delayed-type": 5}} {
		err := c.sibling().ExchangeDeclare(unique(), delayedType, true, false, false, false, args)
		contains(t, "text", refused(t, err, amqp.PreconditionFailed), "x-delayed-type")
	}
}
