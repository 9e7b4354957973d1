package amqp

import (
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment/buffer"
)

// A publish is the message that a channel is receiving. When its frames come in
// one read, as they mostly do, it is all views of that.
type publish struct {
	expects  byte // the type of its next frame, or 0 between messages
	message  broker.Publishing
	bodySize int
	envelope *buffer.Buffer // holds the views that had to outlive a read
	body     *buffer.Buffer // gathers a body that is large, or comes in several frames
	counted  int            // in its connection's unfinishedBytes
}

func (ch *channel) beginPublish(args []byte) error {
	var m codec.BasicPublish
	if err := m.Decode(args); err != nil {
		return err
	} else if m.Immediate {
		return codec.Errorf(codec.NotImplemented, "immediate=true")
	}
	if wait := ch.conn.session.Admit(); wait != nil {
		return ch.conn.parkFrame(wait)
	}
	ch.borrow()
	p := &ch.message
	p.Exchange, p.RoutingKey, p.Properties, p.Mandatory = m.Exchange, m.RoutingKey, nil, m.Mandatory
	ch.expects = codec.FrameHeader
	return nil
}

func (ch *channel) outOfOrder() error {
	ch.conn.method = codec.IDBasicPublish
	switch ch.expects {
	case codec.FrameHeader:
		return codec.Errorf(codec.UnexpectedFrame, "expected content header for class 60, got non content header frame instead")
	case codec.FrameBody:
		return codec.Errorf(codec.UnexpectedFrame, "expected content body, got non content body frame instead")
	}
	if ch.conn.method = 0; ch.broker == nil {
		return nil // it was on its way when the channel closed
	}
	return errExpectedMethod
}

func (ch *channel) handleHeader(payload []byte) error {
	if ch.expects != codec.FrameHeader {
		return ch.outOfOrder()
	}
	c := ch.conn
	c.method = codec.IDBasicPublish
	size, properties, err := codec.ParseContentHeader(payload)
	if err != nil {
		return err
	} else if size > broker.LargeBodyBytes {
		if err := ch.reserve(size); err != nil {
			return err
		}
	}
	ch.borrow()
	ch.message.Properties, ch.bodySize, ch.expects = properties, int(size), codec.FrameBody
	if size == 0 {
		return ch.finishPublish(nil)
	}
	return nil
}

func (ch *channel) reserve(size uint64) error {
	c := ch.conn
	body, wait, err := c.watchdog.Reserve(c.session, size)
	if wait != nil {
		return c.parkFrame(wait)
	} else if err != nil {
		return err
	}
	ch.body, ch.message.Shared = body, body
	return nil
}

func (ch *channel) handleBody(payload []byte) error {
	if ch.expects != codec.FrameBody {
		return ch.outOfOrder()
	}
	ch.conn.method = codec.IDBasicPublish
	if ch.body == nil && len(payload) == ch.bodySize {
		return ch.finishPublish(payload)
	}
	if len(payload) > ch.bodyLeft() {
		return codec.Errorf(codec.FrameError, "the body is longer than the %d bytes that its header announced", ch.bodySize)
	}
	ch.gather(payload)
	return ch.endBodyFrame()
}

func (ch *channel) bodyLeft() int {
	if ch.body == nil {
		return ch.bodySize
	}
	return ch.bodySize - len(ch.body.B)
}

func (ch *channel) gather(part []byte) {
	ch.body = ch.conn.conn.Broker().Pool().Append(ch.body, part)
	ch.recount()
}

// recount notes a change in the buffers of the channel's publish.
func (ch *channel) recount() {
	size := 0
	if ch.envelope != nil {
		size = cap(ch.envelope.B)
	}
	if ch.body != nil && ch.message.Shared == nil {
		size += cap(ch.body.B)
	}
	ch.conn.unfinishedBytes += size - ch.counted
	ch.counted = size
}

func (ch *channel) endBodyFrame() error {
	if ch.bodyLeft() > 0 {
		return nil
	}
	return ch.finishPublish(ch.body.B)
}

func (ch *channel) finishPublish(body []byte) error {
	c := ch.conn
	ch.message.Body = body
	wait, err := ch.broker.Publish(&ch.message)
	ch.dropPublish()
	if wait != nil {
		c.conn.Park(wait, nil)
	}
	return err
}

// dropPublish readies the channel for its next message.
func (ch *channel) dropPublish() {
	c := ch.conn
	ch.expects = 0
	if c.borrower == ch {
		c.borrower = nil
	}
	if ch.envelope != nil {
		ch.envelope.Release()
		ch.envelope = nil
		ch.recount()
	}
	if ch.body == nil {
		return
	}
	if ch.message.Shared != nil {
		c.watchdog.Unreserve(c.session, ch.bodySize)
	}
	ch.body.Release()
	ch.body, ch.message = nil, broker.Publishing{}
	ch.recount()
}

// borrow notes that the channel is about to take views of the input. One channel
// at a time has them, so that only one has to be found when the input goes.
func (ch *channel) borrow() {
	if c := ch.conn; c.borrower != ch {
		c.returnBorrowed()
		c.borrower = ch
	}
}

// returnBorrowed replaces an unfinished publish's views of the input by copies.
func (c *connection) returnBorrowed() {
	if c.borrower != nil {
		c.borrower.keepEnvelope()
		c.borrower = nil
	}
}

func (ch *channel) keepEnvelope() {
	p := &ch.message
	kept := ch.conn.conn.Broker().Pool().Get(len(p.Exchange) + len(p.RoutingKey) + len(p.Properties))
	for _, view := range []*[]byte{&p.Exchange, &p.RoutingKey, &p.Properties} {
		kept.B = append(kept.B, *view...)
		*view = kept.B[len(kept.B)-len(*view):]
	}
	if ch.envelope != nil {
		ch.envelope.Release()
	}
	ch.envelope = kept
	ch.recount()
}

// A bodyStream is a frame of a large body that is copied to its place as it
// arrives, instead of being put together first.
type bodyStream struct {
	channel *channel
	left    int // of its payload
}

// startStream starts on an unfinished frame, if it is the next of a large body.
func (c *connection) startStream(data []byte) bool {
	if len(data) < codec.FrameHeaderSize || !c.watchdog.InsideBody() {
		return false
	}
	typ, id, size := codec.ParseFrameHeader(data)
	ch := c.channels[id]
	if typ != codec.FrameBody || ch == nil || ch.message.Shared == nil || size > ch.bodyLeft() {
		return false
	}
	c.stream = bodyStream{ch, size}
	return true
}

func (c *connection) continueStream(data []byte) (used int) {
	ch := c.stream.channel
	wanted := ch.expects == codec.FrameBody // unless the connection has begun to close
	if c.stream.left > 0 {
		used = min(len(data), c.stream.left)
		if c.stream.left -= used; wanted {
			ch.gather(data[:used])
			c.conn.Expect(ch.body, c.stream.left)
		}
		return used
	}
	c.stream.channel, c.method = nil, codec.IDBasicPublish
	if err := codec.CheckFrameEnd(data[0]); err != nil {
		c.loseSync(err)
	} else if wanted {
		if err := ch.endBodyFrame(); err != nil {
			c.fail(ch, err)
		}
	}
	return 1
}
