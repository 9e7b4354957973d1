// Package amqp translates AMQP 0-9-1, as RabbitMQ speaks it, to and from the
// broker. It knows the order of frames and the reply codes; every rule of
// messaging is the broker's. All of it runs on the connection's loop.
package amqp

import (
	"errors"
	"log/slog"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/server"
)

type state int

const (
	awaitingHeader state = iota
	awaitingStartOk
	awaitingTuneOk
	awaitingOpen
	running
	closing // connection.close has been sent
)

// A protocol is what all connections share.
type protocol struct {
	logger *slog.Logger
	start  []byte // the connection.start frame
}

// Protocol returns the AMQP protocol for a server of the given release.
func Protocol(version string, logger *slog.Logger) func(*server.Conn) server.Handler {
	p := &protocol{logger: logger, start: startFrame(version)}
	return func(conn *server.Conn) server.Handler {
		return &connection{protocol: p, conn: conn, maxPayload: maxHandshakePayload, watchdog: server.NewWatchdog(conn)}
	}
}

type connection struct {
	*protocol
	conn     *server.Conn
	state    state
	watchdog server.Watchdog

	client     client
	user       broker.User
	maxPayload int // of a frame from the client
	channelMax int

	session  *broker.Session
	channels map[uint16]*channel
	recent   *channel // the last one that got a frame

	method          codec.MethodID // that is being handled, for errors
	borrower        *channel       // its unfinished publish has views of the input
	stream          bodyStream
	closingChannels int // that wait for the client's close-ok
	unfinishedBytes int // in the buffers of its channels' publishes, apart from large bodies
}

// Read implements server.Handler.
func (c *connection) Read(data []byte) (used, need int) {
	if c.state == awaitingHeader {
		if need = len(codec.ProtocolHeader); len(data) < need {
			return 0, need
		}
		c.greet(data[:need])
		used = need
	}
	for need = 1; used < len(data) && c.conn.Reading(); {
		size := c.readFrame(data[used:])
		if size > len(data)-used {
			need = size
			break
		}
		used += size
	}
	c.returnBorrowed()
	return used, need
}

// readFrame handles the frame that data starts with, and returns its size. That
// is more than there is if the frame is unfinished, and 0 if it must come again.
func (c *connection) readFrame(data []byte) int {
	if c.stream.channel != nil {
		return c.continueStream(data)
	}
	f, size, err := codec.ParseFrame(data, c.maxPayload)
	if c.method = 0; err != nil {
		c.loseSync(err)
		return 0
	}
	if size > len(data) {
		if c.startStream(data) {
			return codec.FrameHeaderSize
		}
		return size
	}
	ch := c.recent
	if ch == nil || ch.id != f.Channel {
		if ch = c.channels[f.Channel]; ch != nil {
			c.recent = ch
		}
	}
	switch {
	case c.state != running:
		err = c.handleOutsideSession(&f, ch)
	case ch == nil:
		err = c.handleWithoutChannel(&f)
	case f.Type == codec.FrameMethod:
		err = ch.handleMethod(f.Payload)
	case f.Type == codec.FrameHeader:
		err = ch.handleHeader(f.Payload)
	case f.Type == codec.FrameBody:
		err = ch.handleBody(f.Payload)
	default:
		err = unexpectedFrame(&f)
	}
	if err != nil {
		if errors.Is(err, errAgain) {
			return 0
		}
		c.fail(ch, err)
	}
	return size
}

// errAgain means that the connection is parked, and will read the frame again.
var errAgain = errors.New("parked")

func (c *connection) parkFrame(wait broker.Wait) error {
	c.conn.Park(wait, nil)
	return errAgain
}

// handleWithoutChannel handles a frame for channel 0, or for one that is not open.
func (c *connection) handleWithoutChannel(f *codec.Frame) error {
	if f.Type == codec.FrameHeartbeat {
		return checkHeartbeat(f)
	}
	if f.Type != codec.FrameMethod {
		if f.Channel == 0 {
			return unexpectedFrame(f)
		}
		return errExpectedMethod
	}
	if c.watchdog.BackedUp() {
		return errAgain
	}
	m, err := c.decode(f.Payload)
	if err != nil {
		return err
	}
	_, opens := m.(*codec.ChannelOpen)
	switch {
	case f.Channel != 0 && opens:
		return c.openChannel(f.Channel)
	case f.Channel != 0:
		return codec.Errorf(codec.ChannelError, "expected 'channel.open'")
	case c.method == codec.IDConnectionClose:
		c.answerClose()
		return nil
	case c.method == codec.IDConnectionUpdateSecret:
		return c.updateSecret(m.(*codec.ConnectionUpdateSecret))
	}
	return codec.Errorf(codec.ChannelError, "unexpected method in connection state running")
}

func checkHeartbeat(f *codec.Frame) error {
	if f.Channel != 0 {
		return unexpectedFrame(f)
	} else if len(f.Payload) > 0 {
		return codec.Errorf(codec.FrameError, "heartbeat frame with a payload")
	}
	return nil
}

// decode decodes any method. Those that come with each message have no need of it.
func (c *connection) decode(payload []byte) (codec.Method, error) {
	id, args, err := codec.SplitMethod(payload)
	if err != nil {
		return nil, err
	}
	c.method = id
	m := codec.NewMethod(id)
	if m == nil {
		return nil, codec.Errorf(codec.CommandInvalid, "unknown method %d of class %d", id.Method(), id.Class())
	}
	return m, m.Decode(args)
}

// maxMethodBytes is room for any method that the broker sends without a table:
// none has more than three short strings.
const maxMethodBytes = 32 + 3*(1+codec.MaxShortString)

func (c *connection) send(channel uint16, m codec.Method) {
	c.conn.Send(m.Append(c.conn.Space(maxMethodBytes), channel))
}

// Written implements server.Handler.
func (c *connection) Written() {
	c.watchdog.Written()
	if c.session != nil {
		c.session.Written()
	}
}

// closingChannelBytes is about what is left of a channel that the broker has closed.
const closingChannelBytes = 512

// Held implements server.Handler.
func (c *connection) Held() int {
	bytes := len(c.client.properties) + c.unfinishedBytes
	if c.session != nil {
		bytes += c.session.Overdrawn() + c.closingChannels*closingChannelBytes
	}
	return bytes
}

// blocked tells a client that wants to know why its publishes wait, or with no
// reason that they go on.
func (c *connection) blocked(reason string) {
	switch {
	case !c.client.wantsBlocked || c.state != running:
	case reason == "":
		c.send(0, &codec.ConnectionUnblocked{})
	default:
		c.send(0, &codec.ConnectionBlocked{Reason: []byte(reason)})
	}
}

// Tick implements server.Handler.
func (c *connection) Tick(now time.Time) {
	deadlines := c.state == running && c.session != nil && c.session.HasDeadlines()
	if deadlines {
		c.checkAckTimeouts()
	}
	if c.watchdog.Tick(now) {
		c.conn.Send(codec.AppendHeartbeat(c.conn.Space(codec.FrameOverhead)))
	} else if !deadlines {
		c.watchdog.Doze(codec.FrameOverhead)
	}
}

func (c *connection) checkAckTimeouts() {
	for _, ch := range c.channels {
		if ch.broker == nil {
			continue
		}
		if err := ch.broker.CheckTimeouts(ch.id); err != nil {
			c.method = 0
			c.fail(ch, err)
		}
	}
}

// Closed implements server.Handler.
func (c *connection) Closed(cause error) {
	if c.state == running && c.session != nil {
		c.conn.LogLoss(cause)
	}
	c.endSession()
}
