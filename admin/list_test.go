package admin

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"sync"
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

// Some fields are the same map for every request, and a write to that would end the process.
func TestOverlappingColumnsLeaveASharedFieldAlone(t *testing.T) {
	shared := dict{"inner": 1}
	var requests sync.WaitGroup
	for _, columns := range [][]string{{"outer", "outer.inner"}, {"outer.inner", "outer"}, {"outer", "outer.inner", "outer"}} {
		form := fixed[int](dict{"outer": shared}).form(columns)
		requests.Go(func() {
			for range 2000 {
				if got, err := json.Marshal(form(0)); err != nil || string(got) != `{"outer":{"inner":1}}` {
					t.Errorf("%v: got %s, %v", columns, got, err)
					return
				}
			}
		})
	}
	requests.Wait()
}

func TestColumnsThatNameNothingCostAnItemNothing(t *testing.T) {
	fields := fixed[int](dict{"name": "q"})
	allocations := func(columns []string) float64 {
		form := fields.form(columns)
		return testing.AllocsPerRun(10, func() { form(0) })
	}
	if one, many := allocations([]string{"name"}), allocations(strings.Split(strings.Repeat("x,", 30_000)+"name", ",")); many >= 2*one {
		t.Errorf("an item takes %v allocations, and %v with one column", many, one)
	}
}
