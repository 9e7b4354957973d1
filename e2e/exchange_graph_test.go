package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

func alternate(exchange string) amqp.Table { return amqp.Table{"alternate-exchange": exchange} }

func TestBoundExchangesEachApplyTheirOwnRule(t *testing.T) {
	t.Parallel()
	c := connect(t)
	topic, headers, internal := c.exchange("topic"), c.exchange("headers"), unique()
	must(t, c.ExchangeDeclare(internal, "direct", false, false, true, false, nil))
	red := amqp.Table{"team": "red"}
	c.link(topic, headers, "a.*")
	must(t, c.ExchangeBind(internal, "", headers, false, red))
	q := c.bind(c.queue(), internal, "a.b", "b.b")

	c.send(topic, "b.b", withHeaders("fails the first", red))
	c.send(topic, "a.b", withHeaders("fails the second", nil))
	c.send(topic, "a.c", withHeaders("fails the third", red))
	c.send(topic, "a.b", withHeaders("passes", red))
	d := c.get(q)
	equal(t, "delivery", []string{label(d), d.Exchange, d.RoutingKey}, []string{"passes", topic, "a.b"})
	c.holds(q)
}

func TestExchangeCyclesAndDiamondsDeliverOnce(t *testing.T) {
	t.Parallel()
	c := connect(t)
	top, left, right, bottom := c.exchange("fanout"), c.exchange("fanout"), c.exchange("fanout"), c.exchange("fanout")
	for _, edge := range [][2]string{{top, top}, {top, left}, {top, right}, {left, bottom}, {right, bottom}, {bottom, top}} {
		c.link(edge[0], edge[1], "")
	}
	equal(t, "returned with no queue", c.returns(top, "", amqp.Publishing{}), true)

	q := c.bind(c.bind(c.queue(), bottom, ""), left, "")
	c.publish(top, "", "a")
	c.publish(bottom, "", "b")
	c.holds(q, "a", "b")
}

func TestCopiesAreRoutedAtEveryExchange(t *testing.T) {
	t.Parallel()
	c := connect(t)
	first, second := c.exchange("direct"), c.exchange("direct")
	c.link(first, second, "cc")
	q := c.bind(c.queue(), second, "bcc")
	c.send(first, "to", withHeaders("a", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
	c.holds(q, "a")
}

func TestExchangeUnbindRemovesExactlyOneBinding(t *testing.T) {
	t.Parallel()
	c := connect(t)
	source, destination, args := c.exchange("direct"), c.exchange("fanout"), amqp.Table{"n": 1}
	q := c.bind(c.queue(), destination, "")
	c.link(source, destination, "k")
	c.link(source, destination, "k")
	must(t, c.ExchangeBind(destination, "k", source, false, args))

	must(t, c.ExchangeUnbind(destination, "k", source, false, nil))
	must(t, c.ExchangeUnbind(destination, "other", source, false, args))
	must(t, c.ExchangeUnbind(unique(), "k", source, false, args))
	must(t, c.ExchangeUnbind(destination, "k", unique(), false, args))
	c.publish(source, "k", "one left")
	must(t, c.ExchangeUnbind(destination, "k", source, false, args))
	c.publish(source, "k", "none left")
	c.holds(q, "one left")
}

func TestQueueAndExchangeOfOneNameAreBoundApart(t *testing.T) {
	t.Parallel()
	c := connect(t)
	source, name := c.exchange("direct"), c.exchange("fanout")
	behind := c.bind(c.queue(), name, "")
	c.bind(c.declareAs(name), source, "k")
	c.link(source, name, "k")
	c.publish(source, "k", "both")
	must(t, c.ExchangeUnbind(name, "k", source, false, nil))
	c.publish(source, "k", "queue")
	c.holds(name, "both", "queue")
	c.holds(behind, "both")
}

func TestDeletedExchangeTakesItsBindingsInBothDirections(t *testing.T) {
	t.Parallel()
	c := connect(t)
	first, middle, last := c.exchange("fanout"), c.exchange("fanout"), c.exchange("fanout")
	c.link(first, middle, "")
	c.link(middle, last, "")
	must(t, c.ExchangeDelete(middle, false, false))
	must(t, c.ExchangeDeclare(middle, "fanout", false, false, false, false, nil))
	inMiddle, atEnd := c.bind(c.queue(), middle, ""), c.bind(c.queue(), last, "")
	c.publish(first, "", "a")
	c.publish(middle, "", "b")
	c.holds(inMiddle, "b")
	c.holds(atEnd)
}

func TestOnlyOutgoingBindingsKeepAnExchangeInUse(t *testing.T) {
	t.Parallel()
	c := connect(t)
	source, destination := c.exchange("fanout"), c.exchange("fanout")
	c.link(source, destination, "")
	failsPrecondition(t, c.sibling().ExchangeDelete(source, true, false), "%s in use", exchangeInVhost(source))
	must(t, c.ExchangeDelete(destination, true, false))
	must(t, c.ExchangeDelete(source, true, false))
}

func TestAutoDeleteRunsUpAChainOfExchanges(t *testing.T) {
	t.Parallel()
	c := connect(t)
	first, second, third := unique(), unique(), unique()
	for _, x := range []string{first, second, third} {
		must(t, c.ExchangeDeclare(x, "fanout", false, true, false, false, nil))
	}
	c.link(first, second, "")
	c.link(second, third, "")
	must(t, c.ExchangeUnbind(third, "", second, false, nil))
	awaitGone(t, c.lookUpExchange, second)
	awaitGone(t, c.lookUpExchange, first)
	must(t, c.lookUpExchange(third))
}

func TestExchangeBindNeedsTwoNamedExchanges(t *testing.T) {
	t.Parallel()
	x, missing := []byte(connect(t).exchange("fanout")), []byte(unique())
	notFound := "no " + inVhost("exchange", missing)
	checkRefusals(t, codec.NotFound, []refusal{
		{&codec.ExchangeBind{Source: missing, Destination: x}, notFound},
		{&codec.ExchangeBind{Source: x, Destination: missing}, notFound},
		{&codec.ExchangeBind{Source: missing, Destination: []byte(unique()), NoWait: true}, notFound},
	})
	const onDefault = "operation not permitted on the default exchange"
	checkRefusals(t, codec.AccessRefused, []refusal{
		{&codec.ExchangeBind{Source: x}, onDefault},
		{&codec.ExchangeBind{Destination: x}, onDefault},
		{&codec.ExchangeUnbind{Source: x}, onDefault},
		{&codec.ExchangeUnbind{Destination: x}, onDefault},
	})
}

func TestExchangeBindingsAndConfirmSelectHonorNoWait(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	source, destination := []byte(c.exchange("fanout")), c.exchange("fanout")
	q := c.bind(c.queue(), destination, "")

	r.send(&codec.ExchangeBind{Source: source, Destination: []byte(destination), NoWait: true}, &codec.ConfirmSelect{NoWait: true})
	r.publish(&codec.BasicPublish{Exchange: source}, nil, []byte("bound"))
	equal(t, "confirm", expect[*codec.BasicAck](r).DeliveryTag, 1)
	r.send(&codec.ExchangeUnbind{Source: source, Destination: []byte(destination), NoWait: true})
	r.publish(&codec.BasicPublish{Exchange: source}, nil, []byte("unbound"))
	equal(t, "confirm", expect[*codec.BasicAck](r).DeliveryTag, 2)
	r.roundTrip()
	c.holds(q, "bound")
}

func TestAlternateExchangesTakeOnlyWhatMatchesNothing(t *testing.T) {
	t.Parallel()
	c := connect(t)
	last := c.exchange("fanout")
	second := c.exchangeWith("direct", alternate(last))
	first := c.exchangeWith("direct", alternate(second))
	inFirst, inSecond, inLast := c.bind(c.queue(), first, "1"), c.bind(c.queue(), second, "1", "2"), c.bind(c.queue(), last, "")
	for _, key := range numbers(3) {
		equal(t, "returned", c.returns(first, key, withHeaders(key, nil)), false)
	}
	c.holds(inFirst, "1")
	c.holds(inSecond, "2")
	d := c.get(inLast)
	equal(t, "delivery", []string{label(d), d.Exchange, d.RoutingKey}, []string{"3", first, "3"})
}

func TestMatchingExchangeBindingKeepsAMessageFromTheAlternate(t *testing.T) {
	t.Parallel()
	c := connect(t)
	fallback := c.exchange("fanout")
	x, q := c.exchangeWith("direct", alternate(fallback)), c.bind(c.queue(), fallback, "")
	c.link(x, c.exchange("fanout"), "dead end")
	equal(t, "returned", c.returns(x, "dead end", amqp.Publishing{}), true)
	c.holds(q)
}

func TestAlternateOfABoundExchangeAppliesThoughAnotherQueueMatched(t *testing.T) {
	t.Parallel()
	c := connect(t)
	entry, fallback := c.exchange("fanout"), c.exchange("fanout")
	c.link(entry, c.exchangeWith("direct", alternate(fallback)), "")
	matched, caught := c.bind(c.queue(), entry, ""), c.bind(c.queue(), fallback, "")
	c.publish(entry, "", "a")
	c.holds(matched, "a")
	c.holds(caught, "a")
}

func TestAlternateMayBeMissingOrCircular(t *testing.T) {
	t.Parallel()
	c, fallback := connect(t), unique()
	x := c.exchangeWith("direct", alternate(fallback))
	equal(t, "returned while missing", c.returns(x, "k", amqp.Publishing{}), true)
	must(t, c.ExchangeDeclare(fallback, "direct", false, false, true, false, alternate(x)))
	equal(t, "returned from the cycle", c.returns(x, "k", amqp.Publishing{}), true)
	q := c.bind(c.queue(), fallback, "k")
	c.publish(x, "k", "a")
	c.holds(q, "a")
}

func TestAlternateIsValidatedAndComparedOnRedeclare(t *testing.T) {
	t.Parallel()
	c := connect(t)
	declare := func(name string, args amqp.Table) error {
		return c.sibling().ExchangeDeclare(name, "direct", true, false, false, false, args)
	}
	x, fresh := c.exchangeWith("direct", alternate("a")), unique()
	must(t, declare(x, merged(alternate("a"), amqp.Table{"other": 1})))
	const differs = "inequivalent arg 'alternate-exchange' for %s: %s"
	failsPrecondition(t, declare(x, alternate("b")), differs, exchangeInVhost(x), "received 'b' but current is 'a'")
	failsPrecondition(t, declare(x, nil), differs, exchangeInVhost(x), "received none but current is the value 'a' of type 'longstr'")
	failsPrecondition(t, declare(fresh, amqp.Table{"alternate-exchange": 5}),
		"invalid type 'signedint' for arg 'alternate-exchange' in %s", exchangeInVhost(fresh))
}
