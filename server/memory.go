package server

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/leveretmq/leveret/broker"
)

const (
	// connectionBytes of the memory budget allow one connection, which may then hold
	// as much without being counted.
	connectionBytes = 4 << 10
	// minHeldLimit keeps a small budget from closing a few clients that are merely slow.
	minHeldLimit = 16 << 20

	// partBytes is the size of a slice, of which a body in small frames needs many.
	partBytes = 24

	// youngest is added to the age of what a connection holds, so that size counts from the start.
	youngest = 10 * time.Millisecond
)

// A holding is the memory that a connection ties up: input that is unfinished, and
// output that the client has not taken. Large bodies are the broker's to count.
//
// All holdings together have a limit. Past half of it memory is tight: loops read
// in sips, and few replies may wait. Past all of it, connections are closed.
type holding struct {
	heldBytes int
	heldSince time.Time // when it last held much less
	// excused is set if its input was read before memory was tight. It is then not
	// the client's fault if much of that is left when the connection is parked.
	excused bool

	bodies          int // large ones that it is inside of
	inPace, outPace pace
}

func exhausted(format string, args ...any) error {
	return &broker.Error{Kind: broker.ResourceExhausted, Text: fmt.Sprintf(format, args...)}
}

// account brings the loop's sum up to date with what the connection holds.
func (c *Conn) account() {
	held := 0
	if !c.closed {
		held = c.handler.Held() + c.carryBytes() - connectionBytes
		if c.out != nil {
			held += c.out.ownBytes + len(c.out.parts)*partBytes
		}
		if c.tunnel != nil && c.tunnel.wire.sealed != nil {
			held += cap(c.tunnel.wire.sealed.B)
		}
		held = max(held, 0)
	}
	if c.heldBytes == 0 || held <= c.heldBytes/2 {
		c.heldSince = c.loop.now
	}
	c.loop.heldBytes += int64(held - c.heldBytes)
	c.heldBytes = held
}

// blame is how much of its holding the client answers for.
func (c *Conn) blame() int {
	if c.wait != nil && c.excused {
		return max(c.heldBytes-c.carryBytes(), 0)
	}
	return c.heldBytes
}

// balance adds the loop's batch to the server's sum, and acts on that.
func (lp *loop) balance() {
	s := lp.server
	if change := lp.heldBytes - lp.reportedBytes; change != 0 {
		s.heldBytes.Add(change)
		lp.reportedBytes = lp.heldBytes
	}
	total := s.heldBytes.Load()
	if tight := total > s.heldLimit/2; tight != lp.tight {
		lp.tight = tight
		lp.setSipping(tight)
	}
	if part := s.heldLimit / int64(len(s.loops)); total > s.heldLimit && lp.heldBytes > part {
		lp.shed(min(lp.heldBytes-part*7/8, total-s.heldLimit*7/8))
	}
}

// shed closes the connections that have held the most for the longest, until that
// frees enough. A client that is at work holds little for long.
func (lp *loop) shed(bytes int64) {
	var holders []*Conn
	for c := range lp.conns {
		if c.blame() > 0 {
			holders = append(holders, c)
		}
	}
	burden := func(c *Conn) float64 { return float64(c.blame()) * (lp.now.Sub(c.heldSince) + youngest).Seconds() }
	slices.SortFunc(holders, func(a, b *Conn) int { return cmp.Compare(burden(b), burden(a)) })
	for _, c := range holders {
		if bytes <= 0 {
			break
		}
		bytes -= int64(c.heldBytes)
		c.expel(exhausted("memory is short, and this connection has tied up %d bytes for %s in unfinished messages, "+
			"open transactions or output that it does not read", c.heldBytes, lp.now.Sub(c.heldSince).Round(time.Millisecond)))
	}
}
