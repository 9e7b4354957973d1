package router

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/leveretmq/leveret/codec"
)

const matchArgument = "x-match"

// matchMode is what a binding's x-match argument asks for.
type matchMode struct {
	any   bool // one condition is enough
	withX bool // arguments that start with "x-" are conditions too
}

var matchModes = map[string]matchMode{
	"all":        {},
	"any":        {any: true},
	"all-with-x": {withX: true},
	"any-with-x": {any: true, withX: true},
}

// CheckHeadersBinding reports why arguments cannot bind to a headers exchange,
// in RabbitMQ's words.
func CheckHeadersBinding(arguments codec.Table) error {
	_, err := parseMatchMode(arguments)
	return err
}

//nolint:staticcheck // The capital letters are RabbitMQ's.
func parseMatchMode(arguments codec.Table) (matchMode, error) {
	v, ok := arguments.Get(matchArgument)
	if !ok {
		return matchMode{}, nil
	}
	if v.Kind() != codec.KindString {
		return matchMode{}, fmt.Errorf("Invalid x-match field type %s (value %s); expected longstr", v.Kind(), erlangValue(v))
	}
	name, _ := v.Bytes()
	mode, ok := matchModes[string(name)]
	if !ok {
		return mode, fmt.Errorf("Invalid x-match field value %s; expected all, any, all-with-x, or any-with-x", erlangValue(v))
	}
	return mode, nil
}

// isCondition reports whether the argument of this name is matched against headers.
func (m matchMode) isCondition(name []byte) bool {
	if m.withX {
		return string(name) != matchArgument
	}
	return !bytes.HasPrefix(name, []byte("x-"))
}

// RabbitMQ compares a timestamp as an integer: a binding's in seconds, but a
// message's in milliseconds.
const (
	argumentTicksPerSecond = 1
	headerTicksPerSecond   = 1000
)

// appendValueKey appends bytes that are the same for exactly the values that
// match each other. It allocates for a table or an array.
func appendValueKey(dst []byte, v codec.Value, ticksPerSecond uint64) []byte {
	if text, ok := v.Bytes(); ok {
		return append(append(dst, byte(codec.KindString)), text...)
	}
	if n, ok := v.Int(); ok {
		return appendNumberKey(dst, codec.KindInt64, uint64(n))
	}
	if seconds, ok := v.Timestamp(); ok && seconds <= math.MaxInt64/ticksPerSecond {
		return appendNumberKey(dst, codec.KindInt64, seconds*ticksPerSecond)
	}
	if f, ok := v.Float(); ok {
		return appendNumberKey(dst, codec.KindFloat64, math.Float64bits(f))
	}
	if b, ok := v.Bool(); ok {
		v = codec.BoolValue(b)
	}
	// The entry's empty name keeps these keys apart from those above.
	if isNested(v) {
		return append(dst, codec.Table(nil).AppendValue("", v).Canonical()...)
	}
	return codec.Table(dst).AppendValue("", v)
}

func appendNumberKey(dst []byte, kind codec.Kind, n uint64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, byte(kind)), n)
}

func isNested(v codec.Value) bool { return v.Kind() == codec.KindTable || v.Kind() == codec.KindArray }
