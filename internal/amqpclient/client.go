// Package amqpclient logs in to an AMQP 0-9-1 broker and makes blocking calls.
// It leaves messages to its callers, which need their frames as they are on the
// wire: a client library would decode and encode each of them.
package amqpclient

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

	"github.com/leveretmq/leveret/codec"
)

const (
	// MaxFrameBytes is the highest frame_max that a client agrees to.
	MaxFrameBytes = 128 << 10

	loginTimeout = 10 * time.Second
	callTimeout  = time.Minute
	// parallelCalls is how many channels CallEach uses. A broker can commit their
	// requests together.
	parallelCalls = 32
)

// A Login says who connects, and to which virtual host.
type Login struct {
	Product        string
	User, Password string
	VHost          string
	// Heartbeat is the interval to agree on, or zero for none. The caller must send them.
	Heartbeat time.Duration
}

// A Client makes calls on a connection that its caller owns. It never
// reads past the reply that it waits for.
type Client struct {
	Broker     string // product and version
	MaxPayload int    // of a frame

	conn       net.Conn
	channelMax int
	channels   int // 1 to channels are open
}

// Open logs in on conn.
func Open(ctx context.Context, conn net.Conn, login Login) (*Client, error) {
	c := &Client{conn: conn}
	return c, c.handshake(ctx, login)
}

func (c *Client) handshake(ctx context.Context, login Login) error {
	var start codec.ConnectionStart
	if err := c.exchange(ctx, loginTimeout, []byte(codec.ProtocolHeader), &start, 1); err != nil {
		return err
	}
	c.Broker = describeBroker(start.ServerProperties)

	capabilities := codec.Table{}.
		AppendBool("authentication_failure_close", true).
		AppendBool("connection.blocked", true).
		AppendBool("consumer_cancel_notify", true)
	var tune codec.ConnectionTune
	err := c.Call(ctx, 0, &codec.ConnectionStartOk{
		ClientProperties: codec.Table{}.AppendString("product", login.Product).AppendTable("capabilities", capabilities),
		Mechanism:        []byte("PLAIN"),
		Response:         []byte("\x00" + login.User + "\x00" + login.Password),
		Locale:           []byte("en_US"),
	}, &tune)
	if err != nil {
		return err
	}

	agreed := codec.ConnectionTuneOk{
		ChannelMax: cmp.Or(tune.ChannelMax, math.MaxUint16),
		FrameMax:   min(max(cmp.Or(tune.FrameMax, MaxFrameBytes), codec.FrameMinSize), MaxFrameBytes),
		Heartbeat:  uint16(login.Heartbeat / time.Second),
	}
	c.channelMax, c.MaxPayload = int(agreed.ChannelMax), int(agreed.FrameMax)-codec.FrameOverhead
	open := codec.ConnectionOpen{VirtualHost: []byte(login.VHost)}
	return c.exchange(ctx, loginTimeout, open.Append(agreed.Append(nil, 0), 0), &codec.ConnectionOpenOk{}, 1)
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

// OpenChannel opens the next channel, and returns its number.
func (c *Client) OpenChannel(ctx context.Context) (uint16, error) {
	if c.channels == c.channelMax {
		return 0, fmt.Errorf("the broker allows %d channels on a connection: use more consumer connections", c.channelMax)
	}
	c.channels++
	return uint16(c.channels), c.Call(ctx, uint16(c.channels), &codec.ChannelOpen{}, &codec.ChannelOpenOk{})
}

// Call sends a request and decodes its reply.
func (c *Client) Call(ctx context.Context, channel uint16, request, reply codec.Method) error {
	return c.exchange(ctx, callTimeout, request.Append(nil, channel), reply, 1)
}

// CallEach makes requests that have one kind of reply, several at a time.
func (c *Client) CallEach(ctx context.Context, requests []codec.Method, reply codec.Method) error {
	for wave := range slices.Chunk(requests, min(parallelCalls, c.channelMax)) {
		var frames []byte
		for i, request := range wave {
			if i == c.channels {
				if _, err := c.OpenChannel(ctx); err != nil {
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
func (c *Client) exchange(ctx context.Context, timeout time.Duration, frames []byte, reply codec.Method, replies int) error {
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
	return cmp.Or(ctx.Err(), err)
}

func (c *Client) await(reply codec.Method) error {
	for {
		frame, err := ReadFrame(c.conn)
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
			return Interruption(id, args)
		}
	}
}

// ReadFrame reads one frame, and nothing after it.
func ReadFrame(r io.Reader) (codec.Frame, error) {
	var buf []byte
	for {
		frame, size, err := codec.ParseFrame(buf, MaxFrameBytes)
		if err != nil {
			return frame, fmt.Errorf("the answer is not AMQP 0-9-1: %w", err)
		} else if size == len(buf) {
			return frame, nil
		}
		have := len(buf)
		buf = slices.Grow(buf, size-have)[:size]
		if _, err := io.ReadFull(r, buf[have:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return frame, ErrHungUp
		} else if err != nil {
			return frame, err
		}
	}
}

// Close says goodbye. The caller then closes the connection.
func (c *Client) Close(ctx context.Context) error {
	return c.Call(ctx, 0, &codec.ConnectionClose{ReplyCode: codec.ReplySuccess}, &codec.ConnectionCloseOk{})
}

// A Refusal is the broker's closing of a channel or of the connection.
type Refusal struct {
	OfChannel bool
	Code      codec.ReplyCode
	Text      string
}

func (r *Refusal) Error() string {
	what := "connection"
	if r.OfChannel {
		what = "channel"
	}
	return fmt.Sprintf("the broker closed the %s: %d %s", what, r.Code, r.Text)
}

// ErrHungUp is the end of a connection that the broker gave no reason for.
var ErrHungUp = errors.New("the broker hung up")

// Interruption is the error for a method that no request called for.
func Interruption(id codec.MethodID, args []byte) error {
	switch id {
	case codec.IDConnectionClose:
		var m codec.ConnectionClose
		err := m.Decode(args)
		return cmp.Or(err, error(&Refusal{Code: m.ReplyCode, Text: string(m.ReplyText)}))
	case codec.IDChannelClose:
		var m codec.ChannelClose
		err := m.Decode(args)
		return cmp.Or(err, error(&Refusal{OfChannel: true, Code: m.ReplyCode, Text: string(m.ReplyText)}))
	case codec.IDBasicCancel:
		return errors.New("the broker cancelled a consumer")
	}
	return fmt.Errorf("the broker sent an unexpected %v", id)
}
