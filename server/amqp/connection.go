// Package amqp translates AMQP 0-9-1, as RabbitMQ speaks it, to and from the
// broker. It knows the order of frames and the reply codes; every rule of
// messaging is the broker's. All of it runs on the connection's loop.
package amqp

import (
	"errors"
	"io"
	"log/slog"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/server"
)

const (
	handshakeTimeout = 10 * time.Second
	// closeTimeout is how long a client has to answer connection.close.
	closeTimeout = 3 * time.Second
	// A large body, which holds memory, must grow by bodyStepBytes in each bodyTimeout.
	bodyTimeout   = 60 * time.Second
	bodyStepBytes = 256 << 10
	// maxReplyBytes of output other than deliveries may wait for a client before
	// its requests do.
	maxReplyBytes = 4 << 20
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
		return &connection{protocol: p, conn: conn, maxPayload: maxHandshakePayload, since: conn.Now()}
	}
}

type connection struct {
	*protocol
	conn  *server.Conn
	state state
	since time.Time // it connected, began to close, or got more of a large body

	client     client
	user       broker.User
	maxPayload int // of a frame from the client
	channelMax int
	heartbeat  time.Duration

	session  *broker.Session
	channels map[uint16]*channel
	recent   *channel // the last one that got a frame

	method         codec.MethodID // that is being handled, for errors
	borrower       *channel       // its unfinished publish has views of the input
	stream         bodyStream
	largeBodies    int
	deliveredBytes int // of the connection's queued output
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

// backedUp parks the connection if its client is not reading its replies.
func (c *connection) backedUp() bool {
	if c.conn.Queued()-c.deliveredBytes <= maxReplyBytes {
		return false
	}
	c.conn.ParkUntilWritten()
	return true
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
	if c.backedUp() {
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
		return fault(codec.ChannelError, "expected 'channel.open'")
	case c.method == codec.IDConnectionClose:
		c.answerClose()
		return nil
	case c.method == codec.IDConnectionUpdateSecret:
		return c.updateSecret(m.(*codec.ConnectionUpdateSecret))
	}
	return fault(codec.ChannelError, "unexpected method in connection state running")
}

func checkHeartbeat(f *codec.Frame) error {
	if f.Channel != 0 {
		return unexpectedFrame(f)
	} else if len(f.Payload) > 0 {
		return fault(codec.FrameError, "heartbeat frame with a payload")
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
		return nil, fault(codec.CommandInvalid, "unknown method %d of class %d", id.Method(), id.Class())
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
	c.deliveredBytes = 0
	if c.session != nil {
		c.session.Written()
	}
}

var (
	errHandshakeTimeout = errors.New("the handshake timed out")
	errHeartbeatTimeout = errors.New("missed heartbeats")
)

// Tick implements server.Handler.
func (c *connection) Tick(now time.Time) {
	if c.state == running && c.session != nil && c.session.HasDeadlines() {
		c.checkAckTimeouts()
	}
	if c.state != closing && !c.conn.Reading() {
		c.since = now // it is the broker that waits
	}
	switch waited := now.Sub(c.since); {
	case c.state < running:
		if waited > handshakeTimeout {
			c.conn.Abort(errHandshakeTimeout)
		}
	case c.state == closing:
		if waited > closeTimeout {
			c.conn.Finish()
		}
	case c.heartbeat > 0 && c.conn.SilentFor() > 2*c.heartbeat:
		c.conn.Abort(errHeartbeatTimeout)
	case c.largeBodies > 0 && waited > bodyTimeout:
		c.method = codec.IDBasicPublish
		c.loseSync(fault(codec.ResourceError, "less than %d bytes of a message body have arrived in %s", bodyStepBytes, bodyTimeout))
	case c.heartbeat > 0 && c.conn.QuietFor() >= c.heartbeat/2:
		c.conn.Send(codec.AppendHeartbeat(c.conn.Space(codec.FrameOverhead)))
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
	if cause != nil && c.state == running && c.session != nil {
		if errors.Is(cause, io.EOF) {
			cause = errors.New("the client hung up without closing")
		}
		c.logger.Info("connection lost", "client", c.conn.RemoteAddr().String(), "cause", cause)
	}
	c.endSession()
}
