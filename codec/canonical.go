package codec

import (
	"bytes"
	"encoding/binary"
	"slices"
)

// Canonical returns a copy of the valid table t in a form that has the same
// bytes for all equal tables. At every depth, entries are sorted by name and
// numbers are widened to 64 bits. Entries of one name keep their order, so
// [Table.Get] finds the same one. The canonical empty table is nil.
func (t Table) Canonical() Table {
	if len(t) == 0 {
		return nil
	}
	return appendCanonicalEntries(make([]byte, 0, len(t)), t)
}

// Equal reports whether v and w have the same canonical form: integers are
// equal by value whatever their width, and tables whatever their order. An
// integer never equals a float, nor a string a byte array. Equal allocates only
// to compare two tables or two arrays whose bytes differ.
func (v Value) Equal(w Value) bool {
	if v.Kind() == w.Kind() && bytes.Equal(v.data, w.data) {
		return true
	}
	switch v.kind {
	case KindString, KindBytes:
		return false
	case KindTable, KindArray:
		return v.kind == w.kind && bytes.Equal(appendCanonicalValue(nil, v), appendCanonicalValue(nil, w))
	}
	if kinds[w.kind].size == prefixed {
		return false
	}
	var a, b [maxScalarSize]byte
	return bytes.Equal(appendCanonicalScalar(a[:0], v), appendCanonicalScalar(b[:0], w))
}

// maxScalarSize is the size of a kind and a 64-bit number.
const maxScalarSize = 1 + 8

func appendCanonicalEntries(dst []byte, t Table) []byte {
	type entry struct {
		name  []byte
		value Value
	}
	var entries []entry
	for name, v := range t.All() {
		entries = append(entries, entry{name, v})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.name, b.name) })
	for _, e := range entries {
		dst = appendCanonicalValue(appendShortString(dst, e.name), e.value)
	}
	return dst
}

func appendCanonicalValue(dst []byte, v Value) []byte {
	if v.kind != KindTable && v.kind != KindArray {
		return appendCanonicalScalar(dst, v)
	}
	dst = appendLong(append(dst, byte(v.kind)), 0)
	start := len(dst)
	if v.kind == KindTable {
		dst = appendCanonicalEntries(dst, v.data)
	} else {
		for element := range Array(v.data).All() {
			dst = appendCanonicalValue(dst, element)
		}
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

func appendCanonicalScalar(dst []byte, v Value) []byte {
	if n, ok := v.Int(); ok {
		return appendValue(dst, IntValue(n))
	}
	if f, ok := v.Float(); ok {
		return appendValue(dst, FloatValue(f))
	}
	if b, ok := v.Bool(); ok {
		return appendValue(dst, BoolValue(b))
	}
	return appendValue(dst, v)
}
