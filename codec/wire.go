package codec

import (
	"encoding/binary"
	"math"
)

// MaxShortString is the length limit, in bytes, of names, routing keys,
// consumer tags and reply texts.
const MaxShortString = math.MaxUint8

// The functions in this file read and write AMQP's primitive types. Each is
// small enough to be inlined, which turns a generated method into straight-line
// code. A cut function returns the value at the front of b and what follows it,
// or false if b ends too soon.

func cutOctet(b []byte) (v uint8, rest []byte, ok bool) {
	if len(b) < 1 {
		return 0, nil, false
	}
	return b[0], b[1:], true
}

func cutShort(b []byte) (v uint16, rest []byte, ok bool) {
	if len(b) < 2 {
		return 0, nil, false
	}
	return binary.BigEndian.Uint16(b), b[2:], true
}

func cutReplyCode(b []byte) (v ReplyCode, rest []byte, ok bool) {
	n, rest, ok := cutShort(b)
	return ReplyCode(n), rest, ok
}

func cutLong(b []byte) (v uint32, rest []byte, ok bool) {
	if len(b) < 4 {
		return 0, nil, false
	}
	return binary.BigEndian.Uint32(b), b[4:], true
}

func cutLongLong(b []byte) (v uint64, rest []byte, ok bool) {
	if len(b) < 8 {
		return 0, nil, false
	}
	return binary.BigEndian.Uint64(b), b[8:], true
}

func cutShortString(b []byte) (v, rest []byte, ok bool) {
	if len(b) < 1 || len(b) <= int(b[0]) {
		return nil, nil, false
	}
	end := 1 + int(b[0])
	return b[1:end:end], b[end:], true
}

func cutLongString(b []byte) (v, rest []byte, ok bool) {
	if len(b) < 4 {
		return nil, nil, false
	}
	end := 4 + uint64(binary.BigEndian.Uint32(b))
	if uint64(len(b)) < end {
		return nil, nil, false
	}
	return b[4:end:end], b[end:], true
}

func appendOctet(dst []byte, v uint8) []byte { return append(dst, v) }

func appendShort(dst []byte, v uint16) []byte { return binary.BigEndian.AppendUint16(dst, v) }

func appendReplyCode(dst []byte, v ReplyCode) []byte { return appendShort(dst, uint16(v)) }

func appendLong(dst []byte, v uint32) []byte { return binary.BigEndian.AppendUint32(dst, v) }

func appendLongLong(dst []byte, v uint64) []byte { return binary.BigEndian.AppendUint64(dst, v) }

func appendShortString[S ~string | ~[]byte](dst []byte, s S) []byte {
	n := min(len(s), MaxShortString)
	return append(append(dst, byte(n)), s[:n]...)
}

func appendLongString[S ~string | ~[]byte](dst []byte, s S) []byte {
	return append(appendLong(dst, uint32(len(s))), s...)
}

func bit(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}
