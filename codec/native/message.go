package native

import "github.com/leveretmq/leveret/codec"

// This file has what comes with each message, so it is written for speed.

// A Message is the arguments of a publish, and all but the first byte of a delivery's.
type Message struct {
	Exchange, Key, ID []byte
	// Properties are empty, or as in an AMQP content header but without message-id.
	Properties []byte
	Body       []byte
}

// MessageOverhead is what a Message takes beyond the bytes of its fields.
const MessageOverhead = 3 + 4

// pastName returns where the name at an offset ends, which may be past the end of b.
func pastName(b []byte, at int) int {
	if uint(at) >= uint(len(b)) {
		return at + 1
	}
	return at + 1 + int(b[at])
}

// Decode does not look inside the properties. If src is only the start of the
// arguments, Body is only the start of the body.
func (m *Message) Decode(src []byte) error {
	keyAt := pastName(src, 0)
	idAt := pastName(src, keyAt)
	blobAt := pastName(src, idAt)
	propertiesAt := blobAt + 4
	if propertiesAt > len(src) || uint64(be.Uint32(src[blobAt:])) > uint64(len(src)-propertiesAt) {
		return cutShort("a message")
	}
	bodyAt := propertiesAt + int(be.Uint32(src[blobAt:]))
	m.Exchange, m.Key, m.ID = src[1:keyAt:keyAt], src[keyAt+1:idAt:idAt], src[idAt+1:blobAt:blobAt]
	m.Properties, m.Body = src[propertiesAt:bodyAt:bodyAt], src[bodyAt:len(src):len(src)]
	return nil
}

// Append implements Fields.
func (m *Message) Append(dst []byte) []byte {
	return append(appendBlob(appendAddress(dst, m.Exchange, m.Key, m.ID), m.Properties), m.Body...)
}

func appendAddress(dst, exchange, key, id []byte) []byte {
	return appendName(appendName(appendName(dst, exchange), key), id)
}

// AppendPublish appends a publish frame.
func AppendPublish(dst []byte, channel uint16, id uint32, m *Message) []byte {
	return finish(m.Append(Header{TypePublish, channel, id}.Append(dst, 0)), len(dst), nil)
}

// A Delivery is a message on its way to a subscriber.
type Delivery struct {
	Redelivered bool
	Message
}

// DeliveryOverhead is what a delivery's frame takes beyond the bytes of its fields.
const DeliveryOverhead = HeaderSize + 1 + MessageOverhead

// Decode reads the arguments of a TypeDeliver frame.
func (m *Delivery) Decode(src []byte) error {
	if len(src) == 0 {
		return cutShort("a delivery")
	}
	m.Redelivered = src[0]&1 != 0
	return m.Message.Decode(src[1:])
}

// Append implements Fields.
func (m *Delivery) Append(dst []byte) []byte {
	return m.Message.Append(appendFlags(dst, m.Redelivered))
}

// AppendDeliveryHead appends a delivery's frame up to its body, which must follow.
func AppendDeliveryHead(dst []byte, h Header, redelivered bool, exchange, key, id []byte, p *codec.SplitProperties, bodySize int) []byte {
	size := p.SizeWithoutID()
	dst = h.Append(dst, 1+MessageOverhead+len(exchange)+len(key)+len(id)+size+bodySize)
	dst = appendAddress(appendFlags(dst, redelivered), exchange, key, id)
	return p.AppendWithoutID(be.AppendUint32(dst, uint32(size)))
}

// Published is the result of a publish. It stands for Count publishes, whose ids
// count up from the one in its header.
type Published struct {
	Count    uint32
	Unrouted bool // no queue took them
}

// PublishedSize is the size of a response with that result.
const PublishedSize = StatusSize + 5

// Append implements Fields.
func (m *Published) Append(dst []byte) []byte {
	return appendFlags(be.AppendUint32(dst, m.Count), m.Unrouted)
}

// Decode implements Fields.
func (m *Published) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Count = c.u32()
	c.flags(&m.Unrouted)
	return c.end("a publish's result")
}

// AppendPublished is AppendResult for a publish, without an allocation.
func AppendPublished(dst []byte, channel uint16, id uint32, result Published) []byte {
	return result.Append(be.AppendUint16(Header{TypePublish, channel, id}.Append(dst, PublishedSize-HeaderSize), 0))
}

// Settle is the arguments of TypeAck and TypeReject. Only the second may have Requeue.
type Settle struct {
	Queue, ID         []byte
	Multiple, Requeue bool
}

// Append implements Fields.
func (m *Settle) Append(dst []byte) []byte {
	return appendFlags(appendName(appendName(dst, m.Queue), m.ID), m.Multiple, m.Requeue)
}

// Decode implements Fields.
func (m *Settle) Decode(src []byte) error {
	idAt := pastName(src, 0)
	flagsAt := pastName(src, idAt)
	if flagsAt >= len(src) {
		return cutShort("an ack or a reject")
	}
	m.Queue, m.ID = src[1:idAt:idAt], src[idAt+1:flagsAt:flagsAt]
	if flags := src[flagsAt]; flags < 4 && flagsAt+1 == len(src) {
		m.Multiple, m.Requeue = flags&1 != 0, flags&2 != 0
		return nil
	}
	c := cursor{rest: src[flagsAt:]} // to say what is wrong
	c.flags(&m.Multiple, &m.Requeue)
	return c.end("an ack or a reject")
}

// AppendSettle is AppendRequest for an ack or a reject, without an allocation.
func AppendSettle(dst []byte, h Header, m *Settle) []byte {
	return finish(m.Append(h.Append(dst, 0)), len(dst), nil)
}
