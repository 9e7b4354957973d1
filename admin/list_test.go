package admin

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAPageIsThatPartOfTheWholeSortedList(t *testing.T) {
	type item struct{ place, depth int }
	fields := shape[item]{"name": func(i item) any { return strconv.Itoa(i.place) }, "depth": func(i item) any { return i.depth }}
	rapid.Check(t, func(t *rapid.T) {
		var items []item
		for place, depth := range rapid.SliceOfN(rapid.IntRange(-3, 9), 0, 80).Draw(t, "depths") {
			items = append(items, item{place, depth})
		}
		part := rapid.SampledFrom([]string{"", "1"}).Draw(t, "part")
		sel := selection{
			page: rapid.IntRange(0, 12).Draw(t, "page"), pageSize: rapid.IntRange(1, 9).Draw(t, "size"),
			sortKey: rapid.SampledFrom([]string{"", "depth"}).Draw(t, "key"), reverse: rapid.Bool().Draw(t, "reverse"),
			wanted: func(name string) bool { return strings.Contains(name, part) },
		}
		want := slices.DeleteFunc(slices.Clone(items), func(i item) bool { return !sel.wanted(strconv.Itoa(i.place)) })
		if sel.sortKey != "" {
			slices.SortStableFunc(want, func(x, y item) int { return cmp.Compare(x.depth, y.depth) })
		}
		if sel.reverse {
			slices.Reverse(want)
		}
		if sel.page > 0 {
			want = want[min((sel.page-1)*sel.pageSize, len(want)):min(sel.page*sel.pageSize, len(want))]
		}
		if got := fields.choose(fields.filter(items, &sel), &sel); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestColumnsMayLieInsideAFieldOrHoldSeveral(t *testing.T) {
	fields := fixed[int](dict{"a.b": 1, "a.c": 2, "ab": 3, "d": dict{"e": 4, "f": 5}, "g": nil})
	got, err := json.Marshal(fields.form([]string{"a", "d.e", "d.e.x", "g", "other", ""})(0))
	if want := `{"a":{"b":1,"c":2},"d":{"e":4}}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
