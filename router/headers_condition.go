package router

import (
	"cmp"

	"github.com/leveretmq/leveret/codec"
)

// condition is something that bindings ask of a message: that it has a header,
// or that the header has a value. All bindings that ask the same share one.
type condition struct {
	header *header
	serial uint64
	key    string // the header's name, or the value's key
	uses   int
	nested bool // the value is a table or an array
}

// header holds the conditions on one header name.
type header struct {
	present condition
	values  shrinkingMap[string, *condition]
	nested  int // how many of the values are
}

// compareConditions orders conditions by header, with presence before values.
func compareConditions(a, b *condition) int {
	if a.header != b.header {
		return cmp.Compare(a.header.present.serial, b.header.present.serial)
	}
	return cmp.Compare(a.serial, b.serial)
}

// conditionSet holds the conditions that are in use. The zero value is empty.
type conditionSet struct {
	headers shrinkingMap[string, *header]
	serial  uint64
}

// acquire returns the condition for a binding's argument, and counts a use of it.
func (s *conditionSet) acquire(name []byte, v codec.Value) *condition {
	h := s.headers.entries[string(name)]
	if h == nil {
		s.serial++
		h = new(header)
		h.present = condition{header: h, serial: s.serial, key: string(name)}
		s.headers.put(h.present.key, h)
	}
	if v.Kind() == codec.KindVoid {
		h.present.uses++
		return &h.present
	}

	key := string(appendValueKey(nil, v, argumentTicksPerSecond))
	c := h.values.entries[key]
	if c == nil {
		s.serial++
		c = &condition{header: h, serial: s.serial, key: key, nested: isNested(v)}
		h.values.put(key, c)
		if c.nested {
			h.nested++
		}
	}
	c.uses++
	return c
}

// release undoes one acquire.
func (s *conditionSet) release(c *condition) {
	h := c.header
	if c.uses--; c.uses == 0 && c != &h.present {
		h.values.delete(c.key)
		if c.nested {
			h.nested--
		}
	}
	if h.present.uses == 0 && len(h.values.entries) == 0 {
		s.headers.delete(h.present.key)
	}
}
