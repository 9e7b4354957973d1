package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

const directReplyTo = "amq.rabbitmq.reply-to"

// ask sends a request through the queue, and returns the reply address that the server sees.
func (c *client) ask(server *client, queue string) string {
	c.t.Helper()
	c.send("", queue, amqp.Publishing{ReplyTo: directReplyTo})
	address := server.get(queue).ReplyTo
	contains(c.t, "reply address", address, directReplyTo+".")
	return address
}

func TestDirectRepliesReachTheChannelThatAsked(t *testing.T) {
	t.Parallel()
	server, first := connect(t), connect(t)
	q, second := server.queue(), first.sibling()
	firstReplies, secondReplies := first.consumeAutoAck(directReplyTo), second.consumeAutoAck(directReplyTo)
	toFirst, toSecond := first.ask(server, q), second.ask(server, q)
	equal(t, "address of a later request", first.ask(server, q), toFirst)

	equal(t, "returned", server.returns("", toSecond, amqp.Publishing{CorrelationId: "id", Body: []byte("b")}), false)
	server.persist("", toFirst, "1", "2", "3")
	firstReplies.gets("1", "2", "3")
	d := secondReplies.gets("b")
	equal(t, "reply", []string{d.Exchange, d.RoutingKey, d.CorrelationId}, []string{"", toSecond, "id"})
}

func TestDirectRepliesOfEverySizeArriveIntact(t *testing.T) {
	t.Parallel()
	server, c := connect(t), connect(t)
	replies := c.consumeAutoAck(directReplyTo)
	address := c.ask(server, server.queue())
	for _, size := range []int{0, 200 * kib, 2 * mib} {
		server.persist("", address, string(payload(1, size)))
		must(t, checkPayload(replies.next().Body, 1, size))
	}
}

func TestReplyAddressLooksLikeAQueueWhileItsConsumerLives(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*client, consumer) error{
		"cancel": func(c *client, sub consumer) error { return c.Cancel(sub.tag, false) },
		"close":  func(c *client, _ consumer) error { return c.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			server, c := connect(t), connect(t)
			replies := c.consumeAutoAck(directReplyTo)
			address := c.ask(server, server.queue())
			equal(t, "declare-ok", server.inspect(address), amqp.Queue{Name: address, Consumers: 1})
			must(t, end(c, replies))
			awaitGone(t, server.lookUpQueue, address)
			server.publish("", address, "too late")
		})
	}
}

func TestReplyConsumerCanBeReplaced(t *testing.T) {
	t.Parallel()
	server, c := connect(t), connect(t)
	must(t, c.Cancel(c.consumeAutoAck(directReplyTo).tag, false))
	replies := c.consumeAutoAck(directReplyTo)
	server.publish("", c.ask(server, server.queue()), "a")
	replies.gets("a")
}

func TestReplyPseudoQueueCanBeDeclaredButNotRead(t *testing.T) {
	t.Parallel()
	c, want := connect(t), amqp.Queue{Name: directReplyTo, Consumers: 1}
	equal(t, "passive declare-ok", c.inspect(directReplyTo), want)
	got, err := c.QueueDeclare(directReplyTo, false, false, false, false, nil)
	must(t, err)
	equal(t, "declare-ok", got, want)

	name, notFound := []byte(directReplyTo), "no "+queueInVhost(directReplyTo)
	checkRefusals(t, codec.NotFound, []refusal{
		{&codec.BasicGet{Queue: name}, notFound},
		{&codec.QueueBind{Queue: name, Exchange: []byte("amq.direct")}, notFound},
	})
}

func TestDirectReplyToNeedsExactlyOneAutoAckConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	_, err := c.sibling().Consume(directReplyTo, "", false, false, false, false, nil)
	failsPrecondition(t, err, "reply consumer cannot acknowledge")

	c.consumeAutoAck(directReplyTo)
	q, other := c.queue(), c.unconfirmedSibling()
	err = other.closes(func() error { return other.Publish("", q, false, false, amqp.Publishing{ReplyTo: directReplyTo}) })
	failsPrecondition(t, err, "fast reply consumer does not exist")

	_, err = c.Consume(directReplyTo, "", true, false, false, false, nil)
	failsPrecondition(t, err, "reply consumer already set")
}

func TestReplyConsumerHonorsNoWait(t *testing.T) {
	t.Parallel()
	server, r := connect(t), openRaw(t, shared)
	q, tag := server.queue(), []byte("tag")
	r.send(&codec.BasicConsume{Queue: []byte(directReplyTo), ConsumerTag: tag, NoAck: true, NoWait: true})
	r.publish(to(q), (&codec.PropertyValues{ReplyTo: []byte(directReplyTo)}).Append(nil), nil)
	server.publish("", server.consume(q).next().ReplyTo, "a")
	d, body := r.delivery()
	equal(t, "reply", []string{string(d.ConsumerTag), string(body)}, []string{"tag", "a"})
	r.send(&codec.BasicCancel{ConsumerTag: tag, NoWait: true})
	r.roundTrip()
}
