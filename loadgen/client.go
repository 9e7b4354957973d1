package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/codec"
)

const (
	// maxFrameBytes is the highest frame_max that a client agrees to.
	maxFrameBytes = 128 << 10

	dialTimeout = 10 * time.Second
	callTimeout = time.Minute
	// cancelGrace lets a call finish after its context ends, so that a queue
	// being declared does not appear after it was deleted.
	cancelGrace = 2 * time.Second
	// parallelCalls is how many channels callEach uses. A broker can commit their
	// requests together.
	parallelCalls = 32
)

// A client is a blocking connection, for everything before and after the load.
// It asks for no heartbeats, and never reads past the reply that it waits for.
type client struct {
	tcp        *net.TCPConn
	tls        *tlsSession // nil without TLS
	conn       net.Conn    // whichever of those carries AMQP
	unwatch    func() bool
	broker     string // product and version
	maxPayload int
	channelMax int
	channels   int // 1 to channels are open
}

func dial(ctx context.Context, addr address) (*client, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", addr.hostPort)
	if err != nil {
		return nil, err
	}
	c := &client{tcp: conn.(*net.TCPConn), conn: conn}
	if addr.tls != nil {
		c.tls = newTLSSession(conn, addr.tls)
		c.conn = c.tls
	}
	c.unwatch = context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, func() { conn.Close() }) })
	if err := c.handshake(ctx, addr); err != nil {
		c.abort()
		return nil, fmt.Errorf("log in to %s: %w", addr.hostPort, err)
	}
	return c, nil
}

func (c *client) handshake(ctx context.Context, addr address) error {
	var start codec.ConnectionStart
	if err := c.exchange(ctx, dialTimeout, []byte(codec.ProtocolHeader), &start, 1); err != nil {
		return err
	}
	c.broker = describeBroker(start.ServerProperties)

	capabilities := codec.Table{}.
		AppendBool("authentication_failure_close", true).
		AppendBool("connection.blocked", true).
		AppendBool("consumer_cancel_notify", true)
	var tune codec.ConnectionTune
	err := c.call(ctx, 0, &codec.ConnectionStartOk{
		ClientProperties: codec.Table{}.AppendString("product", "loadgen").AppendTable("capabilities", capabilities),
		Mechanism:        []byte("PLAIN"),
		Response:         []byte("\x00" + addr.user + "\x00" + addr.password),
		Locale:           []byte("en_US"),
	}, &tune)
	if err != nil {
		return err
	}

	agreed := codec.ConnectionTuneOk{
		ChannelMax: cmp.Or(tune.ChannelMax, math.MaxUint16),
		FrameMax:   min(max(cmp.Or(tune.FrameMax, maxFrameBytes), codec.FrameMinSize), maxFrameBytes),
	}
	c.channelMax, c.maxPayload = int(agreed.ChannelMax), int(agreed.FrameMax)-codec.FrameOverhead
	open := codec.ConnectionOpen{VirtualHost: []byte(addr.vhost)}
	return c.exchange(ctx, dialTimeout, open.Append(agreed.Append(nil, 0), 0), &codec.ConnectionOpenOk{}, 1)
}

func describeBroker(properties codec.Table) string {
	text := func(name string) string {
		value, _ := properties.Get(name)
		b, _ := value.Bytes()
		return string(b)
	}
	// Leveret's version property is the RabbitMQ release that it matches.
	version := cmp.Or(text("leveret_version"), text("version"))
	return strings.TrimSpace(cmp.Or(text("product"), "an unnamed broker") + " " + version)
}

// openChannel opens the next channel, and returns its number.
func (c *client) openChannel(ctx context.Context) (uint16, error) {
	if c.channels == c.channelMax {
		return 0, fmt.Errorf("the broker allows %d channels on a connection: use more consumer connections", c.channelMax)
	}
	c.channels++
	return uint16(c.channels), c.call(ctx, uint16(c.channels), &codec.ChannelOpen{}, &codec.ChannelOpenOk{})
}

// call sends a request and decodes its reply.
func (c *client) call(ctx context.Context, channel uint16, request, reply codec.Method) error {
	return c.exchange(ctx, callTimeout, request.Append(nil, channel), reply, 1)
}

// callEach makes requests that have one kind of reply, several at a time.
func (c *client) callEach(ctx context.Context, requests []codec.Method, reply codec.Method) error {
	for wave := range slices.Chunk(requests, min(parallelCalls, c.channelMax)) {
		var frames []byte
		for i, request := range wave {
			if i == c.channels {
				if _, err := c.openChannel(ctx); err != nil {
					return err
				}
			}
			frames = request.Append(frames, uint16(i+1))
		}
		if err := c.exchange(ctx, callTimeout, frames, reply, len(wave)); err != nil {
			return err
		}
	}
	return nil
}

// exchange writes frames, and reads so many replies.
func (c *client) exchange(ctx context.Context, timeout time.Duration, frames []byte, reply codec.Method, replies int) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := c.conn.SetDeadline(time.Now().Add(timeout))
	if err == nil {
		_, err = c.conn.Write(frames)
	}
	for ; err == nil && replies > 0; replies-- {
		err = c.await(reply)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errHungUp
	}
	return cmp.Or(ctx.Err(), err)
}

func (c *client) await(reply codec.Method) error {
	for {
		frame, err := c.readFrame()
		if err != nil {
			return err
		}
		if frame.Type != codec.FrameMethod {
			continue
		}
		switch id, args, err := codec.SplitMethod(frame.Payload); {
		case err != nil:
			return err
		case id == reply.ID():
			return reply.Decode(args)
		case id != codec.IDConnectionBlocked && id != codec.IDConnectionUnblocked:
			return interruption(id, args)
		}
	}
}

func (c *client) readFrame() (codec.Frame, error) {
	var buf []byte
	for {
		frame, size, err := codec.ParseFrame(buf, maxFrameBytes)
		if err != nil {
			return frame, fmt.Errorf("the answer is not AMQP 0-9-1: %w", err)
		} else if size == len(buf) {
			return frame, nil
		}
		have := len(buf)
		buf = slices.Grow(buf, size-have)[:size]
		if _, err := io.ReadFull(c.conn, buf[have:]); err != nil {
			return frame, err
		}
	}
}

// detach ends the client, and returns its socket, non-blocking and unknown to
// the runtime's poller, with any TLS session on it.
func (c *client) detach() (fd int, session *tlsSession, err error) {
	defer c.abort()
	raw, err := c.tcp.SyscallConn()
	if err != nil {
		return 0, nil, err
	}
	if c.tls != nil {
		c.tls.wire.detached = true
	}
	controlErr := raw.Control(func(socket uintptr) { fd, err = unix.FcntlInt(socket, unix.F_DUPFD_CLOEXEC, 0) })
	return fd, c.tls, cmp.Or(controlErr, err)
}

// close says goodbye and hangs up.
func (c *client) close(ctx context.Context) error {
	defer c.abort()
	return c.call(ctx, 0, &codec.ConnectionClose{ReplyCode: codec.ReplySuccess}, &codec.ConnectionCloseOk{})
}

func (c *client) abort() {
	c.unwatch()
	c.tcp.Close()
}

var errHungUp = errors.New("the broker hung up")

// interruption is the error for a method that no request called for.
func interruption(id codec.MethodID, args []byte) error {
	switch id {
	case codec.IDConnectionClose:
		var m codec.ConnectionClose
		err := m.Decode(args)
		return cmp.Or(err, fmt.Errorf("the broker closed the connection: %d %s", m.ReplyCode, m.ReplyText))
	case codec.IDChannelClose:
		var m codec.ChannelClose
		err := m.Decode(args)
		return cmp.Or(err, fmt.Errorf("the broker closed the channel: %d %s", m.ReplyCode, m.ReplyText))
	case codec.IDBasicCancel:
		return errors.New("the broker cancelled a consumer")
	}
	return fmt.Errorf("the broker sent an unexpected %v", id)
}
