package loadgen

import (
	"cmp"
	"fmt"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

// A connection is the protocol state of one publisher, or of some consumers. It
// does no I/O: the caller hands it what was read, and writes what it leaves in
// replies.
type connection struct {
	workload *Workload
	ledger   *ledger
	latency  *latencyRecorder
	native   bool
	relayed  bool // its peer is another connection of the run, not a broker

	publisher *publisher // nil on a consumers' connection
	responder *responder // nil unless its consumers answer requests
	rebinder  *rebinder  // nil unless it is for binding churn
	channels  []channel  // by number, less one
	unacked   []uint16   // channels that owe a multiple ack

	// sentBefore is what the publisher sent before this connection's delivery tags began.
	sentBefore uint64

	// A body frame is parsed as it comes. While one is incomplete, streaming is
	// its channel, and frameLeft bytes of payload are to come, and in AMQP the frame's end.
	streaming *channel
	frameLeft int

	readAt       tick
	readMessages int // in that read, counted under a global prefetch
	replies      []byte
	blocked      string // the broker's reason, while it blocks this connection
	leaving      bool   // it has said goodbye
	closed       bool   // the broker has sent close-ok
}

// A channel belongs to the publisher or to one consumer, or under a global
// prefetch to several.
type channel struct {
	number      uint16
	cursor      *cursor   // for the message that is arriving
	cursors     []*cursor // by consumer, or for a publisher's replies by queue
	awaits      byte      // the type of its next frame
	deliveryTag uint64
	owesAck     bool // a multiple one
	ackThrough  uint64
	returned    string // the broker's reason, if the content is a basic.return's
	replyTo     []byte
	content     content

	held         []held
	workingSince time.Duration // on the first of those, if the consumer is slow

	// The native protocol settles by these, in place of deliveryTag and ackThrough.
	queue, messageID, ackThroughID []byte
}

func (c *connection) addChannel(cursors ...*cursor) {
	ch := channel{number: uint16(len(c.channels) + 1), cursor: new(cursor), cursors: cursors, awaits: codec.FrameMethod}
	if len(cursors) > 0 {
		ch.cursor = cursors[0]
	}
	c.channels = append(c.channels, ch)
}

// parse handles input that was read at now. It returns what is left, which is
// the start of a frame, to be given again with what follows it.
func (c *connection) parse(input []byte, now tick) (rest []byte, err error) {
	c.readAt, c.readMessages = now, 0
	if c.native {
		rest, err = c.parseNative(input)
	} else {
		rest, err = c.parseAMQP(input)
	}
	c.ackMultiple()
	return rest, err
}

// sayGoodbye asks the broker to close the connection, with nothing left to requeue.
func (c *connection) sayGoodbye() {
	c.leaving = true
	for i := range c.channels {
		c.release(&c.channels[i], len(c.channels[i].held))
	}
	if c.native {
		c.replies = native.AppendRequest(c.replies, nativeGoodbye, nil)
	} else {
		c.replies = (&codec.ConnectionClose{ReplyCode: codec.ReplySuccess}).Append(c.replies, 0)
	}
}

func (c *connection) parseAMQP(input []byte) (rest []byte, err error) {
	for err == nil && len(input) > 0 {
		if c.streaming != nil {
			input, err = c.streamBody(input)
			continue
		}
		if len(input) < codec.FrameHeaderSize {
			break
		}
		typ, number, size := codec.ParseFrameHeader(input)
		if uint(size) > maxFrameBytes {
			return nil, codec.CheckFrameHeader(typ, size, maxFrameBytes)
		}
		end := codec.FrameHeaderSize + size
		if typ == codec.FrameBody {
			input, err = c.body(number, size, input[codec.FrameHeaderSize:])
			continue
		}
		if len(input) <= end {
			break
		}
		switch payload := input[codec.FrameHeaderSize:end]; {
		case input[end] != codec.FrameEnd:
			err = codec.CheckFrameEnd(input[end])
		case typ == codec.FrameMethod:
			err = c.method(number, payload)
		case typ == codec.FrameHeader:
			err = c.header(number, payload)
		default:
			err = codec.CheckFrameHeader(typ, size, maxFrameBytes) // Only a heartbeat passes.
		}
		input = input[end+1:]
	}
	return input, err
}

// channelAwaiting returns the channel of that number if its next frame should
// be of that type, and otherwise nil.
func (c *connection) channelAwaiting(number uint16, typ byte) *channel {
	if i := int(number - 1); i < len(c.channels) && c.channels[i].awaits == typ {
		return &c.channels[i]
	}
	return nil
}

func outOfPlace(frame string, number uint16) error {
	return fmt.Errorf("the broker sent %s out of place on channel %d", frame, number)
}

func (c *connection) method(number uint16, payload []byte) error {
	id, args, err := codec.SplitMethod(payload)
	switch {
	case err != nil:
		return err
	case id == codec.IDBasicDeliver && (c.publisher == nil || c.workload.ReplyTo > 0):
		ch := c.channelAwaiting(number, codec.FrameMethod)
		if ch == nil {
			return outOfPlace("a delivery", number)
		}
		var m codec.BasicDeliver
		err := m.Decode(args)
		ch.deliveryTag, ch.cursor.redelivered, ch.awaits = m.DeliveryTag, m.Redelivered, codec.FrameHeader
		if err == nil && c.workload.GlobalPrefetch {
			return c.shareChannel(ch, m.ConsumerTag)
		}
		return err
	case c.relayed:
		return c.relayedMethod(number, id, args)
	case id == codec.IDTxCommitOk && c.publisher != nil:
		return c.publisher.committed(c.readAt)
	case id == codec.IDBasicAck && c.publisher != nil:
		var m codec.BasicAck
		if err := m.Decode(args); err != nil {
			return err
		}
		m.DeliveryTag += c.sentBefore
		return c.publisher.confirm(m, c.readAt)
	case (id == codec.IDBasicGetOk || id == codec.IDBasicGetEmpty) && c.workload.Get && c.publisher == nil:
		return c.polled(number, id, args)
	}
	return c.rareMethod(id, args)
}

func (c *connection) rareMethod(id codec.MethodID, args []byte) error {
	switch {
	case id == codec.IDBasicNack && c.publisher != nil:
		var m codec.BasicNack
		err := m.Decode(args)
		m.DeliveryTag += c.sentBefore
		return cmp.Or(err, error(c.publisher.nacked(m)))
	case id == codec.IDBasicReturn && c.publisher != nil:
		var m codec.BasicReturn
		err := m.Decode(args)
		c.channels[0].returned = fmt.Sprintf("%d %s", m.ReplyCode, m.ReplyText)
		c.channels[0].awaits = codec.FrameHeader
		return err
	case (id == codec.IDQueueBindOk || id == codec.IDQueueUnbindOk) && c.rebinder != nil:
		c.rebinder.answered()
	case id == codec.IDConnectionBlocked:
		var m codec.ConnectionBlocked
		err := m.Decode(args)
		c.blocked = cmp.Or(string(m.Reason), "no reason given")
		return err
	case id == codec.IDConnectionUnblocked:
		c.blocked = ""
	case id == codec.IDConnectionCloseOk:
		c.closed = true
	default:
		return amqpclient.Interruption(id, args)
	}
	return nil
}
