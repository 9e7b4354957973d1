package codec

import (
	"encoding/binary"
	"fmt"
)

// Method is a pointer to one of this package's method structs, such as
// [*QueueDeclare]. The structs leave out reserved fields, which are skipped
// when decoding and zero when encoding.
type Method interface {
	// ID returns the method's class and method ids.
	ID() MethodID
	// Decode sets every field from args, as returned by [SplitMethod]. Missing
	// bytes, trailing bytes and malformed tables are errors, after which the
	// fields are unspecified.
	Decode(args []byte) error
	// Append appends the method to dst as one whole frame.
	Append(dst []byte, channel uint16) []byte
}

// MethodID names a method as the wire does: its class id in the high 16 bits,
// and its id within that class in the low 16.
type MethodID uint32

const methodIDSize = 4

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Method returns the method's id within its class.
func (id MethodID) Method() uint16 { return uint16(id) }

// String returns the specification's name, such as "queue.declare-ok", or
// "class.method" in numbers for an unknown method.
func (id MethodID) String() string {
	if name, ok := methodNames[id]; ok {
		return name
	}
	return fmt.Sprintf("%d.%d", id.Class(), id.Method())
}

var errNoMethodID error = &Error{Code: FrameError, Text: "method frame is too short for its class and method ids"}

// SplitMethod splits a method frame's payload into the method's id, which may
// be unknown, and its encoded arguments.
func SplitMethod(payload []byte) (id MethodID, args []byte, err error) {
	if len(payload) < methodIDSize {
		return 0, nil, errNoMethodID
	}
	return MethodID(binary.BigEndian.Uint32(payload)), payload[methodIDSize:], nil
}

// beginMethod starts a method frame, leaving its size to endFrame.
func beginMethod(dst []byte, channel uint16, id MethodID) []byte {
	return append(dst, FrameMethod, byte(channel>>8), byte(channel), 0, 0, 0, 0,
		byte(id>>24), byte(id>>16), byte(id>>8), byte(id))
}

// endFrame completes the frame that begins at dst[start].
func endFrame(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start+3:start+FrameHeaderSize], uint32(len(dst)-start-FrameHeaderSize))
	return append(dst, FrameEnd)
}

// endMethod checks that nothing follows a method's last field.
func endMethod(id MethodID, rest []byte) error {
	if len(rest) != 0 {
		return errTrailing(id, len(rest))
	}
	return nil
}

// The error constructors are kept out of line, so that the decoders stay small.

//go:noinline
func errTruncated(id MethodID, field string) error {
	return Errorf(FrameError, "cannot decode %v: the frame ends in field '%s'", id, field)
}

//go:noinline
func errTrailing(id MethodID, n int) error {
	return Errorf(FrameError, "cannot decode %v: %d bytes follow its last field", id, n)
}
