package amqp

import (
	"slices"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment/buffer"
)

// contentOverhead is room for a method's fixed fields and for a content header's,
// with their framing.
const contentOverhead = 64

// Deliver implements broker.Sink.
func (ch *channel) Deliver(consumerTag string, firstTag uint64, records []broker.Record) {
	ch.conn.conn.Shield(func() { ch.deliver(consumerTag, firstTag, records) })
}

func (ch *channel) deliver(consumerTag string, firstTag uint64, records []broker.Record) {
	c := ch.conn
	queued, speller := c.conn.Queued(), c.conn.Loop().Speller()
	var tag [codec.MaxShortString]byte
	m := codec.BasicDeliver{ConsumerTag: tag[:copy(tag[:], consumerTag)], DeliveryTag: firstTag}
	for i := range records {
		r := &records[i]
		envelope := speller.Spell(r.Envelope)
		var properties []byte
		m.Exchange, m.RoutingKey, properties = broker.OpenEnvelope(envelope)
		m.Redelivered = r.Redelivered
		space := ch.space(len(consumerTag)+len(envelope), r.Body, r.Shared)
		ch.sendContent(m.Append(space, ch.id), properties, r.Body, r.Shared)
		m.DeliveryTag++
	}
	c.watchdog.Delivered(c.conn.Queued() - queued)
}

// Got implements broker.Sink.
func (ch *channel) Got(tag uint64, r *broker.Record, remaining int) {
	ch.conn.conn.Shield(func() { ch.got(tag, r, remaining) })
}

func (ch *channel) got(tag uint64, r *broker.Record, remaining int) {
	envelope := ch.conn.conn.Loop().Speller().Spell(r.Envelope)
	exchange, key, properties := broker.OpenEnvelope(envelope)
	m := codec.BasicGetOk{DeliveryTag: tag, Redelivered: r.Redelivered, Exchange: exchange, RoutingKey: key, MessageCount: count(remaining)}
	ch.sendContent(m.Append(ch.space(len(envelope), r.Body, r.Shared), ch.id), properties, r.Body, r.Shared)
}

var noRoute = []byte(codec.NoRoute.String())

// Return implements broker.Sink.
func (ch *channel) Return(r *broker.Record) {
	exchange, key, properties := broker.OpenEnvelope(r.Envelope)
	m := codec.BasicReturn{ReplyCode: codec.NoRoute, ReplyText: noRoute, Exchange: exchange, RoutingKey: key}
	ch.sendContent(m.Append(ch.space(len(noRoute)+len(r.Envelope), r.Body, r.Shared), ch.id), properties, r.Body, r.Shared)
}

// Confirm implements broker.Sink.
func (ch *channel) Confirm(tag, count uint64, refused bool) {
	conn := ch.conn.conn
	if refused {
		m := codec.BasicNack{DeliveryTag: tag, Multiple: count > 1}
		conn.Send(m.Append(conn.Space(contentOverhead), ch.id))
	} else {
		m := codec.BasicAck{DeliveryTag: tag, Multiple: count > 1}
		conn.Send(m.Append(conn.Space(contentOverhead), ch.id))
	}
}

// Cancelled implements broker.Sink.
func (ch *channel) Cancelled(consumerTag string) {
	if ch.conn.client.wantsCancels {
		ch.conn.send(ch.id, &codec.BasicCancel{ConsumerTag: []byte(consumerTag), NoWait: true})
	}
}

// space returns room for a message whose strings and properties have size bytes.
func (ch *channel) space(size int, body []byte, shared *buffer.Buffer) []byte {
	if shared == nil {
		// No client takes frames of fewer bytes than this counts on.
		size += len(body) + (len(body)/(codec.FrameMinSize/2)+1)*codec.FrameOverhead
	}
	return ch.conn.conn.Space(size + contentOverhead)
}

// sendContent sends the method that space ends with, and its content.
func (ch *channel) sendContent(space, properties, body []byte, shared *buffer.Buffer) {
	conn, maxPayload := ch.conn.conn, ch.conn.maxPayload-codec.FrameOverhead
	space = codec.AppendContentHeader(space, ch.id, uint64(len(body)), properties)
	if shared == nil {
		conn.Send(codec.AppendBody(space, ch.id, body, maxPayload))
		return
	}
	conn.Send(space)
	for part := range slices.Chunk(body, maxPayload) {
		conn.Send(codec.AppendFrameHeader(conn.Space(codec.FrameHeaderSize), codec.FrameBody, ch.id, len(part)))
		conn.Share(part, shared)
		conn.Send(append(conn.Space(1), codec.FrameEnd))
	}
}
