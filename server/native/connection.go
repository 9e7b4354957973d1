// Package native translates Leveret's own protocol, which docs/native-protocol.md
// specifies, to and from the broker. Every rule of messaging is the broker's. All
// of it runs on the connection's loop.
package native

import (
	"errors"
	"log/slog"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
	"github.com/leveretmq/leveret/server"
)

const (
	maxChannels = 2047
	// maxLogins is how many pairs of a user and a virtual host share a connection.
	maxLogins = 16
	// Until it has logged in, a client gets frames of this size, and this many of them.
	maxStrangerFrameBytes = 4 << 10
	maxStrangerFrames     = 8
)

// Beside returns a protocol that is native for a connection that opens as one, and
// otherwise usual.
func Beside(usual func(*server.Conn) server.Handler, logger *slog.Logger) func(*server.Conn) server.Handler {
	return server.ByOpening(wire.Opening, func(conn *server.Conn) server.Handler {
		return &connection{conn: conn, logger: logger, watchdog: server.NewWatchdog(conn), channels: make(map[uint16]*channel)}
	}, usual)
}

type connection struct {
	conn     *server.Conn
	logger   *slog.Logger
	watchdog server.Watchdog

	logins         []*login
	strangerFrames int
	leaving        bool // it has been told that the server is stopping
	channels       map[uint16]*channel
	recent         *channel // the last one that got a frame

	stream stream
}

// Read implements server.Handler.
func (c *connection) Read(data []byte) (used, need int) {
	for used < len(data) && c.conn.Reading() {
		size := c.readFrame(data[used:])
		if size > len(data)-used {
			return used, size
		}
		used += size
	}
	return used, 1
}

// errAgain means that the connection is parked, and will read the frame again.
var errAgain = errors.New("parked")

func (c *connection) parkFrame(wait broker.Wait) error {
	c.conn.Park(wait, nil)
	return errAgain
}

// readFrame handles the frame that data starts with, or its next part, and returns
// the size of that. It is more than there is if it is unfinished, and 0 if it must
// come again.
func (c *connection) readFrame(data []byte) int {
	if c.stream.left > 0 {
		return c.continueStream(data)
	}
	h, size, err := wire.ParseHeader(data)
	if err == nil && size > maxStrangerFrameBytes {
		err = c.checkSize(h.Type, size)
	}
	if err != nil {
		c.fail(err)
		return 0
	}
	head := min(size, wire.MaxRequestBytes)
	if head > len(data) {
		return head
	} else if c.watchdog.BackedUp() {
		return 0
	}
	if c.stream.left = size - head; len(c.logins) == 0 {
		if c.strangerFrames++; c.strangerFrames > maxStrangerFrames {
			c.fail(codec.Errorf(codec.AccessRefused, "%d requests have come, and no channel is open", maxStrangerFrames))
			return 0
		}
	}
	if err := c.handle(h, data[wire.HeaderSize:head]); err != nil {
		if errors.Is(err, errAgain) {
			c.stream.left = 0
			return 0
		}
		c.refuse(h, err)
	}
	return head
}

func (c *connection) checkSize(typ wire.Type, size int) error {
	switch {
	case len(c.logins) == 0:
		return codec.Errorf(codec.FrameError, "a frame of %d bytes is over the limit of %d that holds until a channel is open", size, maxStrangerFrameBytes)
	case size > wire.MaxRequestBytes && typ != wire.TypePublish:
		return codec.Errorf(codec.FrameError, "a frame of %d bytes is over the limit of %d for all but a publish", size, wire.MaxRequestBytes)
	}
	return nil
}

func (c *connection) handle(h wire.Header, arguments []byte) error {
	ch := c.recent
	if ch == nil || ch.id != h.Channel {
		ch = c.channels[h.Channel]
		c.recent = ch
	}
	switch {
	case ch != nil && (h.Type == wire.TypeAck || h.Type == wire.TypeReject):
		return ch.settle(h, arguments)
	case (h.Type == wire.TypeClose || h.Type == wire.TypeHeartbeat) && len(arguments) > 0:
		return codec.Errorf(codec.SyntaxError, "a request of type %#02x has no arguments", h.Type)
	case h.Type == wire.TypeClose && h.Channel == 0:
		return c.answerClose(h)
	case c.leaving:
		return nil
	case ch != nil && h.Type == wire.TypePublish:
		return ch.publish(h, arguments)
	case h.Type.ServerOnly(): // a response could not be told from the real thing
		c.fail(codec.Errorf(codec.FrameError, "only the server sends frames of type %#02x", h.Type))
		return nil
	case h.Type == wire.TypeHeartbeat:
		c.reply(h, nil)
		return nil
	case h.Type == wire.TypeOpen:
		return c.open(h, arguments)
	case ch == nil:
		return codec.Errorf(codec.ChannelError, "channel %d is not open", h.Channel)
	case c.watchdog.GivesWay():
		return errAgain
	}
	c.conn.Loop().Deliver()
	return ch.handleRequest(h, arguments)
}

// maxResultBytes is room for any response that reports success.
const maxResultBytes = wire.StatusSize + 16 + codec.MaxShortString

func (c *connection) reply(h wire.Header, result wire.Fields) {
	if h.ID != 0 {
		c.conn.Send(wire.AppendResult(c.conn.Space(maxResultBytes), h, result))
	}
}

// signal sends a notice that has nothing to explain.
func (c *connection) signal(typ wire.Type) {
	c.conn.Send(wire.AppendResult(c.conn.Space(wire.StatusSize), wire.Header{Type: typ}, nil))
}

// refuse sends an error response, or a notice.
func (c *connection) refuse(h wire.Header, err error) {
	e := server.Explain(err)
	c.conn.Send(wire.AppendError(c.conn.Space(wire.StatusSize+len(e.Text)), h, e))
}

// Written implements server.Handler.
func (c *connection) Written() {
	c.watchdog.Written()
	for _, l := range c.logins {
		l.session.Written()
	}
}

// Held implements server.Handler.
func (c *connection) Held() (bytes int) {
	if s := &c.stream; s.channel != nil {
		if bytes = cap(s.head.B); s.reserved == 0 {
			bytes += cap(s.body.B)
		}
	}
	for _, l := range c.logins {
		bytes += l.session.Overdrawn()
	}
	return bytes
}

// Tick implements server.Handler.
func (c *connection) Tick(now time.Time) {
	deadlines := c.checkAckTimeouts()
	if c.watchdog.Tick(now) {
		c.signal(wire.TypeHeartbeat)
	} else if !deadlines {
		c.watchdog.Doze(0)
	}
}

// checkAckTimeouts reports whether there were any to check.
func (c *connection) checkAckTimeouts() (deadlines bool) {
	for _, l := range c.logins {
		if c.leaving || !l.session.HasDeadlines() {
			continue
		}
		deadlines = true
		for _, ch := range c.channels {
			if ch.login != l {
				continue
			}
			if err := ch.broker.CheckTimeouts(ch.id); err != nil {
				ch.fail(err)
			}
		}
	}
	return deadlines
}
