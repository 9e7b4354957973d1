package native

import (
	"strconv"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

type channel struct {
	id     uint16
	closed bool
	conn   *connection
	login  *login
	broker broker.IDChannel

	unconfirmed []run // oldest first, from answered on
	answered    int
	returned    bool // no queue has taken the message that is being published
}

func (ch *channel) handleRequest(h wire.Header, arguments []byte) error {
	switch h.Type {
	case wire.TypeClose:
		return ch.close(h)
	case wire.TypeDeclareExchange:
		return ch.declareExchange(h, arguments)
	case wire.TypeDeleteExchange:
		return ch.deleteExchange(h, arguments)
	case wire.TypeDeclareQueue:
		return ch.declareQueue(h, arguments)
	case wire.TypeDeleteQueue:
		return ch.deleteQueue(h, arguments)
	case wire.TypeBind:
		return ch.changeBinding(h, arguments, ch.login.session.Bind)
	case wire.TypeUnbind:
		return ch.changeBinding(h, arguments, ch.login.session.Unbind)
	case wire.TypeSubscribe:
		return ch.subscribe(h, arguments)
	case wire.TypeCancel:
		return ch.cancel(h, arguments)
	}
	return codec.Errorf(codec.CommandInvalid, "%#02x is not a type of request", h.Type)
}

// A subscription's consumer tag is its id, in decimal.
func consumerTag(subscription uint32) string { return strconv.FormatUint(uint64(subscription), 10) }

func (ch *channel) header(typ wire.Type, consumerTag string) wire.Header {
	subscription, _ := strconv.ParseUint(consumerTag, 10, 32)
	return wire.Header{Type: typ, Channel: ch.id, ID: uint32(subscription)}
}

func (ch *channel) subscribe(h wire.Header, arguments []byte) error {
	var m wire.Subscribe
	if err := m.Decode(arguments); err != nil {
		return err
	}
	ch.broker.SetPrefetch(int(m.Prefetch), false)
	spec := broker.ConsumerSpec{Queue: string(m.Queue), Tag: consumerTag(m.Subscription), AutoAck: m.AutoAck, Exclusive: m.Exclusive}
	_, err := ch.broker.Consume(spec, m.Arguments)
	if err == nil {
		ch.conn.reply(h, nil)
	}
	return err
}

func (ch *channel) cancel(h wire.Header, arguments []byte) error {
	var m wire.Cancel
	if err := m.Decode(arguments); err != nil {
		return err
	}
	ch.broker.Cancel(consumerTag(m.Subscription))
	ch.conn.reply(h, nil)
	return nil
}

func (ch *channel) settle(h wire.Header, arguments []byte) error {
	var m wire.Settle
	outcome := broker.Ack
	switch err := m.Decode(arguments); {
	case err != nil:
		return err
	case m.Requeue && h.Type == wire.TypeAck:
		return codec.Errorf(codec.SyntaxError, "an ack cannot requeue; a reject can")
	case m.Requeue:
		outcome = broker.Requeue
	case h.Type == wire.TypeReject:
		outcome = broker.Reject
	}
	err := ch.broker.SettleByID(m.Queue, m.ID, m.Multiple, outcome)
	if err == nil {
		ch.conn.reply(h, nil)
	}
	if wait := ch.broker.Settling(); wait != nil {
		ch.conn.conn.Park(wait, nil)
	}
	return err
}

// Deliver implements broker.Sink.
func (ch *channel) Deliver(consumerTag string, firstTag uint64, records []broker.Record) {
	ch.conn.conn.Shield(func() { ch.deliver(consumerTag, firstTag, records) })
	ch.broker.ChargeReceipts()
}

func (ch *channel) deliver(consumerTag string, firstTag uint64, records []broker.Record) {
	conn, h := ch.conn.conn, ch.header(wire.TypeDeliver, consumerTag)
	queued, handover := conn.Queued(), ch.broker.Handover(consumerTag, firstTag)
	var split codec.SplitProperties
	for i := range records {
		r := &records[i]
		exchange, key, properties := broker.OpenEnvelope(r.Envelope)
		id, copied := handover.Identify(r, properties, &split), r.Body
		if r.Shared != nil {
			copied = nil
		}
		space := conn.Space(wire.DeliveryOverhead + len(r.Envelope) + len(id) + len(copied))
		conn.Send(append(wire.AppendDeliveryHead(space, h, r.Redelivered, exchange, key, id, &split, len(r.Body)), copied...))
		if r.Shared != nil {
			conn.Share(r.Body, r.Shared)
		}
	}
	ch.conn.watchdog.Delivered(conn.Queued() - queued)
}

// Got implements broker.Sink. The protocol has no request that leads to it.
func (*channel) Got(uint64, *broker.Record, int) {}

// Cancelled implements broker.Sink.
func (ch *channel) Cancelled(consumerTag string) {
	ch.conn.refuse(ch.header(wire.TypeCancelled, consumerTag), codec.Errorf(codec.NotFound, "the subscription's queue has been deleted"))
}
