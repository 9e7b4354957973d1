package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/leveretmq/leveret/codec/native"
)

const (
	dialTimeout = 10 * time.Second
	// maxOutputBytes may wait to be written, and one frame more. Acks do not wait for
	// room, since prefetch bounds them.
	maxOutputBytes = 512 << 10
)

// A link is one socket's life. One goroutine reads it, and never waits for the
// program. Another writes all that has gathered since its last write.
type link struct {
	conn        *Conn
	raw, socket net.Conn // the second is TLS over the first, or the same
	wake        chan struct{}
	gone        chan struct{} // closed when the socket is

	output []byte
	calls  map[uint32]*call
	lastID uint32
	err    error // why it is lost
}

// A call is a request, other than a publish, that waits for its response.
type call struct {
	channel uint16
	// accept gets the result of a success, even if the caller no longer waits. It may be nil.
	accept func(result []byte) error
	done   chan struct{}
	err    error
}

func (c *Conn) dial(ctx context.Context) (*link, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", c.address)
	if err != nil {
		return nil, fmt.Errorf("leveret: %w", err)
	}
	l := &link{conn: c, raw: raw, socket: raw, wake: make(chan struct{}, 1), gone: make(chan struct{}), calls: make(map[uint32]*call)}
	if c.TLS != nil {
		secure := tls.Client(raw, c.TLS)
		if err := secure.HandshakeContext(ctx); err != nil {
			_ = raw.Close()
			return nil, fmt.Errorf("leveret: %w", err)
		}
		l.socket = secure
	}
	c.goroutines.Go(l.write)
	c.goroutines.Go(l.read)
	c.goroutines.Go(func() {
		select {
		case <-c.life.Done():
			l.hangUp()
		case <-l.gone:
		}
	})
	return l, nil
}

func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// send takes the output with more appended to it.
func (l *link) send(output []byte) {
	if len(l.output) == 0 {
		nudge(l.wake)
	}
	l.output = output
}

// tell sends a request that needs no response.
func (l *link) tell(channel uint16, typ native.Type, fields native.Fields) {
	l.send(native.AppendRequest(l.output, native.Header{Type: typ, Channel: channel}, fields))
}

func (l *link) request(channel uint16, typ native.Type, fields native.Fields, accept func([]byte) error) *call {
	k := &call{channel: channel, accept: accept, done: make(chan struct{})}
	l.lastID = max(l.lastID+1, 1)
	output := native.AppendRequest(l.output, native.Header{Type: typ, Channel: channel, ID: l.lastID}, fields)
	switch size := len(output) - len(l.output); {
	case l.err != nil:
		k.finish(l.err)
	case size > native.MaxRequestBytes:
		k.finish(fmt.Errorf("%w: a request of %d bytes is over the limit of %d", ErrInvalid, size, native.MaxRequestBytes))
	default:
		l.calls[l.lastID] = k
		l.send(output)
	}
	return k
}

func (k *call) finish(err error) {
	k.err = err
	close(k.done)
}

// await unlocks the Conn until a call has its response.
func (c *Conn) await(ctx context.Context, k *call) error {
	if err := c.waitFor(ctx, k.done); err != nil {
		return err
	}
	return k.err
}

func (l *link) write() {
	c := l.conn
	beat := time.NewTicker(c.Heartbeat / 2)
	defer beat.Stop()
	var batch []byte
	for {
		beating := false
		select {
		case <-l.gone:
			return
		case <-l.wake:
		case <-beat.C:
			beating = true
		}
		c.mu.Lock()
		if beating && len(l.output) == 0 {
			l.tell(0, native.TypeHeartbeat, nil)
		}
		if beating || cap(batch) > 4*maxOutputBytes {
			batch = nil // so that a large message or a burst leaves no large buffer
		}
		if batch, l.output = l.output, batch[:0]; len(batch) >= maxOutputBytes {
			c.broadcast()
		}
		c.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if _, err := l.socket.Write(batch); err != nil {
			return // the reader finds out too, after what the broker has still said
		}
	}
}

// lose fails all that waits for the link. Its socket stays for its last words.
func (l *link) lose(cause error) {
	if l.err != nil {
		return
	}
	c := l.conn
	if l.err = fmt.Errorf("%w: %w", ErrConnectionLost, cause); c.link == l {
		c.link = nil
	}
	for _, k := range l.calls {
		k.finish(l.err)
	}
	l.calls = nil
	for _, n := range c.lanes {
		if n.link == l {
			n.detach(l.err)
		}
	}
	c.broadcast()
}
