package codec

import "encoding/binary"

// SplitProperties is encoded properties, cut where message-id is or would be. It
// moves that one property in or out without decoding the others.
type SplitProperties struct {
	ID            []byte // nil if it is absent
	flags         PropertyFlags
	before, after []byte
}

// HasMessageID reports whether encoded properties announce a message-id.
func HasMessageID(raw []byte) bool {
	return len(raw) >= propertyFlagsSize && PropertyFlags(binary.BigEndian.Uint16(raw))&FlagMessageID != 0
}

// Split makes p a view of raw, which may be empty. It checks only the lengths of
// the properties up to message-id.
func (p *SplitProperties) Split(raw []byte) error {
	if len(raw) == 0 {
		*p = SplitProperties{}
		return nil
	}
	bits, list, ok := cutShort(raw)
	flags, after := PropertyFlags(bits), list
	for left := flags &^ (FlagMessageID<<1 - 1); left != 0 && ok; {
		flag := FlagContentType >> left.slot()
		switch left &^= flag; {
		case flag&octetFlags != 0:
			_, after, ok = cutOctet(after)
		case flag == FlagHeaders:
			_, after, ok = cutLongString(after)
		default:
			_, after, ok = cutShortString(after)
		}
	}
	p.flags, p.before, p.ID = flags, list[:len(list)-len(after)], nil
	if ok && flags&FlagMessageID != 0 {
		p.ID, after, ok = cutShortString(after)
	}
	if p.after = after; !ok {
		return errTruncatedProperties
	}
	return nil
}

// Whole is Split for sound properties that lack message-id, and will not be given one.
func (p *SplitProperties) Whole(raw []byte) {
	p.ID, p.flags, p.before, p.after = nil, PropertyFlags(binary.BigEndian.Uint16(raw)), raw[propertyFlagsSize:], nil
}

// appendFew is append for what is mostly nothing, or a delivery mode. It saves the call that copies.
func appendFew(dst, few []byte) []byte {
	switch len(few) {
	case 0:
		return dst
	case 1:
		return append(dst, few[0])
	}
	return append(dst, few...)
}

// AppendWithID appends the properties, with id as their message-id.
func (p *SplitProperties) AppendWithID(dst, id []byte) []byte {
	dst = appendFew(binary.BigEndian.AppendUint16(dst, uint16(p.flags|FlagMessageID)), p.before)
	return appendFew(appendShortString(dst, id), p.after)
}

// SizeWithoutID is the length of what AppendWithoutID appends.
func (p *SplitProperties) SizeWithoutID() int {
	if p.flags&^FlagMessageID == 0 {
		return 0
	}
	return propertyFlagsSize + len(p.before) + len(p.after)
}

// AppendWithoutID appends the properties other than message-id, or nothing if there are none.
func (p *SplitProperties) AppendWithoutID(dst []byte) []byte {
	if p.flags&^FlagMessageID == 0 {
		return dst
	}
	return appendFew(appendFew(binary.BigEndian.AppendUint16(dst, uint16(p.flags&^FlagMessageID)), p.before), p.after)
}
