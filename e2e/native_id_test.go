package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	native "github.com/leveretmq/leveret/client"
)

func TestGivenIDIsTheSameInEveryQueueAndProtocol(t *testing.T) {
	t.Parallel()
	n, c := connectNative(t, shared), connect(t)
	exchange := n.exchange(native.Fanout, nil)
	queue := func(arguments native.Table) string {
		name := n.declare(native.Queue{Name: unique(), Durable: true, Arguments: arguments})
		must(t, n.Bind(n.ctx, native.Binding{Queue: name, Exchange: exchange}))
		return name
	}
	plain, pushed, got, counted, expired := queue(nil), queue(nil), queue(nil), queue(native.Table{"x-queue-type": "quorum"}), c.queue()
	queue(native.Table{"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": expired})
	// The expiration gives it notes, and there are properties on both sides of message-id.
	must(t, n.Publish(n.ctx, native.Message{Exchange: exchange, Body: []byte("m"), ContentType: "before", Expiration: "600000", AppID: "after"}))

	id := receive(t, n.subscribe(plain)).ID
	equal(t, "length of the id", len(id), 36)
	for how, d := range map[string]amqp.Delivery{"pushed": c.consume(pushed).gets("m"), "got": c.get(got), "expired": c.consume(expired).gets("m")} {
		equal(t, how, []string{d.ContentType, d.MessageId, d.AppId}, []string{"before", id, "after"})
	}
	deliveries := n.subscribe(counted)
	must(t, receive(t, deliveries).Reject(true))
	again := receive(t, deliveries)
	equal(t, "redelivery", []any{again.ID, again.Headers["x-delivery-count"]}, []any{id, int64(1)})
}

func TestHashExchangeHashesAGivenID(t *testing.T) {
	t.Parallel()
	n, c := connectNative(t, shared), connect(t)
	exchange, queues := n.exchange(hashType, native.Table{"hash-property": "message_id"}), []string{c.queue(), c.queue()}
	for _, queue := range queues {
		c.bind(queue, exchange, "1")
	}
	for range 64 {
		must(t, n.publish(exchange, "", "given"))
	}
	for _, queue := range queues {
		id := c.get(queue).MessageId
		before := c.inspect(queue).Messages
		must(t, n.Publish(n.ctx, native.Message{Exchange: exchange, ID: id}))
		equal(t, "messages where that id went before", c.inspect(queue).Messages, before+1)
	}
}

func TestMessagesCrossBetweenProtocolsThroughADelay(t *testing.T) {
	t.Parallel()
	n, c := connectNative(t, shared), connect(t)
	exchange, ours := c.delayedQueue()
	theirs := c.bind(c.queue(), exchange, "")
	must(t, n.Publish(n.ctx, native.Message{
		Exchange: exchange, Body: []byte("native"), AppID: "app", Headers: native.Table{"x-delay": 1},
	}))
	sub, deliveries := c.consume(ours), n.subscribe(theirs)
	classic, d := sub.gets("native"), receive(t, deliveries)
	equal(t, "length of the id", len(d.ID), 36)
	equal(t, "for AMQP", fmt.Sprint(classic.MessageId, classic.AppId, classic.Headers["x-delay"]), d.ID+"app-1")

	m := withDelay("classic", 1)
	m.MessageId = "id"
	c.send(exchange, "", m)
	d = receive(t, deliveries)
	equal(t, "from AMQP", []any{string(d.Body), d.ID, d.Headers}, []any{"classic", "id", native.Table{"x-delay": int64(-1)}})
}

func TestGivenIDSurvivesAPolicysTTL(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	u := manage(t).tenant("").permitAll()
	u.setPolicy("ttl", "^timed$", fmt.Sprint(`"message-ttl":`, distantMillis))
	n, c := connectNative(t, u.login(tenantPassword)), u.connect()
	c.bind(c.declareAs("timed"), "amq.fanout", "")
	c.bind(c.declareAs("plain"), "amq.fanout", "")
	must(t, n.publish("amq.fanout", "", "m"))
	equal(t, "id", c.get("timed").MessageId, receive(t, n.subscribe("plain")).ID)
}
