package router

import (
	"slices"

	"github.com/leveretmq/leveret/internal/shrinking"
)

// shrink returns s, or a copy of it if most of its memory is unused.
func shrink[T any](s []T) []T {
	if len(s) < cap(s)/shrinking.Factor {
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
}

func (m *shrinkingMap[K, V]) delete(k K) {
	m.entries = shrinking.Delete(m.entries, k, &m.peak)
}
