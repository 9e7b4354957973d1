package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func maxPriority(n int) amqp.Table { return amqp.Table{"x-max-priority": n} }

func TestMessagesLeaveByPriorityAndThenByAge(t *testing.T) {
	t.Parallel()
	cases := map[string]struct {
		args amqp.Table
		want []string
	}{
		"all levels":        {maxPriority(255), []string{"c255", "b3", "e3", "d1", "a", "f"}},
		"above the maximum": {maxPriority(3), []string{"b3", "c255", "e3", "d1", "a", "f"}},
		"zero acts as one":  {maxPriority(0), []string{"b3", "c255", "d1", "e3", "a", "f"}},
		"no maximum":        {nil, []string{"a", "b3", "c255", "d1", "e3", "f"}},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			q := c.declare(tc.args)
			c.send("", q, ranked("a", "b3", "c255", "d1", "e3", "f")...)
			sub := c.consume(q)
			for _, m := range ranked(tc.want...) {
				equal(t, "priority", sub.gets(string(m.Body)).Priority, m.Priority)
			}
		})
	}
}

func TestUrgentMessageOvertakesTheBacklogOfABusyConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(maxPriority(5))
	c.send("", q, ranked("a1", "b1")...)
	must(t, c.Qos(1, 0, false))
	sub := c.consume(q)
	busy := sub.gets("a1")
	c.send("", q, ranked("c5")...)
	must(t, busy.Ack(false))
	must(t, sub.gets("c5").Ack(false))
	sub.gets("b1")
}

func TestRequeuedMessageReturnsToItsPlaceInItsPriority(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(maxPriority(5))
	c.send("", q, ranked("a1", "b1", "c3")...)
	c.get(q)
	last := c.get(q)
	c.send("", q, ranked("d3", "e5")...)
	must(t, last.Nack(true, true))
	c.holds(q, "e5", "c3*", "d3", "a1*", "b1")
}

func TestCountsAndPurgeCoverEveryPriority(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(maxPriority(5))
	c.send("", q, ranked("a", "b2", "c4", "d5")...)
	equal(t, "count", c.inspect(q).Messages, 4)
	equal(t, "count in get-ok", c.get(q).MessageCount, 3)
	equal(t, "purged", c.purge(q), 3)
	c.holds(q)
}

func TestLengthLimitSparesNoPriority(t *testing.T) {
	t.Parallel()
	for _, limit := range []amqp.Table{maxLength(2), maxBytes(4)} {
		for mode, kept := range map[string][]string{"drop-head": {"a1", "c0"}, "reject-publish": {"b3", "a1"}} {
			c := connect(t)
			q := c.declare(maxPriority(3), limit, overflow(mode))
			for _, m := range ranked("a1", "b3", "c0", "d2") {
				c.confirmed("", q, false, m)
			}
			c.holds(q, kept...)
		}
	}
}

func TestEveryPriorityExpiresAndDeadLettersKeepTheirs(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dead := c.declare(maxPriority(5))
	q := c.declare(maxPriority(5), messageTTL(briefMillis), deadLettersTo(dead))
	c.send("", q, ranked("a1", "b5", "c", "d3")...)
	c.awaitReady(dead, 4)
	c.holds(dead, "b5", "d3", "a1", "c")
	c.holds(q)
}
