package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// These tests cover where Leveret differs from RabbitMQ.

func TestBrokerNamesItselfAndTheRabbitMQLevelItMatches(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	properties := connect(t).conn.Properties
	equal[any](t, "product", properties["product"], "Leveret")
	equal[any](t, "version", properties["version"], "4.2.0")
	if release, _ := properties["leveret_version"].(string); release == "" {
		t.Fatalf("no leveret_version in %v", properties)
	}
}

func TestMissingFeaturesAreRefusedByName(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	q := connect(t).queue()
	number := func(name string) codec.Table { return codec.Table{}.AppendInt(name, 5) }
	text := codec.Table(nil).AppendString
	queue := func(args codec.Table) []byte {
		return on(1, &codec.QueueDeclare{Queue: []byte(unique()), Durable: true, Arguments: args})
	}
	exchange := func(kind string, args codec.Table) []byte {
		return on(1, &codec.ExchangeDeclare{Exchange: []byte(unique()), Type: []byte(kind), Arguments: args})
	}
	message := func(properties codec.PropertyValues) []byte {
		return append(on(1, to(q)), contentHeader(1, 0, properties.Append(nil)...)...)
	}
	copies := func(header string) []byte {
		return message(codec.PropertyValues{Headers: codec.Table{}.AppendArray(header, codec.Array{}.AppendString(q))})
	}
	for name, frames := range map[string][]byte{
		"tx.select":                on(1, &codec.TxSelect{}),
		"exchange.bind":            on(1, &codec.ExchangeBind{Destination: []byte("amq.topic"), Source: []byte("amq.direct")}),
		"headers":                  exchange("headers", nil),
		"alternate-exchange":       exchange("direct", text("alternate-exchange", "amq.fanout")),
		"x-message-ttl":            queue(number("x-message-ttl")),
		"x-expires":                queue(number("x-expires")),
		"x-max-length":             queue(number("x-max-length")),
		"x-max-length-bytes":       queue(number("x-max-length-bytes")),
		"x-max-priority":           queue(number("x-max-priority")),
		"x-delivery-limit":         queue(number("x-delivery-limit")),
		"x-overflow":               queue(text("x-overflow", "reject-publish")),
		"x-dead-letter-exchange":   queue(text("x-dead-letter-exchange", "amq.fanout")),
		"x-single-active-consumer": queue(codec.Table{}.AppendBool("x-single-active-consumer", true)),
		"quorum":                   queue(text("x-queue-type", "quorum")),
		"stream":                   queue(text("x-queue-type", "stream")),
		"x-priority":               on(1, &codec.BasicConsume{Queue: []byte(q), Arguments: number("x-priority")}),
		"amq.rabbitmq.reply-to":    on(1, &codec.BasicConsume{Queue: []byte("amq.rabbitmq.reply-to"), NoAck: true}),
		"expiration":               message(codec.PropertyValues{Expiration: []byte("1000")}),
		"CC":                       copies("CC"),
		"BCC":                      copies("BCC"),
	} {
		t.Run(name, func(t *testing.T) {
			r := openRaw(t, shared)
			r.write(frames)
			got := r.closure()
			withCode(codec.NotImplemented)(t, got)
			contains(t, "text", got.text, name)
		})
	}
	connect(t).holds(q)
}

func TestArgumentsWithNothingToDoOnOneNodeAreAccepted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	for name, value := range map[string]any{
		"x-ha-policy":                 "all",
		"ha-mode":                     "all",
		"x-queue-master-locator":      "min-masters",
		"x-queue-leader-locator":      "balanced",
		"x-quorum-initial-group-size": 3,
		"x-quorum-target-group-size":  3,
		"x-queue-mode":                "lazy",
		"x-queue-version":             1,
		"x-dead-letter-strategy":      "at-least-once",
		"x-queue-type":                "classic",
	} {
		t.Run(name, func(t *testing.T) {
			c, q := connect(t), unique()
			for range 2 {
				_, err := c.QueueDeclare(q, true, false, false, false, amqp.Table{name: value})
				must(t, err)
			}
			c.persist("", q, "a")
			c.holds(q, "a")
		})
	}
}

func TestTuningOfOldClientsIsAccepted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	q := connect(t).queue()
	r := dialRaw(t, shared).open(codec.ConnectionTuneOk{ChannelMax: 0, FrameMax: codec.FrameMinSize})
	r.callOn(defaultChannelMax, &codec.ChannelOpen{})
	r.stream(to(q), 100*kib).publish(2)
	r.drain(q, 100*kib).consume(2)
}

func TestCeleryGetsOneResizableWindowPerChannel(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connectTo(t, shared, amqp.Config{Properties: amqp.Table{"product": "py-amqp"}})
	first, second := c.queueWith("a"), c.queueWith(numbers(5)...)
	must(t, c.Qos(2, 0, false))
	c.consume(first).gets("a")
	sub := c.consume(second)
	sub.gets("1")
	c.awaitReady(second, 4)

	must(t, c.Qos(4, 0, false))
	sub.gets("2", "3")
	c.awaitReady(second, 2)
}

func TestBodiesMayHave128MiBAndNoMore(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("moves 384 MiB")
	}
	const limit = 128 * mib
	b := startBroker(t)
	q, r := b.connect().durableQueue(), openRaw(t, b.uri)

	r.publish(to(q), persistentProperties, make([]byte, limit+1))
	text := fmt.Sprintf("message size %d is larger than configured max size %d", limit+1, limit)
	equal(t, "close", r.closure(), closing(1, codec.PreconditionFailed, text, codec.IDBasicPublish))
	r.reopen()

	r.stream(to(q), limit).publish(1)
	r.drain(q, limit).consume(1)
}
