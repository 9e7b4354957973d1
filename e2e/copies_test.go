package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestCCAndBCCAddRoutingKeysAndOnlyCCIsShown(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"direct", "topic"} {
		c := connect(t)
		x := c.exchange(kind)
		var queues []string
		for _, keys := range [][]string{{"to"}, {"cc"}, {"bcc"}, {"to", "cc", "bcc"}} {
			queues = append(queues, c.bind(c.queue(), x, keys...))
		}
		c.send(x, "to", withHeaders("a", amqp.Table{"CC": []any{"cc", "to"}, "BCC": []any{"bcc"}, "own": "kept"}))
		for _, q := range queues {
			d := c.get(q)
			equal(t, "routing key", d.RoutingKey, "to")
			equal(t, "headers", d.Headers, amqp.Table{"CC": []any{"cc", "to"}, "own": "kept"})
			c.holds(q)
		}
	}
}

func TestCopiesNameQueuesOnTheDefaultExchange(t *testing.T) {
	t.Parallel()
	c := connect(t)
	cc, bcc := c.queue(), c.durableQueue()
	m := withHeaders("a", amqp.Table{"CC": []any{5, cc, unique(), cc}, "BCC": []any{bcc}})
	equal(t, "returned", c.returns("", unique(), m), false)
	c.holds(cc, "a")
	c.holds(bcc, "a")
}

func TestCopyHeadersAreCaseSensitive(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, other := c.queue(), c.queue()
	headers := amqp.Table{"cc": []any{other}, "bcc": "text"}
	c.send("", q, withHeaders("a", headers))
	equal(t, "headers", c.get(q).Headers, headers)
	c.holds(other)
}

func TestReturnedMessageHidesBCC(t *testing.T) {
	t.Parallel()
	c := connect(t)
	returned := c.NotifyReturn(make(chan amqp.Return, 1))
	c.confirmed(c.exchange("direct"), "", true, withHeaders("a", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
	equal(t, "headers", receive(t, returned).Headers, amqp.Table{"CC": []any{"cc"}})
}

func TestCopyHeaderThatIsNoArrayIsRefused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue()
	for _, header := range []string{"CC", "BCC"} {
		for kind, value := range map[string]any{"longstr": q, "signedint": 5, "void": nil, "table": amqp.Table{}} {
			s := c.unconfirmedSibling()
			err := s.closes(func() error { return s.Publish("", q, false, false, withHeaders("a", amqp.Table{header: value})) })
			failsPrecondition(t, err, "invalid message: {unacceptable_type_in_header,%q,%s}", header, kind)
		}
	}
	c.holds(q)
}
