package codec

import "encoding/binary"

// ProtocolHeader is what a client sends before its first frame, and what a
// server answers to any other greeting.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// The frame types.
const (
	FrameMethod    = 1
	FrameHeader    = 2
	FrameBody      = 3
	FrameHeartbeat = 8
)

// A frame is laid out as follows. All of AMQP's integers are big-endian.
//
//	0      1         3              7         7+n        8+n
//	| type | channel | payload size | payload | FrameEnd |
const (
	FrameHeaderSize = 7    // bytes before the payload
	FrameOverhead   = 8    // bytes of a frame that are not payload
	FrameEnd        = 0xCE // the last byte of every frame
	FrameMinSize    = 4096 // the smallest frame_max, and the limit until one is agreed
)

// Frame is one frame, with a view of its payload.
type Frame struct {
	Type    byte
	Channel uint16
	Payload []byte
}

// ParseFrame returns the frame at the start of buf and the bytes that it takes.
//
// A size greater than len(buf) means that the frame is incomplete: f is zero,
// and the caller tries again once it has that many bytes. An unknown type or a
// payload over maxPayload is refused as soon as the header is there.
func ParseFrame(buf []byte, maxPayload int) (f Frame, size int, err error) {
	if len(buf) < FrameHeaderSize {
		return Frame{}, FrameHeaderSize, nil
	}
	typ, channel, payloadSize := ParseFrameHeader(buf)
	if !validFrameHeader(typ, payloadSize, maxPayload) {
		return Frame{}, 0, CheckFrameHeader(typ, payloadSize, maxPayload)
	}
	end := FrameHeaderSize + payloadSize
	if len(buf) <= end {
		return Frame{}, end + 1, nil
	}
	if buf[end] != FrameEnd {
		return Frame{}, 0, CheckFrameEnd(buf[end])
	}
	return Frame{Type: typ, Channel: channel, Payload: buf[FrameHeaderSize:end:end]}, end + 1, nil
}

// ParseFrameHeader reads the first [FrameHeaderSize] bytes of buf, which must
// have that many, and checks nothing. With [CheckFrameHeader] and
// [CheckFrameEnd] it lets a caller stream a payload that is still arriving.
func ParseFrameHeader(buf []byte) (typ byte, channel uint16, payloadSize int) {
	_ = buf[FrameHeaderSize-1]
	return buf[0], binary.BigEndian.Uint16(buf[1:]), int(binary.BigEndian.Uint32(buf[3:]))
}

// CheckFrameHeader refuses an unknown frame type or a payload over maxPayload.
func CheckFrameHeader(typ byte, payloadSize, maxPayload int) error {
	switch {
	case validFrameHeader(typ, payloadSize, maxPayload):
		return nil
	case !knownFrameType(typ):
		return Errorf(FrameError, "unknown frame type %d", typ)
	default:
		return Errorf(FrameError, "type %d frame too large: its payload is %d bytes and the limit is %d",
			typ, uint32(payloadSize), maxPayload)
	}
}

// CheckFrameEnd refuses a frame's last byte unless it is [FrameEnd].
func CheckFrameEnd(last byte) error {
	if last != FrameEnd {
		return Errorf(FrameError, "invalid frame end marker %#02x", last)
	}
	return nil
}

// validFrameHeader compares sizes unsigned, since one of 2 GiB or more is
// negative where int has 32 bits.
func validFrameHeader(typ byte, payloadSize, maxPayload int) bool {
	return knownFrameType(typ) && uint(payloadSize) <= uint(maxPayload)
}

func knownFrameType(typ byte) bool {
	return FrameMethod <= typ && typ <= FrameBody || typ == FrameHeartbeat
}

// AppendFrameHeader starts a frame. The caller follows it with payloadSize
// bytes and [FrameEnd].
func AppendFrameHeader(dst []byte, typ byte, channel uint16, payloadSize int) []byte {
	return append(dst, typ, byte(channel>>8), byte(channel),
		byte(payloadSize>>24), byte(payloadSize>>16), byte(payloadSize>>8), byte(payloadSize))
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(AppendFrameHeader(dst, FrameHeartbeat, 0, 0), FrameEnd)
}
