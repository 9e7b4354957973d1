package native

import (
	"github.com/leveretmq/leveret/codec"
)

// A cursor reads fields in turn. Past the end it yields zeros, and end reports that.
type cursor struct {
	rest  []byte
	short bool
	err   error
}

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.rest)) {
		c.rest, c.short = nil, true
		return nil
	}
	b := c.rest[:n:n]
	c.rest = c.rest[n:]
	return b
}

func (c *cursor) number(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *cursor) u16() uint16  { return uint16(c.number(2)) }
func (c *cursor) u32() uint32  { return uint32(c.number(4)) }
func (c *cursor) u64() uint64  { return c.number(8) }
func (c *cursor) name() []byte { return c.take(c.number(1)) }
func (c *cursor) blob() []byte { return c.take(c.number(4)) }
func (c *cursor) all() []byte  { return c.take(uint64(len(c.rest))) }

func (c *cursor) table() codec.Table {
	t := codec.Table(c.blob())
	if c.err == nil {
		c.err = t.Validate()
	}
	return t
}

// flags reads a byte into booleans, lowest bit first.
func (c *cursor) flags(into ...*bool) {
	bits := c.number(1)
	for i, flag := range into {
		*flag = bits>>i&1 != 0
	}
	if bits>>len(into) != 0 {
		c.err = malformed("the flags %#02x have a bit that means nothing here", bits)
	}
}

func (c *cursor) end(what string) error {
	switch {
	case c.short:
		return cutShort(what)
	case len(c.rest) > 0:
		return malformed("%d bytes follow the last field of %s", len(c.rest), what)
	}
	return c.err
}

func cutShort(what string) error {
	return malformed("the frame ends before the last field of %s", what)
}

func malformed(format string, args ...any) error {
	return codec.Errorf(codec.SyntaxError, format, args...)
}

func appendName(dst, name []byte) []byte {
	if len(name) == 0 { // as an exchange's and an id often are, and even an empty copy is a call
		return append(dst, 0)
	}
	name = name[:min(len(name), codec.MaxShortString)]
	return append(append(dst, byte(len(name))), name...)
}

func appendBlob(dst, blob []byte) []byte {
	return append(be.AppendUint32(dst, uint32(len(blob))), blob...)
}

func appendFlags(dst []byte, flags ...bool) []byte {
	var bits byte
	for i, set := range flags {
		if set {
			bits |= 1 << i
		}
	}
	return append(dst, bits)
}
