package codec

import "encoding/binary"

// SplitProperties is encoded properties, cut where message-id is or would be. It
// moves that one property in or out without decoding the others.
type SplitProperties struct {
	ID            []byte // nil if it is absent
	flags         PropertyFlags
	before, after []byte
}

// Split makes p a view of raw, which may be empty. It checks only the lengths of
// the properties up to message-id.
func (p *SplitProperties) Split(raw []byte) error {
	if len(raw) == 0 {
		*p = SplitProperties{}
		return nil
	}
	flags, list, ok := cutShort(raw)
	p.flags, p.ID, p.after = PropertyFlags(flags), nil, list
	for left := p.flags &^ (FlagMessageID<<1 - 1); left != 0 && ok; {
		flag := FlagContentType >> left.slot()
		switch left &^= flag; {
		case flag&octetFlags != 0:
			_, p.after, ok = cutOctet(p.after)
		case flag == FlagHeaders:
			_, p.after, ok = cutLongString(p.after)
		default:
			_, p.after, ok = cutShortString(p.after)
		}
	}
	p.before = list[:len(list)-len(p.after)]
	if ok && p.flags&FlagMessageID != 0 {
		p.ID, p.after, ok = cutShortString(p.after)
	}
	if !ok {
		return errTruncatedProperties
	}
	return nil
}

// AppendWithID appends the properties, with id as their message-id.
func (p *SplitProperties) AppendWithID(dst, id []byte) []byte {
	dst = append(binary.BigEndian.AppendUint16(dst, uint16(p.flags|FlagMessageID)), p.before...)
	return append(appendShortString(dst, id), p.after...)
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
	return append(append(binary.BigEndian.AppendUint16(dst, uint16(p.flags&^FlagMessageID)), p.before...), p.after...)
}
