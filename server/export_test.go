package server

import (
	"net"
	"testing"
)

// The helpers that the tests outside the package share with those inside.
const Patience = patience

var Must = must

func Await[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	return await(t, from)
}

// Attach serves any kind of socket on the first loop, as if it came from loopback.
func (s *Server) Attach(socket net.Conn) (*Conn, error) {
	s.conns.Add(1)
	c := &Conn{loop: s.loops[0], remote: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	c.loop.chores.Add(1)
	defer c.loop.chores.Add(-1)
	_, err := c.loop.client.EnrollContext(socket, c)
	return c, err
}

// Feed makes data one read of the connection. Unlike a write to the socket, it is
// never joined with the next. If it ends inside a large body, the socket is read for
// more of that. Call it on the loop.
func (c *Conn) Feed(data []byte) {
	if !c.closed {
		c.take(data)
		c.loop.readBodies(c)
	}
}

// Connections is how many are open.
func (s *Server) Connections() int64 { return s.conns.Load() }

// HeldBytes is the memory that connections' unfinished input and unwritten output
// take, beyond a little for each.
func (s *Server) HeldBytes() int64 { return s.heldBytes.Load() }
