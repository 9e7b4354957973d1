package loadgen

import (
	"crypto/tls"
	"errors"
	"io"
	"net"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/internal/amqpclient"
)

// A tlsSession runs crypto/tls over a connection that blocks at first, and is
// later driven by the loop. From then on it only works on buffers.
type tlsSession struct {
	*tls.Conn
	wire tlsWire
}

// tlsWire is what crypto/tls takes for the network.
type tlsWire struct {
	net.Conn
	detached bool
	in, out  []byte // ciphertext, once detached
}

func newTLSSession(conn net.Conn, config *tls.Config) *tlsSession {
	s := &tlsSession{wire: tlsWire{Conn: conn}}
	s.Conn = tls.Client(&s.wire, config)
	return s
}

// Read fails with EAGAIN when it has no input. That is a temporary net.Error,
// after which crypto/tls keeps a partial record and can be called again.
func (w *tlsWire) Read(b []byte) (int, error) {
	switch {
	case !w.detached:
		return w.Conn.Read(b)
	case len(w.in) == 0:
		return 0, unix.EAGAIN
	}
	n := copy(b, w.in)
	w.in = w.in[n:]
	return n, nil
}

// Write takes everything, since crypto/tls cannot resume a write.
func (w *tlsWire) Write(b []byte) (int, error) {
	if !w.detached {
		return w.Conn.Write(b)
	}
	w.out = append(w.out, b...)
	return len(b), nil
}

// readTLS is readOnce for a socket with TLS. It leaves no whole record behind,
// since the poller would not report one.
func (s *socket) readTLS(scratch []byte, clock clock) (n, asked int, err error) {
	ciphertext, plaintext := scratch[:readBytes], scratch[readBytes:]
	if n, err = s.receive(ciphertext); err != nil {
		return 0, readBytes, err
	}
	s.tls.wire.in = ciphertext[:n]
	now := tickAt(clock.now())
	for err == nil && !s.closed {
		held := copy(plaintext, s.partial)
		var decrypted int
		decrypted, err = s.tls.Read(plaintext[held:])
		if parseErr := s.take(plaintext[:held+decrypted], now); parseErr != nil {
			return n, readBytes, parseErr
		}
	}
	switch {
	case s.closed || errors.Is(err, unix.EAGAIN):
		err = nil
	case errors.Is(err, io.EOF):
		err = amqpclient.ErrHungUp
	}
	return n, readBytes, err
}

// writeTLS is write for a socket with TLS. It takes all of b or none, and keeps
// the ciphertext that the socket has no room for.
func (s *socket) writeTLS(b []byte) (n int, err error) {
	wire := &s.tls.wire
	if len(wire.out) > 0 {
		if err = drain(&wire.out, s.send); err != nil || len(wire.out) > 0 {
			return 0, err
		}
	}
	if len(b) == 0 {
		return 0, nil
	}
	if n, err = s.tls.Write(b); err != nil {
		return n, err
	}
	return n, drain(&wire.out, s.send)
}
