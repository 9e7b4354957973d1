package e2e

import (
	"strconv"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestConsumerGetsTheBacklogAndThenLiveMessages(t *testing.T) {
	t.Parallel()
	publisher, c := connect(t), connect(t)
	x := publisher.exchange("topic")
	q := publisher.bind(publisher.queue(), x, "#")
	bodies := numbers(2000)
	publisher.publish(x, "a.b", bodies[:1000]...)
	sub := c.consumeAutoAck(q)
	publisher.publish(x, "a.b", bodies[1000:]...)

	for i, body := range bodies {
		d := sub.gets(body)
		equal(t, "delivery tag", d.DeliveryTag, uint64(i+1))
		equal(t, "envelope", []string{d.ConsumerTag, d.Exchange, d.RoutingKey}, []string{sub.tag, x, "a.b"})
	}
}

func TestConsumersTakeTurns(t *testing.T) {
	t.Parallel()
	const rounds = 10
	publisher := connect(t)
	q := publisher.queue()
	subs := []consumer{publisher.consume(q), connect(t).consume(q), connect(t).consumeAutoAck(q)}
	publisher.publish("", q, numbers(rounds*len(subs))...)

	for _, sub := range subs {
		first, err := strconv.Atoi(label(sub.next()))
		must(t, err)
		for round := 1; round < rounds; round++ {
			sub.gets(strconv.Itoa(first + round*len(subs)))
		}
	}
}

func TestDeliveryTagsCountPerChannel(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(4)...)
	equal(t, "tag of a get", c.get(q).DeliveryTag, 1)
	d, _, err := c.Get(q, true)
	must(t, err)
	equal(t, "tag of an auto-ack get", d.DeliveryTag, 2)
	equal(t, "tag on another channel", c.sibling().get(q).DeliveryTag, 1)
	equal(t, "tag of a delivery", c.consume(q).next().DeliveryTag, 3)
}

func TestGetSeesWhatItsChannelJustPublished(t *testing.T) {
	t.Parallel()
	c := connect(t).unconfirmedSibling()
	q := c.durableQueue()
	for round := range 20 {
		for _, m := range messages(amqp.Transient+uint8(round%2), numbers(2)) {
			must(t, c.Publish("", q, false, false, m))
		}
		d := c.get(q)
		equal(t, "body", label(d), "1")
		equal(t, "messages left", d.MessageCount, 1)
		equal(t, "envelope", []string{d.Exchange, d.RoutingKey}, []string{"", q})
		c.holds(q, "2")
	}
}

func TestCancelStopsDeliveriesAndLeavesUnackedWithTheChannel(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith("1", "2")
	sub := c.consume(q)
	first, second := sub.gets("1"), sub.gets("2")

	must(t, c.Cancel(sub.tag, false))
	c.publish("", q, "3")
	equal(t, "queue", c.inspect(q), amqp.Queue{Name: q, Messages: 1})

	must(t, first.Ack(false))
	must(t, second.Reject(true))
	c.holds(q, "2*", "3")
}

func TestCancelInMidStreamLosesNothingUnderAutoAck(t *testing.T) {
	t.Parallel()
	c := connect(t)
	bodies := numbers(5000)
	q := c.queueWith(bodies...)

	var got []string
	for len(got) < len(bodies) {
		sub := c.consumeAutoAck(q)
		got = append(got, label(sub.next()))
		must(t, c.Cancel(sub.tag, false))
		for d := range sub.deliveries {
			got = append(got, label(d))
		}
	}
	equal(t, "deliveries", got, bodies)
}

func TestConsumerIsToldWhenItsQueueIsDeleted(t *testing.T) {
	t.Parallel()
	c, admin := connect(t), connect(t)
	q := c.queue()
	cancelled := c.NotifyCancel(make(chan string, 1))
	sub := c.consume(q)

	admin.deleteQueue(q)
	equal(t, "cancelled tag", receive(t, cancelled), sub.tag)

	deliveries, err := c.Consume(c.queueWith("a"), sub.tag, true, false, false, false, nil)
	must(t, err)
	equal(t, "delivery under the freed tag", label(receive(t, deliveries)), "a")
}

func TestExclusiveConsumerKeepsOthersOutUntilItGoes(t *testing.T) {
	t.Parallel()
	c, other := connect(t), connect(t)
	q := c.queueWith("a")
	deliveries, err := c.Consume(q, "sole", true, true, false, false, nil)
	must(t, err)
	equal(t, "delivery", label(receive(t, deliveries)), "a")

	_, err = other.sibling().Consume(q, "", true, false, false, false, nil)
	refused(t, err, amqp.AccessRefused)
	other.holds(q)

	must(t, c.Cancel("sole", false))
	c.publish("", q, "b")
	other.consume(q).gets("b")
}

func TestNoLocalIsIgnored(t *testing.T) {
	t.Parallel()
	c := connect(t)
	deliveries, err := c.Consume(c.queueWith("own"), "", true, false, true, false, nil)
	must(t, err)
	equal(t, "delivery", label(receive(t, deliveries)), "own")
}
