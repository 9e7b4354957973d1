package admin

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/leveretmq/leveret/codec"
)

// A phash is Erlang's phash2 of a table, as RabbitMQ holds one that it has read from
// JSON: a list of {name, type, value}. Tools keep that hash as a binding's identity.
type phash uint32

// Each kind of term is mixed in with its own multiple of the golden ratio.
const (
	golden = 0x9e3779b9

	termSmall    = 1
	termNil      = 2
	termAtom     = 3
	termTuple    = 9
	termNegative = 10
	termPositive = 11
	termFloat    = 12
	termBinary   = 13
)

// jenkins is the mixing step of Bob Jenkins's hash of 1996.
func jenkins(v *[3]uint32) {
	for _, shift := range [...][3]uint{{13, 8, 13}, {12, 16, 5}, {3, 10, 15}} {
		v[0] = (v[0] - v[1] - v[2]) ^ v[2]>>shift[0]
		v[1] = (v[1] - v[2] - v[0]) ^ v[0]<<shift[1]
		v[2] = (v[2] - v[0] - v[1]) ^ v[1]>>shift[2]
	}
}

func (h *phash) mix(term, x, y uint32) {
	v := [3]uint32{term*golden + x, term*golden + y, uint32(*h)}
	jenkins(&v)
	*h = phash(v[2])
}

func (h *phash) binary(text []byte) {
	term, length := uint32(termBinary), uint32(len(text))
	v := [3]uint32{golden, golden, term*golden + uint32(*h)}
	for more := length > 0; more; {
		var block [12]byte
		n := copy(block[:], text)
		text, more = text[n:], n == len(block)
		third := binary.LittleEndian.Uint32(block[8:])
		if !more {
			third = third<<8 + length
		}
		v = [3]uint32{v[0] + binary.LittleEndian.Uint32(block[:]), v[1] + binary.LittleEndian.Uint32(block[4:]), v[2] + third}
		jenkins(&v)
	}
	*h = phash(v[2])
}

func (h *phash) atom(name string) {
	var sum uint32 // the ELF hash
	for _, c := range []byte(name) {
		sum = sum<<4 + uint32(c)
		sum = (sum ^ sum>>28<<4) &^ (0xf << 28)
	}
	h.mix(termAtom, sum, 0)
}

func (h *phash) integer(n int64) {
	switch {
	case n >= 1<<27:
		h.mix(termPositive, uint32(n), uint32(n>>32))
	case n < -1<<27:
		h.mix(termNegative, uint32(-n), uint32(-n>>32))
	case n < 0:
		h.mix(termSmall, uint32(-n), 0)
		fallthrough
	default:
		h.mix(termSmall, uint32(n), 0)
	}
}

func (h *phash) endList() { h.mix(termNil, 2, 0) }

func (h *phash) table(t codec.Table) {
	for name, v := range t.All() {
		h.mix(termTuple, 3, 0)
		h.binary(name)
		h.value(v)
	}
	h.endList()
}

func (h *phash) value(v codec.Value) {
	if text, ok := v.Bytes(); ok && v.Kind() == codec.KindString {
		h.atom("longstr")
		h.binary(text)
	} else if n, ok := v.Int(); ok {
		h.atom("long")
		h.integer(n)
	} else if b, ok := v.Bool(); ok {
		h.atom("bool")
		h.atom(strconv.FormatBool(b))
	} else if f, ok := v.Float(); ok {
		h.atom("double")
		h.mix(termFloat, uint32(math.Float64bits(f)>>32), uint32(math.Float64bits(f)))
	} else if t, ok := v.Table(); ok {
		h.atom("table")
		h.table(t)
	} else if array, ok := v.Array(); ok {
		h.atom("array")
		for element := range array.All() {
			h.mix(termTuple, 2, 0)
			h.value(element)
		}
		h.endList()
	} else { // JSON has no such value, so it only has to differ from others
		h.binary(codec.Array(nil).AppendValue(v))
	}
}
