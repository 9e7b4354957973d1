package loadgen

// This file is the native protocol's side of a connection under load. What it
// finds goes to the same checks as AMQP's.

import (
	"cmp"
	"fmt"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

const (
	// Publishes are numbered from 1, and start again before an id could be 0.
	publishIDMask = 1<<31 - 1
	// publishIDAt is the id's offset in a frame.
	publishIDAt = native.HeaderSize - 4
)

var nativeGoodbye = native.Header{Type: native.TypeClose, ID: 1}

// parseNative is parse for that protocol. Only a delivery's body is taken in parts.
func (c *connection) parseNative(input []byte) (rest []byte, err error) {
	for err == nil && len(input) > 0 {
		if ch := c.streaming; ch != nil {
			if input = c.absorb(input); c.frameLeft == 0 {
				c.streaming = nil
				err = c.complete(ch, ch.content.head[:], ch.content.tail[:])
			}
			continue
		}
		var h native.Header
		var size int
		if h, size, err = native.ParseHeader(input); err != nil {
			break
		}
		have := min(size, len(input))
		switch {
		case h.Type == native.TypeDeliver:
			var taken bool
			if taken, err = c.nativeDelivery(h, input[native.HeaderSize:have], size-have); !taken {
				return input, err
			}
		case size > maxFrameBytes:
			return nil, fmt.Errorf("the broker sent a frame of type %#02x with %d bytes", h.Type, size)
		case have < size:
			return input, nil
		default:
			err = c.nativeResponse(h, input[native.HeaderSize:size])
		}
		input = input[have:]
	}
	return input, err
}

// nativeDelivery takes the fields of a delivery, of which so many bytes are missing,
// unless they end before the body.
func (c *connection) nativeDelivery(h native.Header, fields []byte, missing int) (taken bool, err error) {
	var m native.Delivery
	if err := m.Decode(fields); err != nil {
		if missing > 0 && len(fields) < maxFrameBytes {
			return false, nil
		}
		return false, err
	}
	ch := c.channelAwaiting(h.Channel, codec.FrameMethod)
	if ch == nil || c.publisher != nil && c.workload.ReplyTo == 0 {
		return false, outOfPlace("a delivery", h.Channel)
	}
	if c.workload.Ack != AckAuto {
		ch.messageID, ch.cursor.redelivered = append(ch.messageID[:0], m.ID...), m.Redelivered
	}
	if err := c.startContent(ch, uint64(len(m.Body)+missing), m.Properties); err != nil {
		return false, err
	}
	if missing == 0 {
		return true, c.complete(ch, m.Body, m.Body[len(m.Body)-stampTailBytes:])
	}
	ch.content.absorb(m.Body)
	c.streaming, c.frameLeft = ch, missing
	return true, nil
}

func (c *connection) nativeResponse(h native.Header, fields []byte) error {
	status, rest, err := native.ParseStatus(fields)
	switch {
	case err != nil:
		return err
	case h.Type == native.TypePublish && h.ID != 0 && c.publisher != nil:
		return c.publisher.answer(h.ID, status, rest, c.readAt)
	case h.Type == native.TypeBlocked:
		c.blocked = cmp.Or(string(rest), "no reason given")
	case h.Type == native.TypeUnblocked:
		c.blocked = ""
	case status != 0:
		return nativeRefusal(h, status, rest)
	case h == nativeGoodbye:
		c.closed = true
	}
	return nil
}

// answer takes the response to the publish with that id, and to any that follow it.
func (p *publisher) answer(id uint32, status codec.ReplyCode, rest []byte, now tick) error {
	since := (p.sent - uint64(id) + 1) & publishIDMask
	if p.ledger.workload.Confirms == 0 || since == 0 || since > p.sent {
		return fmt.Errorf("the broker answered the unknown publish %d", id)
	}
	first := p.sent - since
	if status != 0 {
		return p.fault(Nacked, first, fmt.Sprintf("%d %s", status, rest))
	}
	var result native.Published
	switch err := result.Decode(rest); {
	case err != nil:
		return err
	case uint64(result.Count) > since:
		return fmt.Errorf("the broker confirmed %d publishes from id %d, of %d", result.Count, id, since)
	case result.Unrouted && p.ledger.workload.mandatory():
		return p.fault(Returned, first, "no queue took it")
	case !p.confirmRun(first, uint64(result.Count), now):
		return fmt.Errorf("the broker confirmed one of %d publishes from id %d twice", result.Count, id)
	}
	return nil
}

// settleNative appends an ack or a reject, which is answered only if it fails.
func (c *connection) settleNative(ch *channel, typ native.Type, m native.Settle) {
	m.Queue = ch.queue
	c.replies = native.AppendSettle(c.replies, native.Header{Type: typ, Channel: ch.number}, &m)
}

// appendNativeEnvelope appends a publish up to its body. The broker names the message.
func appendNativeEnvelope(dst []byte, channel uint16, m *native.Message, bodyBytes int) []byte {
	size := native.MessageOverhead + len(m.Exchange) + len(m.Key) + len(m.Properties) + bodyBytes
	return m.Append(native.Header{Type: native.TypePublish, Channel: channel}.Append(dst, size))
}
