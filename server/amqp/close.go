package amqp

import (
	"bytes"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/server"
)

var errExpectedMethod = codec.Errorf(codec.UnexpectedFrame, "expected method frame, got non method frame instead")

func unexpectedFrame(f *codec.Frame) error {
	return codec.Errorf(codec.UnexpectedFrame, "type %d frame on channel %d", f.Type, f.Channel)
}

// explain returns the reply code and text for an error.
func explain(err error) (codec.ReplyCode, []byte) {
	e := server.Explain(err)
	text := []byte(e.Error())
	if len(text) > codec.MaxShortString {
		// Clients decode the text, so the cut must not split a character.
		text = append(bytes.ToValidUTF8(text[:codec.MaxShortString-len("...")], nil), "..."...)
	}
	return e.Code, text
}

// fail closes the channel, which may be nil, or the connection, as the error's code demands.
func (c *connection) fail(ch *channel, err error) {
	code, text := explain(err)
	class, method := c.method.Class(), c.method.Method()
	if ch != nil && code >= codec.AccessRefused && code <= codec.PreconditionFailed {
		c.logger.Debug("closing a channel", "client", c.conn.RemoteAddr().String(), "channel", ch.id, "reason", string(text))
		ch.end()
		c.closingChannels++
		c.send(ch.id, &codec.ChannelClose{ReplyCode: code, ReplyText: text, ClassID: class, MethodID: method})
		return
	}
	c.endSession()
	if c.state != closing {
		c.logger.Warn("closing a connection", "client", c.conn.RemoteAddr().String(), "reason", string(text))
		c.sendClose(&codec.ConnectionClose{ReplyCode: code, ReplyText: text, ClassID: class, MethodID: method})
	}
}

func (c *connection) sendClose(m *codec.ConnectionClose) {
	c.send(0, m)
	c.state = closing
	c.watchdog.Closing()
}

// loseSync closes a connection on which the next frame cannot be found, so that
// there is no use in waiting for close-ok.
func (c *connection) loseSync(err error) {
	c.fail(nil, err)
	c.conn.Finish()
}

// Fail implements server.Handler.
func (c *connection) Fail(cause error) {
	c.method = 0
	c.fail(nil, cause)
}

func (c *connection) answerClose() {
	c.endSession()
	c.send(0, &codec.ConnectionCloseOk{})
	c.conn.Finish()
}

// Dismiss implements server.Handler. Channels stay until the client has answered,
// so that the acks which it sent before it knew still count.
func (c *connection) Dismiss() {
	if c.state != running || c.session == nil {
		c.conn.Finish()
		return
	}
	for _, ch := range c.channels {
		if ch.broker != nil {
			ch.dropPublish()
			ch.broker.Silence()
		}
	}
	code, text := explain(codec.Errorf(codec.ConnectionForced, "broker forced connection closure with reason 'shutdown'"))
	c.sendClose(&codec.ConnectionClose{ReplyCode: code, ReplyText: text})
}

func (c *connection) handleOutsideSession(f *codec.Frame, ch *channel) error {
	if c.state != closing {
		return c.handleHandshake(f)
	}
	id, args, _ := codec.SplitMethod(f.Payload)
	switch {
	case f.Type != codec.FrameMethod:
	case id == codec.IDConnectionClose:
		c.answerClose()
	case id == codec.IDConnectionCloseOk:
		c.endSession()
		c.conn.Finish()
	case ch != nil && ch.broker != nil:
		_, _ = ch.settle(id, args) // it is too late to complain
	}
	return nil
}

func (c *connection) endSession() {
	if c.session == nil {
		return
	}
	for _, ch := range c.channels {
		ch.end()
	}
	c.session.Close()
	c.session, c.channels, c.recent = nil, nil, nil
}
