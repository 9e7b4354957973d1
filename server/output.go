package server

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/segment/buffer"
)

const (
	// Each output buffer is a few times what came before it, up to a size between
	// these. That is the smaller the more connections have output, so that the unused
	// ends of their buffers take little of the limit on what connections hold.
	minOutputBufferBytes = 8 << 10
	maxOutputBufferBytes = 256 << 10
	// maxPartsPerWrite is the kernel's IOV_MAX.
	maxPartsPerWrite = 1024
)

// An output is what a connection has yet to write: buffers of its own, and
// between them views of shared bodies.
type output struct {
	parts    [][]byte
	next     int // the first part that is not fully written
	current  *buffer.Buffer
	cut      int              // how much of current is in parts
	pins     []*buffer.Buffer // its own
	shared   []*buffer.Buffer
	bytes    int // all that has been added
	ownBytes int // the capacity of pins
	moved    int // has been written or taken since the connection last looked
}

var outputs = sync.Pool{New: func() any { return new(output) }}

// Space returns a slice with room for size more bytes. Append to it, and pass the
// result to Send.
func (c *Conn) Space(size int) []byte {
	if o := c.out; o != nil && o.current.Room() >= size {
		return o.current.B
	}
	return c.grow(size)
}

func (c *Conn) grow(size int) []byte {
	if c.out == nil {
		c.out = outputs.Get().(*output)
		c.outPace.since = c.loop.now
		c.loop.outputs++
	}
	o, s := c.out, c.loop.server
	o.cutPart()
	want := min(4*o.bytes, maxOutputBufferBytes)
	if want > minOutputBufferBytes {
		want = min(want, max(int(s.heldLimit/16)/(len(s.loops)*c.loop.outputs), minOutputBufferBytes))
	}
	o.current, o.cut = c.Broker().Pool().Get(max(size, want)), 0
	o.pins, o.ownBytes = append(o.pins, o.current), o.ownBytes+cap(o.current.B)
	c.markDirty()
	return o.current.B
}

// Send queues what has been appended to the result of Space, within its room.
func (c *Conn) Send(space []byte) {
	o := c.out
	o.bytes += len(space) - len(o.current.B)
	o.current.B = o.current.B[:len(space)]
}

// Write queues a copy of data.
func (c *Conn) Write(data []byte) { c.Send(append(c.Space(len(data)), data...)) }

// Share queues a part of a shared buffer, without copying it. It follows a Send.
func (c *Conn) Share(part []byte, shared *buffer.Buffer) {
	o := c.out
	o.cutPart()
	o.parts, o.bytes = append(o.parts, part), o.bytes+len(part)
	if n := len(o.shared); n == 0 || o.shared[n-1] != shared {
		o.shared = append(o.shared, shared.Pin())
	}
}

// Queued is how much has been queued since the handler's last Written.
func (c *Conn) Queued() int {
	if c.out == nil {
		return 0
	}
	return c.out.bytes
}

func (o *output) cutPart() {
	if o.current != nil && o.cut < len(o.current.B) {
		o.parts, o.cut = append(o.parts, o.current.B[o.cut:]), len(o.current.B)
	}
}

// unwritten reports whether anything is left to write or to take.
func (o *output) unwritten() bool {
	o.cutPart()
	return o.next < len(o.parts)
}

// take removes as many bytes as scratch holds, or all that are left. They are
// copied to scratch only if they are not in one piece.
func (o *output) take(scratch []byte) []byte {
	filled := 0
	for filled < len(scratch) && o.next < len(o.parts) {
		part := o.parts[o.next]
		n := min(len(part), len(scratch)-filled)
		o.moved += n
		if o.parts[o.next] = part[n:]; n == len(part) {
			o.next++
		}
		if filled == 0 && (n == len(scratch) || o.next == len(o.parts)) {
			return part[:n]
		}
		filled += copy(scratch[filled:], part[:n])
	}
	return scratch[:filled]
}

// writeTo writes until all is written, or the socket is full.
func (o *output) writeTo(fd int) (done bool, err error) {
	for o.unwritten() {
		parts := o.parts[o.next:min(len(o.parts), o.next+maxPartsPerWrite)]
		n, err := writeSome(fd, parts)
		if err != nil {
			return false, err
		}
		o.moved += n
		for _, part := range parts {
			if n < len(part) {
				o.parts[o.next] = part[n:]
				return false, nil
			}
			n -= len(part)
			o.next++
		}
	}
	return true, nil
}

// writeSome writes what the socket takes now, which may be nothing.
func writeSome(fd int, parts [][]byte) (int, error) {
	for {
		switch n, err := unix.Writev(fd, parts); {
		case err == nil:
			return n, nil
		case errors.Is(err, unix.EAGAIN):
			return 0, nil
		case !errors.Is(err, unix.EINTR):
			return 0, os.NewSyscallError("write", err)
		}
	}
}

func (c *Conn) dropOutput() {
	o := c.out
	if o == nil {
		return
	}
	for _, pin := range o.pins {
		pin.Release()
	}
	for _, body := range o.shared {
		body.Unpin()
	}
	if len(o.shared) > 0 {
		c.Broker().BodyReleased()
	}
	clear(o.shared)
	clear(o.pins)
	clear(o.parts)
	*o, c.out = output{parts: o.parts[:0], pins: o.pins[:0], shared: o.shared[:0]}, nil
	outputs.Put(o)
	c.loop.outputs--
}
