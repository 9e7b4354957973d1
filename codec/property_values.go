package codec

import "encoding/binary"

// PropertyValues holds a message's properties for encoding. A string or table
// is present unless it is nil, and a number unless it is zero.
type PropertyValues struct {
	ContentType     []byte
	ContentEncoding []byte
	Headers         Table
	DeliveryMode    uint8
	Priority        uint8
	CorrelationID   []byte
	ReplyTo         []byte
	Expiration      []byte
	MessageID       []byte
	Timestamp       uint64
	Type            []byte
	UserID          []byte
	AppID           []byte
	ClusterID       []byte

	// ExplicitZeros names the numbers that are present even when zero.
	ExplicitZeros PropertyFlags
}

// Values returns views of all the properties, which encode to the same bytes
// again unless they are changed.
func (p *Properties) Values() PropertyValues {
	return PropertyValues{
		ContentType:     p.ContentType(),
		ContentEncoding: p.ContentEncoding(),
		Headers:         p.Headers(),
		DeliveryMode:    p.DeliveryMode(),
		Priority:        p.Priority(),
		CorrelationID:   p.CorrelationID(),
		ReplyTo:         p.ReplyTo(),
		Expiration:      p.Expiration(),
		MessageID:       p.MessageID(),
		Timestamp:       p.Timestamp(),
		Type:            p.Type(),
		UserID:          p.UserID(),
		AppID:           p.AppID(),
		ClusterID:       p.ClusterID(),
		ExplicitZeros:   p.flags & (octetFlags | FlagTimestamp),
	}
}

// Append appends the property flags and list, as [AppendContentHeader] and
// [Properties.Decode] take them.
func (v *PropertyValues) Append(dst []byte) []byte {
	start := len(dst)
	dst = appendShort(dst, 0)
	var flags PropertyFlags
	shortString := func(flag PropertyFlags, s []byte) {
		if s != nil {
			dst, flags = appendShortString(dst, s), flags|flag
		}
	}
	octet := func(flag PropertyFlags, n uint8) {
		if n != 0 || v.ExplicitZeros&flag != 0 {
			dst, flags = appendOctet(dst, n), flags|flag
		}
	}

	shortString(FlagContentType, v.ContentType)
	shortString(FlagContentEncoding, v.ContentEncoding)
	if v.Headers != nil {
		dst, flags = appendLongString(dst, v.Headers), flags|FlagHeaders
	}
	octet(FlagDeliveryMode, v.DeliveryMode)
	octet(FlagPriority, v.Priority)
	shortString(FlagCorrelationID, v.CorrelationID)
	shortString(FlagReplyTo, v.ReplyTo)
	shortString(FlagExpiration, v.Expiration)
	shortString(FlagMessageID, v.MessageID)
	if v.Timestamp != 0 || v.ExplicitZeros&FlagTimestamp != 0 {
		dst, flags = appendLongLong(dst, v.Timestamp), flags|FlagTimestamp
	}
	shortString(FlagType, v.Type)
	shortString(FlagUserID, v.UserID)
	shortString(FlagAppID, v.AppID)
	shortString(FlagClusterID, v.ClusterID)

	binary.BigEndian.PutUint16(dst[start:], uint16(flags))
	return dst
}
