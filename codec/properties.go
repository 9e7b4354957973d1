package codec

import (
	"encoding/binary"
	"math/bits"
)

// PropertyFlags is a set of message properties.
type PropertyFlags uint16

// The properties of class basic. The wire lists those present in this order.
const (
	FlagContentType PropertyFlags = 1 << (15 - iota)
	FlagContentEncoding
	FlagHeaders
	FlagDeliveryMode
	FlagPriority
	FlagCorrelationID
	FlagReplyTo
	FlagExpiration
	FlagMessageID
	FlagTimestamp
	FlagType
	FlagUserID
	FlagAppID
	FlagClusterID
)

const (
	octetFlags = FlagDeliveryMode | FlagPriority

	// unusedFlags would announce a fifteenth property and a second word of
	// flags. Consumers get the flags as they arrived, and would misread them.
	unusedFlags = FlagClusterID - 1
)

// The delivery modes.
const (
	Transient  = 1
	Persistent = 2
)

// Properties is an index into a message's encoded properties. It is meant to be
// reused: [Properties.Decode] only touches the properties that are present.
// Each accessor returns nil or zero for a property that is absent.
type Properties struct {
	raw     []byte
	flags   PropertyFlags
	offsets [16]uint32 // into raw, by slot; stale for absent properties
}

// slot returns the position of the first property in f.
func (f PropertyFlags) slot() int { return bits.LeadingZeros16(uint16(f)) & 15 }

// Decode validates raw, the flags and list from [ParseContentHeader], headers
// table included, and makes p a view of it. After an error p is empty.
func (p *Properties) Decode(raw []byte) error {
	p.raw, p.flags = nil, 0
	if len(raw) < propertyFlagsSize {
		return errTruncatedProperties
	}
	flags := PropertyFlags(binary.BigEndian.Uint16(raw))
	if flags&unusedFlags != 0 {
		return Errorf(SyntaxError, "property flags %#04x name properties that class basic does not have", uint16(flags))
	}
	offset := propertyFlagsSize
	for left := flags; left != 0; {
		if offset >= len(raw) {
			return errTruncatedProperties
		}
		slot := left.slot()
		flag := FlagContentType >> slot
		left &^= flag
		p.offsets[slot] = uint32(offset)
		switch {
		case flag&octetFlags != 0:
			offset++
		case flag == FlagTimestamp:
			offset += 8
		case flag == FlagHeaders:
			headers, _, ok := cutLongString(raw[offset:])
			if !ok {
				return errTruncatedProperties
			}
			if err := Table(headers).Validate(); err != nil {
				return err
			}
			offset += 4 + len(headers)
		default:
			offset += 1 + int(raw[offset])
		}
	}
	switch {
	case offset > len(raw):
		return errTruncatedProperties
	case offset < len(raw):
		return Errorf(FrameError, "cannot decode properties: %d bytes follow the last one", len(raw)-offset)
	}
	p.raw, p.flags = raw, flags
	return nil
}

var errTruncatedProperties error = &Error{Code: FrameError, Text: "cannot decode properties: the frame ends before the last one does"}

// Raw returns the bytes that were decoded.
func (p *Properties) Raw() []byte { return p.raw }

// Flags returns the properties that are present.
func (p *Properties) Flags() PropertyFlags { return p.flags }

// Has reports whether any of the given properties is present.
func (p *Properties) Has(flags PropertyFlags) bool { return p.flags&flags != 0 }

// ContentType returns the body's MIME type.
func (p *Properties) ContentType() []byte { return p.shortString(FlagContentType) }

// ContentEncoding returns the body's MIME encoding.
func (p *Properties) ContentEncoding() []byte { return p.shortString(FlagContentEncoding) }

// Headers returns the application's headers.
func (p *Properties) Headers() Table {
	if !p.Has(FlagHeaders) {
		return nil
	}
	headers, _, _ := cutLongString(p.from(FlagHeaders))
	return headers
}

// DeliveryMode returns [Transient], [Persistent] or whatever else was sent.
func (p *Properties) DeliveryMode() uint8 { return p.octet(FlagDeliveryMode) }

// Priority returns the message's priority.
func (p *Properties) Priority() uint8 { return p.octet(FlagPriority) }

// CorrelationID returns the id that ties a reply to its request.
func (p *Properties) CorrelationID() []byte { return p.shortString(FlagCorrelationID) }

// ReplyTo returns the address for replies.
func (p *Properties) ReplyTo() []byte { return p.shortString(FlagReplyTo) }

// Expiration returns the time to live, in milliseconds, as unchecked text.
func (p *Properties) Expiration() []byte { return p.shortString(FlagExpiration) }

// MessageID returns the application's id for the message.
func (p *Properties) MessageID() []byte { return p.shortString(FlagMessageID) }

// Timestamp returns the publisher's time, in seconds since the Unix epoch.
func (p *Properties) Timestamp() uint64 {
	if !p.Has(FlagTimestamp) {
		return 0
	}
	return binary.BigEndian.Uint64(p.from(FlagTimestamp))
}

// Type returns the application's name for the kind of message.
func (p *Properties) Type() []byte { return p.shortString(FlagType) }

// UserID returns the user that the publisher claims to be.
func (p *Properties) UserID() []byte { return p.shortString(FlagUserID) }

// AppID returns the publishing application's name.
func (p *Properties) AppID() []byte { return p.shortString(FlagAppID) }

// ClusterID returns the property that AMQP 0-9-1 reserves.
func (p *Properties) ClusterID() []byte { return p.shortString(FlagClusterID) }

// from returns the list from the start of a property that is present.
func (p *Properties) from(flag PropertyFlags) []byte { return p.raw[p.offsets[flag.slot()]:] }

func (p *Properties) octet(flag PropertyFlags) uint8 {
	if !p.Has(flag) {
		return 0
	}
	return p.from(flag)[0]
}

func (p *Properties) shortString(flag PropertyFlags) []byte {
	if !p.Has(flag) {
		return nil
	}
	s, _, _ := cutShortString(p.from(flag))
	return s
}
