package codec

import "encoding/binary"

// A content header frame's payload:
//
//	0          2        4           12               14
//	| class id | weight | body size | property flags | property list |
const (
	propertiesOffset  = 12
	propertyFlagsSize = 2
)

// ParseContentHeader splits a content header frame's payload. The properties
// are the flags and the list, still to be checked by [Properties.Decode].
func ParseContentHeader(payload []byte) (bodySize uint64, properties []byte, err error) {
	if len(payload) < propertiesOffset+propertyFlagsSize {
		return 0, nil, Errorf(FrameError, "content header of %d bytes is too short", len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != ClassBasic {
		return 0, nil, Errorf(UnexpectedFrame,
			"expected content header for class %d, got one for class %d instead", ClassBasic, class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[propertiesOffset:len(payload):len(payload)], nil
}

// AppendContentHeader appends a content header frame. The properties come from
// [ParseContentHeader] or [PropertyValues.Append], or are empty for a message
// that has none.
func AppendContentHeader(dst []byte, channel uint16, bodySize uint64, properties []byte) []byte {
	size := propertiesOffset + max(len(properties), propertyFlagsSize)
	dst = AppendFrameHeader(dst, FrameHeader, channel, size)
	dst = appendLong(dst, ClassBasic<<16)
	dst = appendLongLong(dst, bodySize)
	if len(properties) == 0 {
		return append(dst, 0, 0, FrameEnd)
	}
	return append(append(dst, properties...), FrameEnd)
}

// AppendBody appends body as frames of at most maxPayload bytes of payload,
// which must be positive. An empty body has no frame.
func AppendBody(dst []byte, channel uint16, body []byte, maxPayload int) []byte {
	if maxPayload <= 0 {
		panic("codec: AppendBody needs a positive maxPayload")
	}
	for len(body) > 0 {
		n := min(len(body), maxPayload)
		dst = AppendFrameHeader(dst, FrameBody, channel, n)
		dst = append(append(dst, body[:n]...), FrameEnd)
		body = body[n:]
	}
	return dst
}
