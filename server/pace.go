package server

import (
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/segment/buffer"
)

// A large body must move by stepBytes in each bodyTimeout, or in each
// stallTimeout while others wait for its memory.
const (
	stepBytes    = 16 << 10
	bodyTimeout  = 60 * time.Second
	stallTimeout = 3 * time.Second
)

// A pace notes when bytes last moved by a step.
type pace struct {
	since time.Time
	bytes int
}

func (p *pace) add(bytes int, now time.Time) {
	if p.bytes += bytes; p.bytes >= stepBytes {
		*p = pace{since: now}
	}
}

// checkPace closes the connection if it keeps a large body from moving.
func (c *Conn) checkPace(now time.Time) {
	b := c.Broker()
	if c.bodies > 0 {
		timeout := bodyTimeout
		if b.BodiesWanted() {
			timeout = stallTimeout
		}
		if c.wait != nil && !c.untilWritten {
			c.inPace.since = now // it is the broker that waits
		} else if now.Sub(c.inPace.since) > timeout && !c.inputWaits() {
			c.expel(exhausted("less than %d bytes of a message body have arrived in %s", stepBytes, timeout))
			return
		}
	}
	if c.out == nil || !slices.ContainsFunc(c.out.shared, (*buffer.Buffer).Pooled) {
		return
	}
	if !b.OverPinned() {
		c.outPace.since = now
		return
	}
	// The poller tells only of much room, which a slow reader takes long to make.
	c.full = false
	c.Shield(c.write)
	if use := b.MemoryUse(); c.out != nil && now.Sub(c.outPace.since) > stallTimeout && (b.BodiesWanted() || use.Pinned > use.Budget) {
		c.expel(exhausted("memory is short, and this connection has taken less than %d bytes of a message body in %s", stepBytes, stallTimeout))
	}
}

// inputWaits reports whether it is the loop that is late, and not the client.
func (c *Conn) inputWaits() bool {
	n, _, _ := unix.Recvfrom(c.fd, make([]byte, 1), unix.MSG_PEEK)
	return n > 0 && !c.unplugged
}
