package server

import "net"

// Attach serves any kind of socket on the first loop, as if it came from loopback.
func (s *Server) Attach(socket net.Conn) (*Conn, error) {
	s.conns.Add(1)
	c := &Conn{loop: s.loops[0], remote: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}}
	_, err := c.loop.client.EnrollContext(socket, c)
	return c, err
}

// Feed makes data one read of the connection. Unlike a write to the socket, it is
// never joined with the next. Call it on the loop.
func (c *Conn) Feed(data []byte) {
	if !c.closed {
		c.take(data)
	}
}

// Connections is how many are open.
func (s *Server) Connections() int64 { return s.conns.Load() }
