package e2e

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// A refusal is a request that must fail, and the text that follows the code's name.
type refusal struct {
	request codec.Method
	text    string
}

// inVhost names a queue or an exchange as reply texts do.
func inVhost(kind string, name []byte) string {
	return fmt.Sprintf("%s '%s' in vhost '%s'", kind, name, shared.Vhost)
}

func closing(channel uint16, code codec.ReplyCode, text string, culprit codec.MethodID) closure {
	return closure{channel, code, code.String() + " - " + text, culprit}
}

// request sends a method, with an empty message if it is a publish.
func (r *raw) request(m codec.Method) {
	r.t.Helper()
	if publish, ok := m.(*codec.BasicPublish); ok {
		r.publish(publish, nil, nil)
	} else {
		r.send(m)
	}
}

// checkRefusals checks that each request closes its channel, and no more than that.
func checkRefusals(t *testing.T, code codec.ReplyCode, refusals []refusal) {
	t.Helper()
	for _, tc := range refusals {
		t.Run(tc.request.ID().String(), func(t *testing.T) {
			r := openRaw(t, shared)
			r.request(tc.request)
			equal(t, "close", r.closure(), closing(1, code, tc.text, tc.request.ID()))
			r.reopen()
		})
	}
}

func TestMissingQueuesAndExchangesAreNotFound(t *testing.T) {
	t.Parallel()
	missing, q, direct := []byte(unique()), []byte(connect(t).queue()), []byte("amq.direct")
	noQueue, noExchange := "no "+inVhost("queue", missing), "no "+inVhost("exchange", missing)
	const undeclared = "no previously declared queue"
	checkRefusals(t, codec.NotFound, []refusal{
		{&codec.QueueDeclare{Queue: missing, Passive: true}, noQueue},
		{&codec.QueueBind{Queue: missing, Exchange: direct}, noQueue},
		{&codec.QueuePurge{Queue: missing}, noQueue},
		{&codec.QueuePurge{Queue: missing, NoWait: true}, noQueue},
		{&codec.BasicGet{Queue: missing}, noQueue},
		{&codec.BasicConsume{Queue: missing}, noQueue},
		{&codec.ExchangeDeclare{Exchange: missing, Passive: true}, noExchange},
		{&codec.QueueBind{Queue: q, Exchange: missing}, noExchange},
		{&codec.QueueBind{Queue: missing, Exchange: missing}, noExchange},
		{&codec.BasicPublish{Exchange: missing}, noExchange},
		{&codec.QueueDeclare{Passive: true}, "no " + inVhost("queue", nil)},
		{&codec.QueueBind{Exchange: direct}, undeclared},
		{&codec.QueueUnbind{Exchange: direct}, undeclared},
		{&codec.QueuePurge{}, undeclared},
		{&codec.QueueDelete{}, undeclared},
		{&codec.BasicGet{}, undeclared},
		{&codec.BasicConsume{}, undeclared},
	})
}

func TestLongReplyTextIsCutToFit(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	r.send(&codec.BasicGet{Queue: []byte(strings.Repeat("q", codec.MaxShortString))})
	text := r.closure().text
	contains(t, "text", text, "NOT_FOUND - no queue 'qqq")
	equal(t, "length", len(text), codec.MaxShortString)
}

func TestInequivalentRedeclareIsRefused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, x, direct := []byte(c.durableQueue()), []byte(c.exchange("direct")), []byte("direct")
	differs := func(arg, kind string, name []byte, received, current any) string {
		return fmt.Sprintf("inequivalent arg '%s' for %s: received '%v' but current is '%v'",
			arg, inVhost(kind, name), received, current)
	}
	checkRefusals(t, codec.PreconditionFailed, []refusal{
		{&codec.QueueDeclare{Queue: q, AutoDelete: true},
			differs("durable", "queue", q, false, true)},
		{&codec.QueueDeclare{Queue: q, Durable: true, AutoDelete: true},
			differs("auto_delete", "queue", q, true, false)},
		{&codec.ExchangeDeclare{Exchange: x, Type: []byte("topic"), Durable: true},
			differs("type", "exchange", x, "topic", "direct")},
		{&codec.ExchangeDeclare{Exchange: x, Type: direct, Durable: true, AutoDelete: true},
			differs("durable", "exchange", x, true, false)},
		{&codec.ExchangeDeclare{Exchange: x, Type: direct, AutoDelete: true, Internal: true},
			differs("auto_delete", "exchange", x, true, false)},
		{&codec.ExchangeDeclare{Exchange: x, Type: direct, Internal: true},
			differs("internal", "exchange", x, true, false)},
		{&codec.ExchangeDeclare{Exchange: []byte("amq.direct"), Type: direct},
			differs("durable", "exchange", []byte("amq.direct"), false, true)},
	})
}

func TestUnknownExchangeTypeIsRefused(t *testing.T) {
	t.Parallel()
	checkRefusals(t, codec.PreconditionFailed, []refusal{
		{&codec.ExchangeDeclare{Exchange: []byte(unique()), Type: []byte("bogus")}, "unknown exchange type 'bogus'"},
	})
}

func TestConditionalDeleteSparesWhatIsInUse(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("fanout")
	full, used := c.bind(c.queueWith("a"), x, ""), c.queue()
	sub := c.consume(used)
	checkRefusals(t, codec.PreconditionFailed, []refusal{
		{&codec.QueueDelete{Queue: []byte(full), IfEmpty: true}, inVhost("queue", []byte(full)) + " not empty"},
		{&codec.QueueDelete{Queue: []byte(used), IfUnused: true}, inVhost("queue", []byte(used)) + " in use"},
		{&codec.ExchangeDelete{Exchange: []byte(x), IfUnused: true}, inVhost("exchange", []byte(x)) + " in use"},
	})
	c.publish(x, "", "b")
	c.holds(full, "a", "b")
	c.publish("", used, "c")
	sub.gets("c")
}

func TestExclusiveQueueIsLockedToItsConnection(t *testing.T) {
	t.Parallel()
	owner := connect(t)
	name, x, ordinary := unique(), owner.exchange("fanout"), []byte(owner.queue())
	_, err := owner.QueueDeclare(name, false, false, true, false, nil)
	must(t, err)
	owner.bind(name, x, "")
	locked := func(q []byte) string {
		return "cannot obtain exclusive access to locked " + inVhost("queue", q) +
			". It could be originally declared on another connection or the exclusive property" +
			" value does not match that of the original declaration."
	}
	q := []byte(name)
	checkRefusals(t, codec.ResourceLocked, []refusal{
		{&codec.QueueDeclare{Queue: q}, locked(q)},
		{&codec.QueueDeclare{Queue: q, Exclusive: true}, locked(q)},
		{&codec.QueueDeclare{Queue: q, Passive: true}, locked(q)},
		{&codec.QueueBind{Queue: q, Exchange: []byte(x), RoutingKey: []byte("k")}, locked(q)},
		{&codec.QueueUnbind{Queue: q, Exchange: []byte(x)}, locked(q)},
		{&codec.QueuePurge{Queue: q}, locked(q)},
		{&codec.QueueDelete{Queue: q}, locked(q)},
		{&codec.BasicGet{Queue: q}, locked(q)},
		{&codec.BasicConsume{Queue: q}, locked(q)},
		{&codec.QueueDeclare{Queue: ordinary, Exclusive: true}, locked(ordinary)},
	})

	_, err = owner.QueueDeclare(name, false, false, true, false, nil)
	must(t, err)
	_, err = owner.QueueDeclare(name, false, false, false, false, nil)
	refused(t, err, amqp.ResourceLocked)
}

func TestReservedNamesAreRefused(t *testing.T) {
	t.Parallel()
	reserved, q, direct := []byte("amq.e2e"), []byte(connect(t).queue()), []byte("direct")
	const onDefault = "operation not permitted on the default exchange"
	undeletable := func(x string) refusal {
		return refusal{
			&codec.ExchangeDelete{Exchange: []byte(x)},
			"deletion of system " + inVhost("exchange", []byte(x)) + " not allowed",
		}
	}
	checkRefusals(t, codec.AccessRefused, []refusal{
		{&codec.QueueDeclare{Queue: reserved}, "queue name 'amq.e2e' contains reserved prefix 'amq.*'"},
		{&codec.ExchangeDeclare{Exchange: reserved, Type: direct}, "exchange name 'amq.e2e' contains reserved prefix 'amq.*'"},
		undeletable("amq.direct"),
		undeletable("amq.e2e"),
		{&codec.ExchangeDeclare{Type: direct, Durable: true}, onDefault},
		{&codec.ExchangeDeclare{Passive: true}, onDefault},
		{&codec.ExchangeDelete{}, onDefault},
		{&codec.QueueBind{Queue: q}, onDefault},
		{&codec.QueueUnbind{Queue: q}, onDefault},
	})
}

func TestInternalExchangeTakesNoPublishes(t *testing.T) {
	t.Parallel()
	c, x := connect(t), unique()
	must(t, c.ExchangeDeclare(x, "fanout", false, false, true, false, nil))
	q := c.bind(c.queue(), x, "")
	checkRefusals(t, codec.AccessRefused, []refusal{
		{&codec.BasicPublish{Exchange: []byte(x)}, "cannot publish to internal " + inVhost("exchange", []byte(x))},
	})
	c.holds(q)
}

func TestExclusiveConsumerConflictsWithAnyOther(t *testing.T) {
	t.Parallel()
	c := connect(t)
	taken, used := []byte(c.queue()), []byte(c.queue())
	_, err := c.Consume(string(taken), "", false, true, false, false, nil)
	must(t, err)
	c.consume(string(used))
	checkRefusals(t, codec.AccessRefused, []refusal{
		{&codec.BasicConsume{Queue: taken}, inVhost("queue", taken) + " in exclusive use"},
		{&codec.BasicConsume{Queue: used, Exclusive: true}, inVhost("queue", used) + " in exclusive use"},
	})
}

func TestUnknownDeliveryTagClosesTheChannel(t *testing.T) {
	t.Parallel()
	// Tags 1 and 4 are outstanding, 2 is acked, and 3 needed no ack.
	cases := []struct {
		settle codec.Method
		tag    int
	}{
		{&codec.BasicAck{}, 0},
		{&codec.BasicAck{DeliveryTag: 2}, 2},
		{&codec.BasicAck{DeliveryTag: 2, Multiple: true}, 2},
		{&codec.BasicAck{DeliveryTag: 3}, 3},
		{&codec.BasicAck{DeliveryTag: 5}, 5},
		{&codec.BasicAck{DeliveryTag: 5, Multiple: true}, 5},
		{&codec.BasicNack{DeliveryTag: 2}, 2},
		{&codec.BasicNack{DeliveryTag: 5, Multiple: true}, 5},
		{&codec.BasicReject{}, 0},
		{&codec.BasicReject{DeliveryTag: 5}, 5},
	}
	for _, tc := range cases {
		t.Run(fmt.Sprintf("%v %+v", tc.settle.ID(), tc.settle), func(t *testing.T) {
			c, r := connect(t), openRaw(t, shared)
			q := c.queueWith(numbers(4)...)
			for tag := 1; tag <= 4; tag++ {
				r.call(&codec.BasicGet{Queue: []byte(q), NoAck: tag == 3})
				r.content()
			}
			r.send(&codec.BasicAck{DeliveryTag: 2}, tc.settle)

			text := fmt.Sprint("unknown delivery tag ", tc.tag)
			equal(t, "close", r.closure(), closing(1, codec.PreconditionFailed, text, tc.settle.ID()))
			r.reopen()
			c.awaitReady(q, 2)
			c.holds(q, "1*", "4*")
		})
	}
}

func TestUserIDMustBeThePublishers(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q := c.queue()
	r.publish(to(q), (&codec.PropertyValues{UserID: []byte("bob")}).Append(nil), []byte("a"))

	text := fmt.Sprintf("user_id property set to 'bob' but authenticated user was '%s'", shared.Username)
	equal(t, "close", r.closure(), closing(1, codec.PreconditionFailed, text, codec.IDBasicPublish))
	c.holds(q)
}

func TestReusedConsumerTagClosesTheConnection(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	consume := &codec.BasicConsume{Queue: []byte(connect(t).queue()), ConsumerTag: []byte("tag")}
	r.call(consume)
	r.callOn(2, &codec.ChannelOpen{})
	r.callOn(2, consume)

	r.send(consume)
	equal(t, "close", r.closure(), closing(0, codec.NotAllowed, "attempt to reuse consumer tag 'tag'", consume.ID()))
	r.hangUp()
}

func TestAbandonedPartsOfTheSpecificationCloseTheConnection(t *testing.T) {
	t.Parallel()
	for _, tc := range []refusal{
		{&codec.BasicPublish{Immediate: true}, "immediate=true"},
		{&codec.BasicQos{PrefetchSize: 1}, "prefetch_size!=0 (1)"},
		{&codec.BasicRecover{}, "requeue=false"},
		{&codec.ChannelFlow{}, "active=false"},
	} {
		t.Run(tc.text, func(t *testing.T) {
			r := openRaw(t, shared)
			r.request(tc.request)
			equal(t, "close", r.closure(), closing(0, codec.NotImplemented, tc.text, tc.request.ID()))
			r.hangUp()
		})
	}
}
