package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestDefaultExchangeRoutesByQueueName(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, other := c.queue(), c.queue()
	c.publish("", q, "a", "b")
	c.publish("", unique(), "dropped")
	c.holds(q, "a", "b")
	c.holds(other)
}

func TestDirectExchangeMatchesTheWholeKey(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	red := c.bind(c.queue(), x, "red")
	both := c.bind(c.queue(), x, "red", "green")
	literal := c.bind(c.queue(), x, "#", "")

	for _, key := range []string{"red", "green", "Red", "red.dark", "#", ""} {
		c.publish(x, key, key)
	}
	c.holds(red, "red")
	c.holds(both, "red", "green")
	c.holds(literal, "#", "")
}

func TestFanoutExchangeCopiesToEveryBoundQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("fanout")
	var queues []string
	for _, key := range numbers(20) {
		queues = append(queues, c.bind(c.queue(), x, key))
	}
	c.publish(x, "ignored", "a", "b")
	for _, q := range queues {
		c.holds(q, "a", "b")
	}
}

func TestTopicExchangeMatchesWordsAndWildcards(t *testing.T) {
	t.Parallel()
	keys := []string{"", ".", "a", "b", "a.", "a.b", "b.a", "ab", "a..c", "a.b.c", "a.b.b.c", "a.*"}
	matches := map[string][]string{
		"#":       keys,
		"#.#":     keys,
		"#.*":     keys[1:],
		"":        {""},
		"a":       {"a"},
		"A":       nil,
		"a*":      nil,
		"*":       {"a", "b", "ab"},
		"a.b":     {"a.b"},
		"a.*":     {"a.", "a.b", "a.*"},
		"*.*":     {".", "a.", "a.b", "b.a", "a.*"},
		"a.#":     {"a", "a.", "a.b", "a..c", "a.b.c", "a.b.b.c", "a.*"},
		"#.a":     {"a", "b.a"},
		"a.*.c":   {"a..c", "a.b.c"},
		"a.#.c":   {"a..c", "a.b.c", "a.b.b.c"},
		"#.b.#":   {"b", "a.b", "b.a", "a.b.c", "a.b.b.c"},
		"#.b.*.c": {"a.b.b.c"},
	}
	c := connect(t)
	x := c.exchange("topic")
	queues := map[string]string{}
	for pattern := range matches {
		queues[pattern] = c.bind(c.queue(), x, pattern)
	}
	for _, key := range keys {
		c.publish(x, key, key)
	}
	for pattern, want := range matches {
		t.Run(fmt.Sprintf("%q", pattern), func(t *testing.T) { connect(t).holds(queues[pattern], want...) })
	}
}

func TestPredeclaredExchangesRoute(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for _, kind := range []string{"direct", "fanout", "topic"} {
		x, key := "amq."+kind, unique()
		must(t, c.ExchangeDeclare(x, kind, true, false, false, false, nil))
		q := c.bind(c.queue(), x, key)
		c.publish(x, key, kind)
		c.holds(q, kind)
		c.deleteQueue(q)
	}
}

func TestMessageReachesAQueueOnceHoweverManyBindingsMatch(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for _, kind := range []string{"direct", "fanout", "topic"} {
		x := c.exchange(kind)
		q := c.bind(c.queue(), x, "a.b", "a.*", "#", "#.b.#")
		must(t, c.QueueBind(q, "a.b", x, false, amqp.Table{"n": 1}))
		c.publish(x, "a.b", kind)
		c.holds(q, kind)
	}
}

func TestUnbindRemovesExactlyOneBinding(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"direct", "fanout", "topic"} {
		t.Run(kind, func(t *testing.T) {
			c := connect(t)
			x, args := c.exchange(kind), amqp.Table{"a": 1, "b": "two", "c": true}
			q, other := c.bind(c.queue(), x, "k", "k"), c.bind(c.queue(), x, "k")
			must(t, c.QueueBind(q, "k", x, false, args))

			must(t, c.QueueUnbind(q, "k", x, nil))
			must(t, c.QueueUnbind(q, "k", x, amqp.Table{"a": 2}))
			must(t, c.QueueUnbind(q, "other", x, args))
			c.publish(x, "k", "one binding left")

			must(t, c.QueueUnbind(q, "k", x, args))
			c.publish(x, "k", "none left")
			c.holds(q, "one binding left")
			c.holds(other, "one binding left", "none left")
		})
	}
}

func TestPublisherSeesTopologyChangedByAnotherConnection(t *testing.T) {
	t.Parallel()
	publisher, admin := connect(t), connect(t)
	x, q := admin.exchange("direct"), admin.queue()
	publisher.publish(x, "k", "before the bind")
	admin.bind(q, x, "k")
	publisher.publish(x, "k", "bound")

	must(t, admin.ExchangeDelete(x, false, false))
	must(t, admin.ExchangeDeclare(x, "fanout", false, false, false, false, nil))
	publisher.publish(x, "k", "the bindings went with the exchange")
	admin.bind(q, x, "other")
	publisher.publish(x, "k", "bound again")
	publisher.publish("", q, "by name")
	admin.holds(q, "bound", "bound again", "by name")

	admin.deleteQueue(q)
	_, err := admin.QueueDeclare(q, false, false, false, false, nil)
	must(t, err)
	publisher.publish("", q, "to the new queue")
	admin.holds(q, "to the new queue")
}

func TestAutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	t.Parallel()
	removals := map[string]func(c *client, q, x string){
		"unbind":       func(c *client, q, x string) { must(c.t, c.QueueUnbind(q, "b", x, nil)) },
		"queue delete": func(c *client, q, _ string) { c.deleteQueue(q) },
		"auto-delete":  func(c *client, q, _ string) { must(c.t, c.Cancel(c.consume(q).tag, false)) },
	}
	for name, remove := range removals {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			x, q := unique(), c.autoDeleteQueue()
			must(t, c.ExchangeDeclare(x, "topic", false, true, false, false, nil))
			must(t, c.QueueUnbind(q, "never bound", x, nil))
			c.bind(q, x, "a", "b")
			must(t, c.QueueUnbind(q, "a", x, nil))
			must(t, c.lookUpExchange(x))

			remove(c, q, x)
			awaitGone(t, c.lookUpExchange, x)
		})
	}
}

func TestExchangeWithoutBindingsCountsAsUnused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("direct")
	c.deleteQueue(c.bind(c.queue(), x, "k"))
	must(t, c.ExchangeDelete(x, true, false))
	refused(t, c.lookUpExchange(x), amqp.NotFound)
}
