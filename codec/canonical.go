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

// appendCanonicalEntries sorts offsets, not views: views in a growing slice
// would move the operands of every Equal call to the heap.
func appendCanonicalEntries(dst []byte, t Table) []byte {
	var offsets []int
	for offset := 0; ; {
		_, rest, _ := cutShortString(t[offset:])
		_, rest, ok := cutValue(rest)
		if !ok {
			break
		}
		offsets = append(offsets, offset)
		offset = len(t) - len(rest)
	}
	slices.SortStableFunc(offsets, func(i, j int) int {
		a, _, _ := cutShortString(t[i:])
		b, _, _ := cutShortString(t[j:])
		return bytes.Compare(a, b)
	})
	for _, offset := range offsets {
		name, rest, _ := cutShortString(t[offset:])
		v, _, _ := cutValue(rest)
		dst = appendCanonicalValue(appendShortString(dst, name), v)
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
		// Recursing from within Array.All would move v's bytes to the heap.
		for element, rest, ok := cutValue(v.data); ok; element, rest, ok = cutValue(rest) {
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
