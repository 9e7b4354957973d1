// Package shrinking lets a map give memory back as it empties, which Go's maps do not.
package shrinking

import "maps"

// Factor is how many times smaller than its peak a collection must get before it
// is reallocated. The removals that lead there pay for the copy.
const Factor = 4

// Delete deletes a key, and returns the map or what has replaced it, which is nil
// if it is empty. The peak starts at 0, and belongs with the map.
func Delete[K comparable, V any](m map[K]V, key K, peak *int) map[K]V {
	*peak = max(*peak, len(m))
	delete(m, key)
	switch n := len(m); {
	case n == 0:
		m, *peak = nil, 0
	case n < *peak/Factor:
		// maps.Clone would keep the old capacity.
		smaller := make(map[K]V, n)
		maps.Copy(smaller, m)
		m, *peak = smaller, n
	}
	return m
}
