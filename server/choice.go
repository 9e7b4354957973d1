package server

import "strings"

// ByOpening returns a protocol that gives a connection to special if its first bytes
// are the opening. Until then, and otherwise, the connection is usual's.
func ByOpening(opening string, special, usual func(*Conn) Handler) func(*Conn) Handler {
	return func(c *Conn) Handler { return &choice{usual(c), c, opening, special} }
}

// A choice is a connection's handler until it puts another in its own place.
type choice struct {
	Handler
	conn    *Conn
	opening string
	special func(*Conn) Handler
}

func (h *choice) Read(data []byte) (used, need int) {
	switch start := string(data[:min(len(data), len(h.opening))]); {
	case start == h.opening:
		h.Closed(nil)
		h.conn.handler = h.special(h.conn)
	case strings.HasPrefix(h.opening, start):
		return 0, len(h.opening)
	default:
		h.conn.handler = h.Handler
	}
	return h.conn.handler.Read(data)
}
