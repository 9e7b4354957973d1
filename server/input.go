package server

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/segment/buffer"
)

// take handles what has been read from the socket.
func (c *Conn) take(data []byte) {
	c.excused = !c.loop.tight
	c.inPace.add(len(data), c.loop.now)
	if c.tunnel == nil {
		c.receive(data)
	} else {
		c.decrypt(data)
	}
	c.account()
}

// receive passes input to the handler where it is, in the loop's buffer. Only
// what completes an unfinished frame is copied.
func (c *Conn) receive(data []byte) {
	c.lastRead, c.landing = c.loop.now, nil
	c.traffic.add(len(data), 0)
	for c.carry != nil && len(data) > 0 && !c.paused() {
		n := min(len(data), c.need-(len(c.carry.B)-c.carryFrom))
		c.keep(data[:n])
		if data = data[n:]; len(c.carry.B) == c.need {
			c.readCarry()
		}
	}
	if len(data) > 0 && !c.paused() {
		data = data[c.read(data):]
	}
	if len(data) > 0 {
		c.keep(data)
	}
	c.updatePlug()
}

func (c *Conn) read(data []byte) (used int) {
	if c.landing = nil; !c.finished {
		c.Shield(func() { used, c.need = c.handler.Read(data) })
	}
	if c.finished {
		return len(data)
	}
	return used
}

func (c *Conn) readCarry() {
	if c.carryFrom += c.read(c.carry.B[c.carryFrom:]); c.carryFrom == len(c.carry.B) {
		c.dropCarry()
	}
}

func (c *Conn) keep(data []byte) {
	if c.carryFrom > 0 {
		c.carry.B, c.carryFrom = c.carry.B[:copy(c.carry.B, c.carry.B[c.carryFrom:])], 0
	}
	c.carry = c.Broker().Pool().Append(c.carry, data)
}

func (c *Conn) carryBytes() int {
	if c.carry == nil {
		return 0
	}
	return cap(c.carry.B)
}

func (c *Conn) dropCarry() {
	if c.carry != nil {
		c.carry.Release()
		c.carry, c.carryFrom = nil, 0
		c.account()
	}
}

const (
	// bodyTurnBytes of large bodies are read from one socket before others get their turn.
	bodyTurnBytes = 1 << 20
	// minLandingBytes keeps a body in small frames from taking a read for each.
	minLandingBytes = 16 << 10
)

// Expect says that the next so many bytes of input go on a reserved body, so that they
// may be read straight into their place. A handler's Read calls it after each part that
// it appends, the last one too: a body that is whole is no longer the connection's.
func (c *Conn) Expect(body *buffer.Buffer, bytes int) {
	if c.landing = nil; c.tunnel == nil && bytes >= minLandingBytes {
		c.landing = body.B[len(body.B) : len(body.B)+bytes]
	}
}

// readBodies goes on reading a socket while its handler expects more of a large body.
func (lp *loop) readBodies(c *Conn) {
	for total := 0; total < bodyTurnBytes && len(c.landing) > 0 && c.Reading() && !lp.paused; {
		body, after := c.landing, (*lp.readBuffer)[:sipBytes]
		if len(body) > bodyTurnBytes {
			body, after = body[:bodyTurnBytes], nil
		}
		n, _ := unix.Readv(c.fd, [][]byte{body, after})
		if n <= 0 {
			return // gnet's next read finds the end of the stream
		}
		lp.work.SetTime(time.Now()) // or a delay could start before its message has arrived
		if c.take(body[:min(n, len(body))]); n > len(body) {
			c.take(after[:n-len(body)])
		}
		if total += n; n < len(body)+len(after) {
			return
		}
	}
}

// sip goes on reading a socket of which gnet has read only a little. It takes no
// more than the handler needs, or a sip, so that little is left over at a Park.
func (lp *loop) sip(c *Conn) {
	for total := 0; total < readBytes && c.Reading() && !lp.paused; {
		size := c.need
		if c.carry != nil {
			size -= len(c.carry.B) - c.carryFrom
		}
		space := (*lp.readBuffer)[:min(max(size, sipBytes), readBytes)]
		n, _ := unix.Read(c.fd, space)
		if n <= 0 {
			return // gnet's next read finds the end of the stream
		}
		lp.work.SetTime(time.Now())
		c.take(space[:n])
		total += n
	}
}
