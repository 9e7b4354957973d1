package native

import (
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
	"github.com/leveretmq/leveret/segment/buffer"
)

// A stream is the part of a publish's frame that is past wire.MaxRequestBytes. It is
// copied to its place as it arrives or, if the publish has been refused, dropped.
type stream struct {
	left int

	channel  *channel // nil while it drops
	header   wire.Header
	message  wire.Message   // views of head
	head     *buffer.Buffer // the arguments before the body
	body     *buffer.Buffer
	reserved int // 0 unless the body is large
}

func (ch *channel) publish(h wire.Header, arguments []byte) error {
	var m wire.Message
	c := ch.conn
	switch err := m.Decode(arguments); {
	case len(m.Properties) > wire.MaxPropertiesBytes || err != nil && c.stream.left > 0:
		return codec.Errorf(codec.PreconditionFailed, "the properties are over the limit of %d bytes", wire.MaxPropertiesBytes)
	case err != nil:
		return err
	case len(ch.unconfirmed)-ch.answered >= maxRuns:
		return c.parkFrame(ch.confirmed)
	}
	if wait := ch.login.session.Admit(); wait != nil {
		return c.parkFrame(wait)
	}
	if c.stream.left > 0 || len(m.Body) > broker.LargeBodyBytes {
		return ch.startStream(h, arguments[:len(arguments)-len(m.Body)], m.Body)
	}
	return ch.finishPublish(h, &m, nil)
}

func (ch *channel) finishPublish(h wire.Header, m *wire.Message, shared *buffer.Buffer) error {
	var p broker.Publishing // a literal would be built elsewhere and copied, which stalls the processor
	p.Exchange, p.RoutingKey, p.Properties, p.Body, p.Shared = m.Exchange, m.Key, m.Properties, m.Body, shared
	p.Mandatory, p.Unconfirmed, p.StrictKey = h.ID != 0, h.ID == 0, true
	ch.returned = false
	wait, err := ch.broker.PublishWithID(&p, m.ID)
	if err == nil && h.ID != 0 {
		ch.await(h.ID, ch.returned)
	}
	if wait != nil {
		ch.conn.conn.Park(wait, nil)
	}
	return err
}

// Return implements broker.Sink.
func (ch *channel) Return(*broker.Record) { ch.returned = true }

func (ch *channel) startStream(h wire.Header, head, part []byte) error {
	c, s := ch.conn, &ch.conn.stream
	if size := len(part) + s.left; size > broker.LargeBodyBytes {
		body, wait, err := c.watchdog.Reserve(ch.login.session, uint64(size))
		if wait != nil {
			return c.parkFrame(wait)
		} else if err != nil {
			return err
		}
		s.body, s.reserved = body, size
	}
	s.channel, s.header, s.head = ch, h, c.conn.Broker().Pool().Append(nil, head)
	_ = s.message.Decode(s.head.B)
	c.gather(part)
	return nil
}

func (c *connection) continueStream(data []byte) (used int) {
	used = min(len(data), c.stream.left)
	if c.stream.left -= used; c.stream.channel != nil {
		c.gather(data[:used])
	}
	return used
}

func (c *connection) gather(part []byte) {
	s := &c.stream
	if s.body = c.conn.Broker().Pool().Append(s.body, part); s.reserved > 0 {
		c.conn.Expect(s.body, s.left)
	}
	if s.left > 0 {
		return
	}
	var shared *buffer.Buffer
	if s.message.Body = s.body.B; s.reserved > 0 {
		shared = s.body
	}
	if err := s.channel.finishPublish(s.header, &s.message, shared); err != nil {
		c.refuse(s.header, err)
	}
	c.dropStream()
}

// dropStream lets go of what has been gathered, and has the rest of the frame dropped.
func (c *connection) dropStream() {
	s := &c.stream
	if s.channel == nil {
		return
	}
	if s.reserved > 0 {
		c.watchdog.Unreserve(s.channel.login.session, s.reserved)
	}
	s.head.Release()
	s.body.Release()
	*s = stream{left: s.left}
}
