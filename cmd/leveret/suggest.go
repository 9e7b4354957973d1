package main

import (
	"maps"
	"slices"
)

// maxTypos is how many edits a name may be from the one suggested for it.
const maxTypos = 2

// didYouMean returns the end of a message that suggests the name in known that
// is closest to typed, or nothing if none is close.
func didYouMean(typed string, known fields) string {
	suggestion, fewest := "", maxTypos+1
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if edits := editDistance(typed, name); edits < fewest {
			suggestion, fewest = ", did you mean "+name+"?", edits
		}
	}
	return suggestion
}

// editDistance returns the Levenshtein distance between a and b, in bytes.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			substitute := diagonal
			if a[i] != b[j] {
				substitute++
			}
			diagonal = row[j+1]
			row[j+1] = min(substitute, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
