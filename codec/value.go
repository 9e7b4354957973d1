package codec

import (
	"encoding/binary"
	"math"
)

// Kind is the type of a field value: the letter that precedes it on the wire.
type Kind byte

// The field types, lettered as in RabbitMQ's errata to the specification.
const (
	KindBool      Kind = 't'
	KindInt8      Kind = 'b'
	KindUint8     Kind = 'B'
	KindInt16     Kind = 's'
	KindUint16    Kind = 'u'
	KindInt32     Kind = 'I'
	KindUint32    Kind = 'i'
	KindInt64     Kind = 'l'
	KindInt64Spec Kind = 'L' // the specification's letter for KindInt64
	KindFloat32   Kind = 'f'
	KindFloat64   Kind = 'd'
	KindDecimal   Kind = 'D'
	KindTimestamp Kind = 'T'
	KindString    Kind = 'S'
	KindBytes     Kind = 'x'
	KindArray     Kind = 'A'
	KindTable     Kind = 'F'
	KindVoid      Kind = 'V'
)

// prefixed is the size of a kind whose values start with a 32-bit length.
const prefixed = -1

// kinds describes each kind. An unknown one has no name.
var kinds = [256]struct {
	name string
	size int
}{
	KindBool:      {"bool", 1},
	KindInt8:      {"byte", 1},
	KindUint8:     {"unsignedbyte", 1},
	KindInt16:     {"short", 2},
	KindUint16:    {"unsignedshort", 2},
	KindInt32:     {"signedint", 4},
	KindUint32:    {"unsignedint", 4},
	KindInt64:     {"long", 8},
	KindInt64Spec: {"long", 8},
	KindFloat32:   {"float", 4},
	KindFloat64:   {"double", 8},
	KindDecimal:   {"decimal", 5},
	KindTimestamp: {"timestamp", 8},
	KindString:    {"longstr", prefixed},
	KindBytes:     {"binary", prefixed},
	KindArray:     {"array", prefixed},
	KindTable:     {"table", prefixed},
	KindVoid:      {"void", 0},
}

func (k Kind) known() bool { return kinds[k].name != "" }

// String returns the name that RabbitMQ's reply texts use, such as "longstr".
func (k Kind) String() string {
	if !k.known() {
		return "unknown"
	}
	return kinds[k].name
}

// Value is a view of one value in a [Table] or an [Array]. Each accessor
// reports false for a value of another kind. The zero Value is void.
type Value struct {
	data []byte // without the kind or a length prefix
	kind Kind
}

// cutValue returns the value at the front of b, without looking inside it.
func cutValue(b []byte) (v Value, rest []byte, ok bool) {
	if len(b) == 0 {
		return Value{}, nil, false
	}
	kind, b := Kind(b[0]), b[1:]
	size := kinds[kind].size
	if size == prefixed {
		data, rest, ok := cutLongString(b)
		return Value{data, kind}, rest, ok
	}
	if !kind.known() || len(b) < size {
		return Value{}, nil, false
	}
	return Value{b[:size:size], kind}, b[size:], true
}

func appendValue(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.Kind()))
	if kinds[v.kind].size == prefixed {
		return appendLongString(dst, v.data)
	}
	return append(dst, v.data...)
}

// Kind returns the value's type.
func (v Value) Kind() Kind {
	if v.kind == 0 {
		return KindVoid
	}
	return v.kind
}

// Bool returns a boolean.
func (v Value) Bool() (b, ok bool) {
	if v.kind != KindBool {
		return false, false
	}
	return v.data[0] != 0, true
}

// Int returns an integer of any width, signed or not.
func (v Value) Int() (int64, bool) {
	switch v.kind {
	case KindInt8:
		return int64(int8(v.data[0])), true
	case KindUint8:
		return int64(v.data[0]), true
	case KindInt16:
		return int64(int16(binary.BigEndian.Uint16(v.data))), true
	case KindUint16:
		return int64(binary.BigEndian.Uint16(v.data)), true
	case KindInt32:
		return int64(int32(binary.BigEndian.Uint32(v.data))), true
	case KindUint32:
		return int64(binary.BigEndian.Uint32(v.data)), true
	case KindInt64, KindInt64Spec:
		return int64(binary.BigEndian.Uint64(v.data)), true
	default:
		return 0, false
	}
}

// Float returns a floating-point number of either width.
func (v Value) Float() (float64, bool) {
	switch v.kind {
	case KindFloat32:
		return float64(math.Float32frombits(binary.BigEndian.Uint32(v.data))), true
	case KindFloat64:
		return math.Float64frombits(binary.BigEndian.Uint64(v.data)), true
	default:
		return 0, false
	}
}

// Decimal is the number Unscaled / 10^Scale.
type Decimal struct {
	Scale    uint8
	Unscaled int32
}

// Decimal returns a decimal number.
func (v Value) Decimal() (Decimal, bool) {
	if v.kind != KindDecimal {
		return Decimal{}, false
	}
	return Decimal{Scale: v.data[0], Unscaled: int32(binary.BigEndian.Uint32(v.data[1:]))}, true
}

// Timestamp returns a time, in seconds since the Unix epoch.
func (v Value) Timestamp() (uint64, bool) {
	if v.kind != KindTimestamp {
		return 0, false
	}
	return binary.BigEndian.Uint64(v.data), true
}

// Bytes returns a string or a byte array.
func (v Value) Bytes() ([]byte, bool) {
	if v.kind != KindString && v.kind != KindBytes {
		return nil, false
	}
	return v.data, true
}

// Array returns a nested array.
func (v Value) Array() (Array, bool) {
	if v.kind != KindArray {
		return nil, false
	}
	return v.data, true
}

// Table returns a nested table.
func (v Value) Table() (Table, bool) {
	if v.kind != KindTable {
		return nil, false
	}
	return v.data, true
}

// BoolValue returns b as a value.
func BoolValue(b bool) Value { return Value{[]byte{bit(b)}, KindBool} }

// IntValue returns n as a value of [KindInt64].
func IntValue(n int64) Value { return value64(KindInt64, uint64(n)) }

// FloatValue returns f as a value of [KindFloat64].
func FloatValue(f float64) Value { return value64(KindFloat64, math.Float64bits(f)) }

// DecimalValue returns d as a value.
func DecimalValue(d Decimal) Value {
	data := [5]byte{d.Scale}
	binary.BigEndian.PutUint32(data[1:], uint32(d.Unscaled))
	return Value{data[:], KindDecimal}
}

// TimestampValue returns a time, in seconds since the Unix epoch, as a value.
func TimestampValue(seconds uint64) Value { return value64(KindTimestamp, seconds) }

// StringValue returns a view of s as a value of [KindString].
func StringValue(s []byte) Value { return Value{s, KindString} }

// BytesValue returns a view of b as a value of [KindBytes].
func BytesValue(b []byte) Value { return Value{b, KindBytes} }

// ArrayValue returns a view of a as a value.
func ArrayValue(a Array) Value { return Value{a, KindArray} }

// TableValue returns a view of t as a value.
func TableValue(t Table) Value { return Value{t, KindTable} }

func value64(kind Kind, n uint64) Value {
	var data [8]byte
	binary.BigEndian.PutUint64(data[:], n)
	return Value{data[:], kind}
}
