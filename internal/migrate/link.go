package migrate

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
	"github.com/leveretmq/leveret/internal/management"
)

const (
	channel     = 1 // a link has no other
	bufferBytes = 64 << 10
	dialTimeout = 10 * time.Second
	// stallTimeout is the longest wait for a broker to send or take a frame.
	stallTimeout = time.Minute
	// stopGrace lets a batch end after an interruption, so that none of it is
	// moved twice.
	stopGrace = 20 * time.Second
)

// A link is a connection to one virtual host. One goroutine may read from it
// while another writes.
type link struct {
	broker *broker
	vhost  string
	conn   net.Conn
	client *amqpclient.Client
	in     *bufio.Reader
	out    []byte // frames still to be written

	blocked string // the broker's reason, while it takes no messages
}

// bufferedConn has the client's calls read from the link's buffer.
type bufferedConn struct {
	net.Conn
	in *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.in.Read(p) }

func (b *broker) dial(ctx context.Context, vhost string) (*link, error) {
	if refusal, ok := b.refused.Load(vhost); ok {
		return nil, refusal.(error)
	}
	dialer := &net.Dialer{Timeout: dialTimeout}
	dial := dialer.DialContext
	if b.AMQP.tls {
		dial = (&tls.Dialer{NetDialer: dialer, Config: b.API.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", b.AMQP.String())
	if err != nil {
		return nil, fmt.Errorf("%w from the %s over AMQP (see %s): %w", management.ErrUnreachable, b.role, b.flag, err)
	}
	l := &link{broker: b, vhost: vhost, conn: conn, in: bufio.NewReaderSize(conn, bufferBytes)}
	if err := l.open(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return l, nil
}

func (l *link) open(ctx context.Context) (err error) {
	b := l.broker
	login := amqpclient.Login{Product: "leveret migrate", User: b.API.User, Password: b.API.Password, VHost: l.vhost}
	if l.client, err = amqpclient.Open(ctx, bufferedConn{l.conn, l.in}, login); err == nil {
		_, err = l.client.OpenChannel(ctx)
	}
	if refusedWith(err, codec.NotAllowed) {
		o := lasting("the %s does not let %q in (see leveret permissions set): %v", b.role, b.API.User, err)
		o.ofVHost = true
		b.refused.Store(l.vhost, o)
		return o
	} else if err != nil {
		return l.blame(err)
	}
	return b.verify(ctx, l)
}

// close says goodbye if the broker is still listening. That returns once it has
// seen every ack.
func (l *link) close(ctx context.Context) {
	if l == nil {
		return
	}
	giveUp := time.AfterFunc(dialTimeout, func() { l.conn.Close() })
	defer giveUp.Stop()
	_ = l.client.Close(context.WithoutCancel(ctx)) // nothing depends on it
	l.conn.Close()
}

func (l *link) call(ctx context.Context, request, reply codec.Method) error {
	return l.blame(l.rawCall(ctx, request, reply))
}

// rawCall outlasts an interruption, after which there are still things to undo.
func (l *link) rawCall(ctx context.Context, request, reply codec.Method) error {
	if err := l.flush(); err != nil {
		return err
	}
	return l.client.Call(context.WithoutCancel(ctx), channel, request, reply)
}

func (l *link) declareExclusive(ctx context.Context, name string) error {
	return l.call(ctx, exclusiveQueue(name), &codec.QueueDeclareOk{})
}

func exclusiveQueue(name string) *codec.QueueDeclare {
	// The type is given, since the virtual host's default may not allow it.
	return &codec.QueueDeclare{Queue: []byte(name), Exclusive: true, Arguments: codec.Table{}.AppendString("x-queue-type", "classic")}
}

// count returns a queue's ready messages and consumers. Unlike statistics, these
// do not lag.
func (l *link) count(ctx context.Context, queue string) (ready, consumers int64, err error) {
	var ok codec.QueueDeclareOk
	err = l.call(ctx, &codec.QueueDeclare{Queue: []byte(queue), Passive: true}, &ok)
	return int64(ok.MessageCount), int64(ok.ConsumerCount), err
}

// send leaves a method for the next flush.
func (l *link) send(m codec.Method) { l.out = m.Append(l.out, channel) }

func (l *link) flush() error {
	if len(l.out) == 0 {
		return nil
	}
	err := l.conn.SetWriteDeadline(time.Now().Add(stallTimeout))
	if err == nil {
		_, err = l.conn.Write(l.out)
	}
	l.out = l.out[:0]
	return l.blame(err)
}

// await reports whether input comes within the time.
func (l *link) await(d time.Duration) (bool, error) {
	if l.in.Buffered() > 0 {
		return true, nil
	}
	if err := l.conn.SetReadDeadline(time.Now().Add(d)); err != nil {
		return false, l.blame(err)
	}
	// Any other error is for the next read to report.
	_, err := l.in.Peek(1)
	return !errors.Is(err, os.ErrDeadlineExceeded), nil
}

// read returns the next frame. It is a view of the buffer until the next read.
func (l *link) read() (codec.Frame, error) {
	buffered, _ := l.in.Peek(l.in.Buffered())
	if frame, size, err := codec.ParseFrame(buffered, amqpclient.MaxFrameBytes); err == nil && size <= len(buffered) {
		_, _ = l.in.Discard(size) // all of it is there
		return frame, nil
	}
	if err := l.conn.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return codec.Frame{}, l.blame(err)
	}
	frame, err := amqpclient.ReadFrame(l.in)
	if err != nil && l.blocked != "" {
		err = fmt.Errorf("it blocks publishers (%s): %w", l.blocked, err)
	}
	return frame, l.blame(err)
}

// readMethod returns the next method that concerns the channel.
func (l *link) readMethod() (id codec.MethodID, args []byte, err error) {
	for {
		payload, err := l.readPayload(codec.FrameMethod)
		if err != nil {
			return 0, nil, err
		}
		if id, args, err = codec.SplitMethod(payload); err != nil || !l.noteBlocking(id, args) {
			return id, args, l.blame(err)
		}
	}
}

// readPayload returns that of the next frame, which must be of the given type.
func (l *link) readPayload(frameType byte) ([]byte, error) {
	for {
		frame, err := l.read()
		switch {
		case err != nil:
			return nil, err
		case frame.Type == frameType:
			return frame.Payload, nil
		case frame.Type == codec.FrameMethod:
			// A broker can close or block a connection in the middle of a message.
			if id, args, _ := codec.SplitMethod(frame.Payload); !l.noteBlocking(id, args) {
				return nil, l.interruption(id, args)
			}
		case frame.Type != codec.FrameHeartbeat:
			return nil, l.blame(fmt.Errorf("a frame of type %d is out of place", frame.Type))
		}
	}
}

func (l *link) noteBlocking(id codec.MethodID, args []byte) bool {
	switch id {
	case codec.IDConnectionBlocked:
		var m codec.ConnectionBlocked
		_ = m.Decode(args) // the reason only improves an error
		l.blocked = string(m.Reason)
	case codec.IDConnectionUnblocked:
		l.blocked = ""
	default:
		return false
	}
	return true
}

func (l *link) interruption(id codec.MethodID, args []byte) error {
	if id == codec.IDBasicCancel {
		return lasting("it was deleted at the source")
	}
	return l.blame(amqpclient.Interruption(id, args))
}

// blame says which broker an error is from. The closing of a channel is an
// obstacle, and anything else the loss of the broker.
func (l *link) blame(err error) error {
	refusal, refused := errors.AsType[*amqpclient.Refusal](err)
	switch {
	case err == nil || errors.Is(err, management.ErrUnreachable):
		return err
	case refused && refusal.OfChannel:
		return lasting("the %s answered: %s", l.broker.role, refusal.Text)
	}
	return fmt.Errorf("%w from the %s at %v: %w", management.ErrUnreachable, l.broker.role, l.broker.AMQP, err)
}

func refusedWith(err error, code codec.ReplyCode) bool {
	refusal, ok := errors.AsType[*amqpclient.Refusal](err)
	return ok && refusal.Code == code
}
