package segment

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestRangesJoinOnlyNeighbours(t *testing.T) {
	var got Ranges
	for _, seq := range []uint64{1, 2, 3, 5, 4, 5} {
		got.Add(seq)
	}
	if want := (Ranges{{First: 1, Last: 3}, {First: 5, Last: 5}, {First: 4, Last: 5}}); !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestMergedRangesMatchASet(t *testing.T) {
	check(t, func(t *rapid.T) {
		from := rapid.Uint64Range(0, 300).Draw(t, "from")
		var ranges, want Ranges
		var naive [1000]bool
		for range rapid.IntRange(0, 12).Draw(t, "ranges") {
			r := drawRange(t, 800)
			ranges = append(ranges, r)
			for seq := max(r.First, from); seq <= r.Last; seq++ {
				naive[seq] = true
			}
		}
		for seq, in := range naive {
			if in {
				want.Add(uint64(seq))
			}
		}
		if ranges = ranges.merged(from); !slices.Equal(ranges, want) {
			t.Fatalf("merged to %v; want %v", ranges, want)
		}
		r := drawRange(t, 800)
		probed := naive[r.First : r.Last+1]
		if ranges.cover(r) == slices.Contains(probed, false) || len(ranges.overlapping(r)) > 0 != slices.Contains(probed, true) {
			t.Fatalf("%v: cover %v, overlapping %v", ranges, ranges.cover(r), ranges.overlapping(r))
		}
	})
}
