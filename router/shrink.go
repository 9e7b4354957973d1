package router

import (
	"maps"
	"slices"
)

// shrinkFactor is how many times smaller than its peak a collection must get
// before it is reallocated. The removals that lead there pay for the copy.
const shrinkFactor = 4

// shrink returns s, or a copy of it if most of its memory is unused.
func shrink[T any](s []T) []T {
	if len(s) < cap(s)/shrinkFactor {
		return slices.Clone(s)
	}
	return s
}

// shrinkingMap is a map that gives memory back as it empties, which Go's maps
// do not. The zero value is empty. Read entries directly, and write through
// the methods.
type shrinkingMap[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

func (m *shrinkingMap[K, V]) put(k K, v V) {
	if m.entries == nil {
		m.entries = make(map[K]V)
	}
	m.entries[k] = v
	m.peak = max(m.peak, len(m.entries))
}

func (m *shrinkingMap[K, V]) delete(k K) {
	delete(m.entries, k)
	switch n := len(m.entries); {
	case n == 0:
		*m = shrinkingMap[K, V]{}
	case n < m.peak/shrinkFactor:
		// maps.Clone would keep the old capacity.
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m.entries)
		m.entries, m.peak = smaller, n
	}
}
