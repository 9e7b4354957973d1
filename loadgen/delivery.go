package loadgen

import (
	"fmt"
	"strconv"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

// delaySlack is how early a delayed message may seem, since brokers keep time in
// whole milliseconds.
const delaySlack = 2 * time.Millisecond

// shareChannel finds the consumer of a delivery under a global prefetch. No
// message of one read has been acknowledged, so they must all fit the window.
func (c *connection) shareChannel(ch *channel, tag []byte) error {
	i, err := strconv.Atoi(string(tag))
	if err != nil || uint(i) >= uint(len(ch.cursors)) {
		return fmt.Errorf("the broker delivered to the unknown consumer %q", tag)
	}
	ch.cursor = ch.cursors[i]
	if c.readMessages++; c.readMessages > c.workload.Prefetch && c.workload.Prefetch > 0 {
		return fmt.Errorf("the broker exceeded the channel's prefetch of %d", c.workload.Prefetch)
	}
	return nil
}

// header starts a message's content.
func (c *connection) header(number uint16, payload []byte) error {
	ch := c.channelAwaiting(number, codec.FrameHeader)
	if ch == nil {
		return outOfPlace("a content header", number)
	}
	size, properties, err := codec.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	return c.startContent(ch, size, properties)
}

func (c *connection) startContent(ch *channel, size uint64, properties []byte) error {
	if size < MinSize || size > MaxSize {
		return fmt.Errorf("queue %s delivered a body of %d bytes, not %d", c.ledger.queues[ch.cursor.queue], size, c.workload.Size)
	}
	ch.content.size, ch.content.received, ch.awaits = int(size), 0, codec.FrameBody
	if c.responder != nil {
		return c.responder.noteAddress(ch, properties)
	}
	return nil
}

// body starts a body frame with size bytes of payload, and returns the input
// that it did not use.
func (c *connection) body(number uint16, size int, input []byte) ([]byte, error) {
	ch := c.channelAwaiting(number, codec.FrameBody)
	if ch == nil || size > ch.content.left() {
		return nil, outOfPlace("a body frame", number)
	}
	if size == ch.content.size && len(input) > size && input[size] == codec.FrameEnd {
		return input[size+1:], c.complete(ch, input, input[size-stampTailBytes:])
	}
	c.streaming, c.frameLeft = ch, size
	return input, nil
}

// streamBody goes on with a body frame, and returns the input that it did not use.
func (c *connection) streamBody(input []byte) ([]byte, error) {
	ch := c.streaming
	if input = c.absorb(input); len(input) == 0 {
		return nil, nil
	}
	c.streaming = nil
	err := codec.CheckFrameEnd(input[0])
	if err == nil && ch.content.left() == 0 {
		err = c.complete(ch, ch.content.head[:], ch.content.tail[:])
	}
	return input[1:], err
}

// absorb takes what input has of the streaming frame's payload, and returns the rest.
func (c *connection) absorb(input []byte) []byte {
	n := min(c.frameLeft, len(input))
	c.streaming.content.absorb(input[:n])
	c.frameLeft -= n
	return input[n:]
}

// skippable is how many of the next bytes of input would not be looked at.
func (c *connection) skippable() int {
	if c.streaming == nil {
		return 0
	}
	return min(c.frameLeft, c.streaming.content.filler())
}

// skip stands in for parsing n skippable bytes.
func (c *connection) skip(n int) {
	c.frameLeft -= n
	c.streaming.content.received += n
}

// complete checks, times and acknowledges a message, given its body's two ends.
func (c *connection) complete(ch *channel, head, tail []byte) error {
	ch.awaits = codec.FrameMethod
	s, intact := readStamp(head, tail)
	if !intact || ch.content.size != c.workload.Size || ch.returned != "" {
		return c.badMessage(ch, s, intact)
	}
	if c.publisher != nil {
		if err := c.takeReply(ch, s); err != nil {
			return err
		}
	}
	if err := c.ledger.deliver(ch.cursor, s); err != nil {
		return err
	}
	switch latency := c.readAt - s.sent; {
	case ch.cursor.requeues, ch.cursor.relays && c.responder == nil:
		c.reject(ch)
		return nil
	case ch.cursor.relays:
		c.replies = c.responder.appendReply(c.replies, ch, s)
	case latency.duration() < c.workload.Delay-delaySlack:
		return c.ledger.fault(Early, c.ledger.placeOf(s), fmt.Sprintf("it came after %v of %v", latency.duration(), c.workload.Delay))
	default:
		c.latency.record(latency)
	}
	if c.publisher == nil {
		c.ack(ch)
	}
	if c.workload.Get {
		c.poll(ch)
	}
	return nil
}

func (c *connection) reject(ch *channel) {
	switch requeue := ch.cursor.requeues || c.workload.DeliveryLimit > 0; {
	case c.native:
		c.settleNative(ch, native.TypeReject, native.Settle{ID: ch.messageID, Requeue: requeue})
	case ch.cursor.requeues:
		nack := codec.BasicNack{DeliveryTag: ch.deliveryTag, Requeue: true}
		c.replies = nack.Append(c.replies, ch.number)
	default:
		reject := codec.BasicReject{DeliveryTag: ch.deliveryTag, Requeue: requeue}
		c.replies = reject.Append(c.replies, ch.number)
	}
}

func (c *connection) ack(ch *channel) {
	switch c.workload.Ack {
	case AckSingle:
		if c.workload.ConsumeTime > 0 {
			ch.hold()
		} else {
			c.appendAck(ch, ch.deliveryTag, ch.messageID, false)
		}
	case AckShuffled:
		c.shuffle(ch)
	case AckMultiple:
		if !ch.owesAck {
			c.unacked = append(c.unacked, ch.number)
		}
		ch.owesAck, ch.ackThrough = true, ch.deliveryTag
		ch.ackThroughID, ch.messageID = ch.messageID, ch.ackThroughID
	}
}

func (c *connection) appendAck(ch *channel, tag uint64, id []byte, multiple bool) {
	if c.native {
		c.settleNative(ch, native.TypeAck, native.Settle{ID: id, Multiple: multiple})
	} else {
		ack := codec.BasicAck{DeliveryTag: tag, Multiple: multiple}
		c.replies = ack.Append(c.replies, ch.number)
	}
}

// badMessage is the fault of a message that was returned, or is not as it was sent.
func (c *connection) badMessage(ch *channel, s stamp, intact bool) *Fault {
	detail := "its first and last bytes do not agree"
	if ch.returned != "" && intact && int(s.lane) < len(c.ledger.lanes) {
		return c.ledger.fault(Returned, c.ledger.placeOf(s), ch.returned)
	} else if ch.content.size != c.workload.Size {
		detail = fmt.Sprintf("its body has %d bytes, not %d", ch.content.size, c.workload.Size)
	}
	return c.ledger.fault(Damaged, s.claimed(ch.cursor.queue), detail)
}

func (c *connection) ackMultiple() {
	for _, number := range c.unacked {
		ch := &c.channels[number-1]
		c.appendAck(ch, ch.ackThrough, ch.ackThroughID, true)
		ch.owesAck = false
	}
	c.unacked = c.unacked[:0]
}
