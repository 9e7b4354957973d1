package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// deliveryLimit returns the arguments of a quorum queue with that limit.
func deliveryLimit(n int) amqp.Table { return merged(quorumType, amqp.Table{"x-delivery-limit": n}) }

func TestQuorumQueueMustBeDurableSharedAndNamed(t *testing.T) {
	t.Parallel()
	q, args := []byte(unique()), codec.Table{}.AppendString("x-queue-type", "quorum")
	invalid := func(property string) string {
		return fmt.Sprintf("invalid property '%s' for %s", property, inVhost("queue", q))
	}
	checkRefusals(t, codec.PreconditionFailed, []refusal{
		{&codec.QueueDeclare{Queue: q, Arguments: args}, invalid("non-durable")},
		{&codec.QueueDeclare{Queue: q, Arguments: args, Exclusive: true}, invalid("exclusive-owner")},
		{&codec.QueueDeclare{Queue: q, Arguments: args, Exclusive: true, AutoDelete: true}, invalid("auto-delete")},
		{&codec.QueueDeclare{Arguments: args, Durable: true}, "Cannot declare a server-named queue for type rabbit_quorum_queue"},
	})
}

func TestQuorumQueueRefusesAConditionalDelete(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(quorumType)
	for _, flag := range []string{"if-unused", "if-empty"} {
		r := openRaw(t, shared)
		r.send(&codec.QueueDelete{Queue: []byte(q), IfUnused: flag == "if-unused", IfEmpty: flag == "if-empty"})
		text := fmt.Sprintf("cannot delete %s. queue.delete operations with %s flag set are not supported by quorum queues", queueInVhost(q), flag)
		equal(t, "close", r.closure(), closing(0, codec.NotImplemented, text, codec.IDQueueDelete))
	}
	must(t, c.lookUpQueue(q))
}

func TestQuorumQueueIgnoresTheExclusiveConsumerFlag(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(quorumType)
	for range 2 {
		_, err := c.Consume(q, "", false, true, false, false, nil)
		must(t, err)
	}
	equal(t, "consumers", c.inspect(q).Consumers, 2)
}

func TestDeliveryCountGrowsHoweverAMessageComesBack(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(quorumType)
	c.send("", q, withHeaders("a", amqp.Table{"own": "kept"}))
	want := amqp.Table{"own": "kept"}
	for i, giveBack := range []func(*client) error{
		func(s *client) error { return s.Reject(1, true) },
		func(s *client) error { return s.Nack(1, true, true) },
		func(s *client) error { return s.basicRecover(true) },
		func(s *client) error { return s.Close() },
		func(s *client) error { s.drop(); return nil },
	} {
		s := connect(t)
		d := s.get(q)
		equal(t, "headers", d.Headers, want)
		equal(t, "redelivered", d.Redelivered, i > 0)
		must(t, giveBack(s))
		c.awaitReady(q, 1)
		want["x-delivery-count"] = int64(i + 1)
	}
	equal(t, "headers", c.consume(q).gets("a*").Headers, want)
}

func TestClassicQueueAddsNoDeliveryCount(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith("a")
	must(t, c.get(q).Reject(true))
	equal(t, "headers", c.get(q).Headers, nil)
}

func TestDeliveryCountReplacesThePublishersOwn(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(deliveryLimit(2))
	c.send("", q, withHeaders("a", amqp.Table{"x-delivery-count": int64(7)}))
	sub := c.consume(q)
	must(t, sub.gets("a").Reject(true))
	equal(t, "headers", sub.gets("a*").Headers, amqp.Table{"x-delivery-count": int64(1)})
}

func TestDeliveryLimitAllowsThatManyRedeliveries(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{0, 1, 3} {
		c := connect(t)
		dead := c.queue()
		q := c.declare(deliveryLimit(limit), deadLettersTo(dead))
		c.publish("", q, "poison", "next")
		must(t, c.Qos(1, 0, false))
		sub := c.consume(q)
		must(t, sub.gets("poison").Reject(true))
		for range limit {
			must(t, sub.gets("poison*").Reject(true))
		}
		sub.gets("next")
		equal(t, "count on the dead letter", c.consume(dead).gets("poison").Headers["x-delivery-count"], nil)
	}
}

func TestClosedChannelsUseUpTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dead := c.queue()
	q := c.declare(deliveryLimit(1), deadLettersTo(dead))
	c.publish("", q, "a")
	for _, want := range []string{"a", "a*"} {
		s := c.sibling()
		s.consume(q).gets(want)
		must(t, s.Close())
	}
	c.consume(dead).gets("a")
	c.holds(q)
}

func TestQuorumQueueRedeliversInTheOrderOfReturn(t *testing.T) {
	t.Parallel()
	for limit, want := range map[int][]string{5: {"c*", "a*", "b*", "d"}, -1: {"d", "c*", "a*", "b*"}} {
		c := connect(t)
		q := c.declare(deliveryLimit(limit))
		c.publish("", q, "a", "b", "c", "d")
		first, second, third := c.get(q), c.get(q), c.get(q)
		for i, d := range []amqp.Delivery{third, first, second} {
			must(t, d.Reject(true))
			c.awaitReady(q, i+2)
		}
		c.holds(q, want...)
	}
}

func TestQuorumQueueSendsTwoUrgentMessagesForEachNormalOne(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ sent, want []string }{
		{[]string{"a", "b4", "c1", "d5", "e9", "f5", "g200", "h5"}, []string{"d5", "e9", "a", "f5", "g200", "b4", "h5", "c1"}},
		{[]string{"a5", "b5", "c5", "d5", "e", "f"}, []string{"a5", "b5", "c5", "d5", "e", "f"}},
	} {
		c := connect(t)
		q := c.declare(quorumType)
		c.send("", q, ranked(tc.sent...)...)
		c.holds(q, tc.want...)
	}
}

func TestQuorumQueueRejectsPublishesOnceItIsOverItsLimit(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(quorumType, maxLength(2), overflow("reject-publish"))
	accepted := c.offer(q, numbers(20)...)
	// RabbitMQ tells the publishing channel after the fact, so it may take a few more.
	if len(accepted) < 3 || len(accepted) > 10 {
		t.Fatalf("confirmed %v, want one message over the limit or a few", accepted)
	}
	c.holds(q, accepted...)
	eventually(t, func() error {
		if c.offer(q, "again") == nil {
			return fmt.Errorf("the empty queue %s still rejects", q)
		}
		return nil
	})
}
