package segment

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func drawRange(t *rapid.T, limit uint64) Range {
	first := rapid.Uint64Range(0, limit).Draw(t, "first")
	return Range{First: first, Last: first + rapid.Uint64Range(0, 150).Draw(t, "more")}
}

func TestHeldSetMatchesAMap(t *testing.T) {
	type state struct{ returned, delivered bool }
	check(t, func(t *rapid.T) {
		var set heldSet
		var next uint64
		naive := map[uint64]*state{}
		within := func(r Range) []uint64 {
			return slices.DeleteFunc(slices.Sorted(maps.Keys(naive)), func(seq uint64) bool { return seq < r.First || seq > r.Last })
		}
		returned := func() []uint64 {
			return slices.DeleteFunc(within(Range{Last: next}), func(seq uint64) bool { return !naive[seq].returned })
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": func(t *rapid.T) {
				next += rapid.Uint64Range(0, 200).Draw(t, "gap")
				for range rapid.IntRange(1, 100).Draw(t, "count") {
					set.add(next)
					naive[next] = &state{}
					next++
				}
			},
			"remove": func(t *rapid.T) {
				r := drawRange(t, next)
				set.remove(r)
				for _, seq := range within(r) {
					delete(naive, seq)
				}
			},
			"give back": func(t *rapid.T) {
				r, delivered := drawRange(t, next), rapid.Bool().Draw(t, "delivered")
				set.giveBack(r, delivered)
				for _, seq := range within(r) {
					naive[seq] = &state{true, delivered || naive[seq].delivered}
				}
			},
			"retake": func(t *rapid.T) {
				all := returned()
				for _, want := range all[:rapid.IntRange(0, len(all)).Draw(t, "count")] {
					seq, page := set.firstReturned()
					if delivered := set.retake(seq, page); seq != want || delivered != naive[want].delivered {
						t.Fatalf("retook %d, delivered %v; want %d, %+v", seq, delivered, want, naive[want])
					}
					naive[want].returned = false
				}
			},
			"": func(t *rapid.T) {
				r := drawRange(t, next)
				got := []any{set.count(r), set.has(r.First), set.returned, set.oldest(next)}
				want := []any{len(within(r)), naive[r.First] != nil, len(returned()), append(within(Range{Last: next}), next)[0]}
				if !slices.Equal(got, want) {
					t.Fatalf("count, has, returned and oldest are %v; want %v", got, want)
				}
			},
		})
	})
}
