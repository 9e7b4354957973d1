// Package native turns bytes into the frames of Leveret's native protocol, and
// back, for both ends of a connection. docs/native-protocol.md is its specification.
//
// Like package codec, whose properties, tables, reply codes and errors it shares,
// it does no I/O, decodes into views of its input, and encodes by appending. A
// short string of over 255 bytes is cut to that length.
package native

// Every frame starts the same. Integers are big-endian.
//
//	 0  u32  type
//	 4  u32  length of all that follows
//	 8  u16  channel
//	10  u32  id of the request, or of the subscription
//	14  arguments

import (
	"encoding/binary"

	"github.com/leveretmq/leveret/codec"
)

const (
	// Version is the layout that this package speaks.
	Version = 1
	// Opening is how a client's first frame starts.
	Opening = "\x00\x00\x00\x01"

	// HeaderSize is the size of a frame without arguments.
	HeaderSize = prefixSize + idsSize
	prefixSize = 8
	idsSize    = 6

	// MaxRequestBytes bounds a request's frame, apart from a message's body.
	MaxRequestBytes = 128 << 10
	// MaxPropertiesBytes leaves a published message room in a request, and in an
	// AMQP content header.
	MaxPropertiesBytes = 127 << 10
	// MaxFrameBytes bounds any frame.
	MaxFrameBytes = 256 << 20
)

// A Type says what a frame is. A response has the type of its request.
type Type uint32

// The types of frame.
const (
	TypeOpen Type = iota + 1
	TypeClose
	TypeDeclareExchange
	TypeDeleteExchange
	TypeDeclareQueue
	TypeDeleteQueue
	TypeBind
	TypeUnbind
	TypePublish
	TypeSubscribe
	TypeAck
	TypeDeliver
	TypeCancel
	TypeReject
	TypeHeartbeat
	TypeClosed
	TypeCancelled
	TypeBlocked
	TypeUnblocked

	maxType Type = 0xff
)

// ServerOnly reports whether the type is that of a delivery or a notice.
func (t Type) ServerOnly() bool { return t == TypeDeliver || t >= TypeClosed && t <= TypeUnblocked }

var be = binary.BigEndian

// A Header is what all frames have. A request with ID 0 is answered only if it fails.
type Header struct {
	Type    Type
	Channel uint16
	ID      uint32
}

// ParseHeader returns the header and the size of the frame that data starts with.
// If data ends too soon to tell, the size is HeaderSize, which is more than there
// is. After an error the next frame cannot be found.
func ParseHeader(data []byte) (h Header, size int, err error) {
	if len(data) < prefixSize {
		return h, HeaderSize, nil
	}
	typ, length := Type(be.Uint32(data)), be.Uint32(data[4:])
	if typ == 0 || typ > maxType || length < idsSize || length > MaxFrameBytes-prefixSize {
		return h, 0, brokenFrame(typ, length)
	}
	if len(data) < HeaderSize {
		return h, HeaderSize, nil
	}
	return Header{typ, be.Uint16(data[8:]), be.Uint32(data[10:])}, prefixSize + int(length), nil
}

func brokenFrame(typ Type, length uint32) error {
	if typ == 0 || typ > maxType {
		return codec.Errorf(codec.FrameError, "%#x is not a type of frame", uint32(typ))
	}
	return codec.Errorf(codec.FrameError, "a frame's length must be from %d to %d, and is %d", idsSize, MaxFrameBytes-prefixSize, length)
}

// Append appends the header of a frame whose arguments will have size bytes.
func (h Header) Append(dst []byte, size int) []byte {
	dst = be.AppendUint64(dst, uint64(h.Type)<<32|uint64(idsSize+size))
	return be.AppendUint32(be.AppendUint16(dst, h.Channel), h.ID)
}

// Fields are the arguments of a request, or the result in a response.
type Fields interface {
	Append(dst []byte) []byte
	Decode(src []byte) error
}

// AppendRequest appends a frame. The arguments are nil if it has none.
func AppendRequest(dst []byte, h Header, arguments Fields) []byte {
	return finish(h.Append(dst, 0), len(dst), arguments)
}

// AppendResult appends a response that reports success. The result may be nil.
func AppendResult(dst []byte, h Header, result Fields) []byte {
	return finish(be.AppendUint16(h.Append(dst, 0), 0), len(dst), result)
}

func finish(dst []byte, start int, fields Fields) []byte {
	if fields != nil {
		dst = fields.Append(dst)
	}
	be.PutUint32(dst[start+4:], uint32(len(dst)-start-prefixSize))
	return dst
}

// StatusSize is the size of a response or a notice that has no result and no text.
const StatusSize = HeaderSize + 2

// AppendError appends a response that reports a failure, or a notice.
func AppendError(dst []byte, h Header, e *codec.Error) []byte {
	return append(be.AppendUint16(h.Append(dst, 2+len(e.Text)), uint16(e.Code)), e.Text...)
}

// ParseStatus splits the arguments of a response or a notice. The rest is the
// result if the code is 0, and otherwise a text.
func ParseStatus(src []byte) (code codec.ReplyCode, rest []byte, err error) {
	c := cursor{rest: src}
	code, rest = codec.ReplyCode(c.u16()), c.all()
	return code, rest, c.end("a response")
}
