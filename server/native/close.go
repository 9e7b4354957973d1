package native

import (
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

// end closes the channel.
func (ch *channel) end() {
	c := ch.conn
	if c.stream.channel == ch {
		c.dropStream()
	}
	ch.broker.Close()
	ch.unconfirmed, ch.closed, c.recent = nil, true, nil
	delete(c.channels, ch.id)
}

// fail closes the channel, and tells the client why.
func (ch *channel) fail(err error) {
	c := ch.conn
	c.logger.Debug("closing a channel", "client", c.conn.RemoteAddr().String(), "channel", ch.id, "reason", err)
	ch.end()
	c.refuse(wire.Header{Type: wire.TypeClosed, Channel: ch.id}, err)
}

// close answers the channel's publishes first.
func (ch *channel) close(h wire.Header) error {
	if !ch.confirmed() {
		return ch.conn.parkFrame(ch.confirmed)
	}
	ch.end()
	ch.conn.reply(h, nil)
	return nil
}

// fail closes the connection, and tells the client why.
func (c *connection) fail(err error) {
	if c.endLogins(); !c.leaving {
		c.logger.Warn("closing a connection", "client", c.conn.RemoteAddr().String(), "reason", err)
		c.refuse(wire.Header{Type: wire.TypeClosed}, err)
	}
	c.conn.Finish()
}

// Fail implements server.Handler.
func (c *connection) Fail(cause error) { c.fail(cause) }

func (c *connection) answerClose(h wire.Header) error {
	for _, ch := range c.channels {
		if !ch.confirmed() && !c.leaving {
			return c.parkFrame(ch.confirmed)
		}
	}
	c.endLogins()
	c.reply(h, nil)
	c.conn.Finish()
	return nil
}

func (c *connection) endLogins() {
	for _, ch := range c.channels {
		ch.end()
	}
	for _, l := range c.logins {
		l.session.Close()
	}
	c.logins = nil
}

// Dismiss implements server.Handler. Channels stay until the client has gone, so
// that the acks which it sent before it knew still count.
func (c *connection) Dismiss() {
	if !c.conn.Reading() { // it has been closed already
		return
	}
	c.refuse(wire.Header{Type: wire.TypeClosed}, codec.Errorf(codec.ConnectionForced, "the broker is stopping"))
	if c.leaving = true; len(c.logins) == 0 {
		c.conn.Finish()
		return
	}
	c.dropStream()
	for _, ch := range c.channels {
		ch.broker.Silence()
	}
	c.watchdog.Closing()
}

// Closed implements server.Handler.
func (c *connection) Closed(cause error) {
	if len(c.logins) > 0 && !c.leaving {
		c.conn.LogLoss(cause)
	}
	c.endLogins()
}
