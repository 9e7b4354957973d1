package e2e

import "testing"

// These tests show that a consumer was sent no more by what is still ready in its queue.

func TestPrefetchLimitsEachConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(10)...)
	must(t, c.Qos(2, 0, false))
	first := c.consume(q)
	first.gets("1", "2")
	second := c.consume(q)
	second.gets("3", "4")
	c.awaitReady(q, 6)

	must(t, c.Ack(3, false))
	second.gets("5")
	must(t, c.Ack(2, true))
	first.gets("6", "7")
	must(t, c.Reject(4, false))
	second.gets("8")
	must(t, c.Reject(5, true))
	second.gets("5*")
	c.awaitReady(q, 2)
}

func TestPrefetchIsFixedWhenAConsumerStarts(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(10)...)
	must(t, c.Qos(1, 0, false))
	c.consume(q).gets("1")
	must(t, c.Qos(3, 0, false))
	c.consume(q).gets("2", "3", "4")
	c.awaitReady(q, 6)
}

func TestFullConsumerIsPassedOver(t *testing.T) {
	t.Parallel()
	slow, fast := connect(t), connect(t)
	q := slow.queueWith("held")
	must(t, slow.Qos(1, 0, false))
	slow.consume(q).gets("held")

	sub := fast.consume(q)
	fast.publish("", q, numbers(10)...)
	sub.gets(numbers(10)...)
}

func TestAutoAckConsumerIgnoresPrefetch(t *testing.T) {
	t.Parallel()
	for _, global := range []bool{false, true} {
		c := connect(t)
		must(t, c.Qos(1, 0, global))
		c.consumeAutoAck(c.queueWith(numbers(5)...)).gets(numbers(5)...)
	}
}

func TestGetNeitherObeysNorUsesPrefetch(t *testing.T) {
	t.Parallel()
	for _, global := range []bool{false, true} {
		c := connect(t)
		q := c.queueWith(numbers(5)...)
		must(t, c.Qos(1, 0, global))
		c.get(q)
		c.consume(q).gets("2")
		must(t, c.get(q).Ack(false))
		c.awaitReady(q, 2)
	}
}

func TestGlobalPrefetchIsSharedAcrossQueues(t *testing.T) {
	t.Parallel()
	c := connect(t)
	a, b := c.queueWith("a1", "a2"), c.queueWith(numbers(5)...)
	must(t, c.Qos(3, 0, true))
	c.consume(a).gets("a1", "a2")
	sub := c.consume(b)
	sub.gets("1")
	c.awaitReady(b, 4)

	must(t, c.Ack(2, true))
	sub.gets("2", "3")
	c.awaitReady(b, 2)
}

func TestIdleConsumerTakesNothingFromTheGlobalWindow(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.Qos(2, 0, true))
	c.consume(c.queue())
	c.consume(c.queueWith(numbers(3)...)).gets("1", "2")
}

func TestGlobalPrefetchChangesAtOnce(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(8)...)
	must(t, c.Qos(1, 0, true))
	sub := c.consume(q)
	sub.gets("1")

	must(t, c.Qos(3, 0, true))
	sub.gets("2", "3")
	c.awaitReady(q, 5)

	must(t, c.Qos(1, 0, true))
	must(t, c.Ack(3, true))
	sub.gets("4")
	c.awaitReady(q, 4)

	must(t, c.Qos(0, 0, true))
	sub.gets("5", "6", "7", "8")
}

func TestGlobalAndPerConsumerPrefetchBothApply(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(6)...)
	must(t, c.Qos(2, 0, false))
	must(t, c.Qos(3, 0, true))
	c.consume(q).gets("1", "2")
	c.consume(q).gets("3")
	c.awaitReady(q, 3)
}

func TestPerConsumerPrefetchLiftsTheGlobalOne(t *testing.T) {
	t.Parallel()
	c := connect(t)
	must(t, c.Qos(1, 0, true))
	sub := c.consume(c.queueWith(numbers(4)...))
	sub.gets("1")
	must(t, c.Qos(2, 0, false))
	sub.gets("2", "3", "4")
}

func TestCancelledConsumersMessagesStillFillTheGlobalWindow(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(5)...)
	must(t, c.Qos(2, 0, true))
	old := c.consume(q)
	old.gets("1", "2")
	must(t, c.Cancel(old.tag, false))

	sub := c.consume(q)
	must(t, c.Ack(1, false))
	sub.gets("3")
	c.awaitReady(q, 2)
}
