package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestHeadersExchangeMatchesInEachMode(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, pattern := c.exchange("headers"), amqp.Table{"a": 1, "b": "two", "x-c": true}
	bound := func(mode string) string {
		return c.bindWith(c.queue(), x, merged(pattern, amqp.Table{"x-match": mode}))
	}
	unstated := c.bindWith(c.queue(), x, pattern)
	all, some, allWithX, someWithX := bound("all"), bound("any"), bound("all-with-x"), bound("any-with-x")

	c.send(x, "ignored",
		withHeaders("none", nil),
		withHeaders("a", amqp.Table{"a": 1, "b": "other"}),
		withHeaders("ab", amqp.Table{"a": 1, "b": "two", "extra": 0}),
		withHeaders("abc", pattern),
		withHeaders("c", amqp.Table{"x-c": true}))
	c.holds(unstated, "ab", "abc")
	c.holds(all, "ab", "abc")
	c.holds(some, "a", "ab", "abc")
	c.holds(allWithX, "abc")
	c.holds(someWithX, "a", "ab", "abc", "c")
}

func TestEmptyHeadersBindingMatchesAllOrNothing(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("headers")
	all, some := c.bindWith(c.queue(), x, nil), c.bindWith(c.queue(), x, amqp.Table{"x-match": "any"})
	c.send(x, "", withHeaders("bare", nil), withHeaders("a", amqp.Table{"a": 1}))
	c.holds(all, "bare", "a")
	c.holds(some)
}

func TestHeadersMatchByValueAndVoidMatchesPresence(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("headers")
	one, present := c.bindWith(c.queue(), x, amqp.Table{"n": int16(1)}), c.bindWith(c.queue(), x, amqp.Table{"n": nil})
	c.send(x, "",
		withHeaders("long", amqp.Table{"n": int64(1)}),
		withHeaders("byte", amqp.Table{"n": int8(1)}),
		withHeaders("text", amqp.Table{"n": "1"}),
		withHeaders("absent", amqp.Table{"m": 1}))
	c.holds(one, "long", "byte")
	c.holds(present, "long", "byte", "text")
}

func TestHeadersBindingsAreUnboundByTheirArguments(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, a, b := c.exchange("headers"), amqp.Table{"a": 1}, amqp.Table{"b": 1}
	q := c.bindWith(c.bindWith(c.queue(), x, a), x, b)
	c.send(x, "", withHeaders("both", merged(a, b)))
	must(t, c.QueueUnbind(q, "", x, a))
	c.send(x, "", withHeaders("a", a), withHeaders("b", b))
	c.holds(q, "both", "b")
}

func TestPredeclaredHeadersExchangesRoute(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for _, x := range []string{"amq.headers", "amq.match"} {
		must(t, c.ExchangeDeclare(x, "headers", true, false, false, false, nil))
		pattern := amqp.Table{"id": unique()}
		q := c.bindWith(c.queue(), x, pattern)
		c.send(x, "", withHeaders("a", pattern), withHeaders("b", nil))
		c.holds(q, "a")
	}
}

func TestBadMatchModeIsRefused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.exchange("headers"), c.queue()
	for text, mode := range map[string]any{
		`value <<"most">>; expected all, any, all-with-x, or any-with-x`: "most",
		"type signedint (value 5); expected longstr":                     5,
		"type bool (value true); expected longstr":                       true,
	} {
		failsPrecondition(t, c.sibling().QueueBind(q, "", x, false, amqp.Table{"x-match": mode}), "Invalid x-match field %s", text)
	}
}
