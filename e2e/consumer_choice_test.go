package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

var singleActive = amqp.Table{"x-single-active-consumer": true}

func consumerPriority(n int) amqp.Table { return amqp.Table{"x-priority": n} }

func TestLowerPriorityConsumerGetsOnlyWhatHigherOnesHaveNoRoomFor(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := c.declare(kind)
		must(t, c.Qos(2, 0, false))
		low, unstated, high := c.consumeWith(q, consumerPriority(-1)), c.consume(q), c.consumeWith(q, consumerPriority(10))
		c.publish("", q, numbers(7)...)
		last := high.gets("1", "2")
		unstated.gets("3", "4")
		low.gets("5", "6")
		must(t, last.Ack(false))
		high.gets("7")
	})
}

func TestConsumersOfOnePriorityTakeTurnsUntilTheyGo(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := c.declare(kind)
		low, first, second := c.consume(q), c.consumeWith(q, consumerPriority(1)), c.consumeWith(q, consumerPriority(1))
		c.publish("", q, numbers(4)...)
		first.gets("1", "3")
		second.gets("2", "4")
		must(t, c.Cancel(first.tag, false))
		must(t, c.Cancel(second.tag, false))
		c.publish("", q, "5")
		low.gets("5")
	})
}

func TestSingleActiveConsumerGetsEverythingEvenWhileItIsFull(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := c.declare(kind, singleActive)
		must(t, c.Qos(1, 0, false))
		active := c.consume(q)
		c.consume(q)
		c.publish("", q, "a", "b", "c")
		c.awaitReady(q, 2)
		for _, body := range []string{"a", "b", "c"} {
			must(t, active.gets(body).Ack(false))
		}
	})
}

func TestWaitingConsumersTakeOverInTheOrderTheyCame(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q, other := c.declare(kind, singleActive), connect(t)
		first, second, third := c.consume(q), other.consume(q), c.consume(q)
		c.publish("", q, "a")
		first.gets("a")

		must(t, c.Cancel(first.tag, false))
		c.publish("", q, "b")
		second.gets("b")

		other.drop()
		third.gets("b*")
	})
}

func TestWaitingConsumerThatLeavesIsPassedOver(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := c.declare(kind, singleActive)
		active, next, middle, last := c.consume(q), c.consume(q), c.consume(q), c.consume(q)
		must(t, c.Cancel(middle.tag, false))
		must(t, c.Cancel(next.tag, false))
		c.publish("", q, "a")
		must(t, active.gets("a").Ack(false))

		must(t, c.Cancel(active.tag, false))
		c.publish("", q, "b")
		last.gets("b")
	})
}

func TestClassicSingleActiveQueueIgnoresPriorityAndAllowsGet(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(singleActive)
	_, err := c.sibling().Consume(q, "", false, true, false, false, nil)
	equal(t, "text", refused(t, err, amqp.AccessRefused), "ACCESS_REFUSED - "+queueInVhost(q)+" in exclusive use")

	must(t, c.Qos(1, 0, false))
	active := c.consume(q)
	c.consumeWith(q, consumerPriority(5))
	equal(t, "consumers", c.inspect(q).Consumers, 2)
	c.publish("", q, "a", "b", "c")
	must(t, active.gets("a").Ack(false))
	active.gets("b")
	c.holds(q, "c")
}

func TestQuorumSingleActiveConsumerYieldsToAHigherOneOnceSettled(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(quorumType, singleActive)
	low := c.consume(q)
	c.publish("", q, "a")
	held := low.gets("a")

	high := c.consumeWith(q, consumerPriority(5))
	c.publish("", q, "b")
	c.awaitReady(q, 1)
	must(t, held.Ack(false))
	high.gets("b")
}

func TestQuorumSingleActiveQueueRefusesGet(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(quorumType, singleActive)
	_, _, err := c.Get(q, true)
	contains(t, "text", refused(t, err, amqp.ResourceLocked), "cannot obtain access to locked "+queueInVhost(q))
}

func TestWaitingConsumersAreToldWhenTheirQueueIsDeleted(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, cancels := c.declare(singleActive), c.NotifyCancel(make(chan string, 2))
	active, waiting := c.consume(q), c.consume(q)
	connect(t).deleteQueue(q)
	told := map[string]bool{receive(t, cancels): true, receive(t, cancels): true}
	equal(t, "tags", told, map[string]bool{active.tag: true, waiting.tag: true})
}
