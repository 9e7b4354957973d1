package server

import (
	"golang.org/x/sys/unix"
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
	c.lastRead = c.loop.now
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
	if !c.finished {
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
		c.take(space[:n])
		total += n
	}
}
