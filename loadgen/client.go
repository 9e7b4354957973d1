package loadgen

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

const (
	maxFrameBytes = amqpclient.MaxFrameBytes

	firstChannel = 1

	dialTimeout = 10 * time.Second
	// cancelGrace lets a call finish after its context ends, so that a queue
	// being declared does not appear after it was deleted.
	cancelGrace = 2 * time.Second
)

// A client is a blocking connection, for everything before and after the load.
type client struct {
	*amqpclient.Client // nil on a native connection
	tcp                *net.TCPConn
	tls                *tlsSession // nil without TLS
	unwatch            func() bool
}

func dialSocket(ctx context.Context, addr address) (*client, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(ctx, "tcp", addr.hostPort)
	if err != nil {
		return nil, err
	}
	c := &client{tcp: conn.(*net.TCPConn)}
	if addr.tls != nil {
		c.tls = newTLSSession(conn, addr.tls)
	}
	c.unwatch = context.AfterFunc(ctx, func() { time.AfterFunc(cancelGrace, func() { c.tcp.Close() }) })
	return c, nil
}

func (c *client) conn() net.Conn {
	if c.tls != nil {
		return c.tls
	}
	return c.tcp
}

// dial logs in with AMQP, which is spoken wherever the native protocol is.
func dial(ctx context.Context, addr address) (*client, error) {
	c, err := dialSocket(ctx, addr)
	if err != nil {
		return nil, err
	}
	login := amqpclient.Login{Product: "loadgen", User: addr.user, Password: addr.password, VHost: addr.vhost}
	if c.Client, err = amqpclient.Open(ctx, c.conn(), login); err != nil {
		c.abort()
		return nil, fmt.Errorf("log in to %s: %w", addr.hostPort, err)
	}
	return c, nil
}

// dialChannel is dial for a client that needs firstChannel open.
func dialChannel(ctx context.Context, addr address) (*client, error) {
	c, err := dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	if _, err := c.OpenChannel(ctx); err != nil {
		c.abort()
		return nil, err
	}
	return c, nil
}

// send writes frames, and gives the broker so long to take and answer them.
func (c *client) send(frames []byte, timeout time.Duration) error {
	if err := c.conn().SetDeadline(time.Now().Add(timeout)); err != nil {
		return err
	}
	_, err := c.conn().Write(frames)
	return err
}

// awaitMethod reads up to the next method, which must be one of those wanted.
func awaitMethod(r io.Reader, wanted ...codec.MethodID) (codec.MethodID, error) {
	for {
		frame, err := amqpclient.ReadFrame(r)
		if err != nil {
			return 0, err
		} else if frame.Type != codec.FrameMethod {
			continue
		}
		switch id, args, err := codec.SplitMethod(frame.Payload); {
		case err != nil || slices.Contains(wanted, id):
			return id, err
		case id != codec.IDConnectionBlocked && id != codec.IDConnectionUnblocked:
			return id, amqpclient.Interruption(id, args)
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
	return c.Close(ctx)
}

func (c *client) abort() {
	c.unwatch()
	c.tcp.Close()
}
