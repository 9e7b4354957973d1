package e2e

import (
	"testing"

	"github.com/leveretmq/leveret/codec"
)

func TestEveryPublishIsConfirmedOnce(t *testing.T) {
	t.Parallel()
	const count = 3000
	c, r := connect(t), openRaw(t, shared)
	durable, transient := c.durableQueue(), c.queue()
	r.call(&codec.ConfirmSelect{})

	// Only some of these wait for the disk, so their confirms are due at different times.
	targets := []*codec.BasicPublish{to(durable), to(transient), to(unique())}
	properties := [][]byte{persistentProperties, nil}
	var batch []byte
	for i := range count {
		batch = r.appendMessage(batch, targets[i%3], properties[i%2], []byte("a"))
	}
	r.write(batch)

	new(confirmLedger).await(r, count, count)
	r.roundTrip()
	c.awaitReady(durable, count/3)
	c.awaitReady(transient, count/3)
}

func TestConfirmsCountFromTheFirstSelect(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	target := to(connect(t).durableQueue())
	r.publish(target, persistentProperties, nil)

	r.send(&codec.ConfirmSelect{NoWait: true})
	r.publish(target, persistentProperties, nil)
	equal(t, "first confirm", expect[*codec.BasicAck](r).DeliveryTag, 1)

	r.call(&codec.ConfirmSelect{})
	r.publish(target, persistentProperties, nil)
	equal(t, "confirm after a second select", expect[*codec.BasicAck](r).DeliveryTag, 2)
}

func TestReturnComesBeforeItsConfirm(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	r.call(&codec.ConfirmSelect{})
	r.publish(&codec.BasicPublish{RoutingKey: []byte(unique()), Mandatory: true}, persistentProperties, []byte("a"))

	equal(t, "reply code", expect[*codec.BasicReturn](r).ReplyCode, codec.NoRoute)
	properties, body := r.content()
	equal(t, "properties", properties, persistentProperties)
	equal(t, "body", string(body), "a")
	equal(t, "confirm", expect[*codec.BasicAck](r).DeliveryTag, 1)
}

func TestReopenedChannelGetsNoConfirmsOfItsPredecessor(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q := c.durableQueue()
	const rounds = 20
	for range rounds {
		r.call(&codec.ConfirmSelect{})
		r.write((&codec.ChannelClose{}).Append(r.appendMessage(nil, to(q), persistentProperties, nil), 1))
		if m := r.method(); m.ID() == codec.IDBasicAck {
			expect[*codec.ChannelCloseOk](r)
		} else {
			equal(t, "reply", m.ID(), codec.IDChannelCloseOk)
		}
		r.call(&codec.ChannelOpen{})
	}
	c.persist("", q, "confirmed after all of those")
	r.roundTrip()
	c.awaitReady(q, rounds+1)
}

func TestConfirmedStreamArrivesInOrder(t *testing.T) {
	t.Parallel()
	const count, size = 20_000, 200
	q := connect(t).durableQueue()
	consumer := openRaw(t, shared).drain(q, size)
	openRaw(t, shared).stream(to(q), size).publish(count)
	consumer.consume(count)
	consumer.r.roundTrip()
}
