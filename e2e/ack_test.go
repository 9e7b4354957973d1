package e2e

import (
	"errors"
	"testing"
)

func TestSettlingDecidesWhatComesBack(t *testing.T) {
	t.Parallel()
	// Each case starts with 1 to 4 unacked, under those tags, and 5 ready.
	cases := []struct {
		name   string
		settle func(c *client) error
		// ready is what can be had at once; unacked is what a close then brings back.
		ready, unacked []string
	}{
		{"ack", func(c *client) error { return c.Ack(2, false) },
			[]string{"5"}, []string{"1*", "3*", "4*"}},
		{"ack multiple", func(c *client) error { return c.Ack(3, true) },
			[]string{"5"}, []string{"4*"}},
		{"ack multiple over a gap", func(c *client) error { return errors.Join(c.Ack(2, false), c.Ack(3, true)) },
			[]string{"5"}, []string{"4*"}},
		{"ack backwards", func(c *client) error { return errors.Join(c.Ack(4, false), c.Ack(3, false), c.Ack(1, false)) },
			[]string{"5"}, []string{"2*"}},
		{"ack everything twice", func(c *client) error { return errors.Join(c.Ack(0, true), c.Ack(0, true)) },
			[]string{"5"}, nil},
		{"reject", func(c *client) error { return c.Reject(2, false) },
			[]string{"5"}, []string{"1*", "3*", "4*"}},
		{"reject and requeue", func(c *client) error { return c.Reject(2, true) },
			[]string{"2*", "5"}, []string{"1*", "3*", "4*"}},
		{"nack", func(c *client) error { return c.Nack(2, false, false) },
			[]string{"5"}, []string{"1*", "3*", "4*"}},
		{"nack multiple", func(c *client) error { return c.Nack(3, true, false) },
			[]string{"5"}, []string{"4*"}},
		{"requeue multiple over a gap", func(c *client) error { return errors.Join(c.Ack(2, false), c.Nack(3, true, true)) },
			[]string{"1*", "3*", "5"}, []string{"4*"}},
		{"requeue everything", func(c *client) error { return c.Nack(0, true, true) },
			[]string{"1*", "2*", "3*", "4*", "5"}, nil},
		{"requeue out of order", func(c *client) error { return errors.Join(c.Reject(3, true), c.Reject(1, true), c.Reject(4, true)) },
			[]string{"1*", "3*", "4*", "5"}, []string{"2*"}},
		{"recover", func(c *client) error { return errors.Join(c.Ack(2, false), c.basicRecover(true)) },
			[]string{"1*", "3*", "4*", "5"}, nil},
	}
	sources := map[string]func(c *client, q string){
		"get": func(c *client, q string) {
			for range 4 {
				c.get(q)
			}
		},
		"consume": func(c *client, q string) {
			must(c.t, c.Qos(4, 0, false))
			sub := c.consume(q)
			sub.gets(numbers(4)...)
			must(c.t, c.Cancel(sub.tag, false))
		},
	}
	for _, tc := range cases {
		for source, take := range sources {
			t.Run(tc.name+" after "+source, func(t *testing.T) {
				c := connect(t)
				q := c.durableQueue()
				c.persist("", q, numbers(5)...)
				take(c, q)

				must(t, tc.settle(c))
				c.holds(q, tc.ready...)

				must(t, c.Close())
				c = c.sibling()
				c.awaitReady(q, len(tc.unacked))
				c.holds(q, tc.unacked...)
			})
		}
	}
}

func TestOneNackSpansQueues(t *testing.T) {
	t.Parallel()
	c := connect(t)
	a, b := c.queueWith("a1", "a2"), c.queueWith("b1", "b2")
	for _, q := range []string{a, b, a, b} {
		c.get(q)
	}
	must(t, c.Nack(3, true, true))
	c.holds(a, "a1*", "a2*")
	c.holds(b, "b1*")
}

func TestRequeuedMessageIsPushedAgainUnderANewTag(t *testing.T) {
	t.Parallel()
	c := connect(t)
	sub := c.consume(c.queueWith("a"))
	must(t, sub.gets("a").Nack(false, true))
	equal(t, "tag after a nack", sub.gets("a*").DeliveryTag, 2)
	must(t, c.basicRecover(true))
	equal(t, "tag after a recover", sub.gets("a*").DeliveryTag, 3)
}

func TestUnackedMessagesReturnWhenTheirChannelEnds(t *testing.T) {
	t.Parallel()
	forEachEnding(t, func(t *testing.T, end func(*client)) {
		c, heir := connect(t), connect(t)
		q := c.queueWith(numbers(5)...)
		c.get(q)
		must(t, c.Qos(3, 0, false))
		c.consume(q).gets("2", "3", "4")

		end(c)
		heir.awaitReady(q, 5)
		heir.holds(q, "1*", "2*", "3*", "4*", "5")
	})
}

func TestWaitingConsumerInheritsUnackedMessages(t *testing.T) {
	t.Parallel()
	forEachEnding(t, func(t *testing.T, end func(*client)) {
		c := connect(t)
		q := c.queueWith(numbers(3)...)
		c.consume(q).gets("1", "2", "3")
		heir := connect(t).consume(q)

		end(c)
		heir.gets("1*", "2*", "3*")
	})
}

func TestAutoAckedMessagesDoNotReturn(t *testing.T) {
	t.Parallel()
	c, heir := connect(t), connect(t)
	q := c.queueWith("manual", "automatic")
	c.get(q)
	c.consumeAutoAck(q).gets("automatic")

	must(t, c.Close())
	heir.awaitReady(q, 1)
	heir.holds(q, "manual*")
}
