package router

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

func route(r Router, key string) []Dest {
	var m Matches
	r.Route([]byte(key), &m)
	return slices.Sorted(slices.Values(m.List()))
}

func expectRoute(t *testing.T, r Router, key string, want ...Dest) {
	t.Helper()
	if got := route(r, key); !slices.Equal(got, want) {
		t.Errorf("key %q: got %v, want %v", key, got, want)
	}
}

func forEachRouter(t *testing.T, test func(*testing.T, Router)) {
	t.Run("direct", func(t *testing.T) { test(t, NewDirect()) })
	t.Run("fanout", func(t *testing.T) { test(t, NewFanout()) })
	t.Run("topic", func(t *testing.T) { test(t, NewTopic()) })
}

func TestMatchesKeepsFirstOccurrencesUntilReset(t *testing.T) {
	var m Matches
	for range 2 {
		for _, d := range []Dest{64, 0, 64, 100_000, 63, 0} {
			m.Add(d)
		}
		if want := []Dest{64, 0, 100_000, 63}; !slices.Equal(m.List(), want) {
			t.Fatalf("got %v, want %v", m.List(), want)
		}
		if m.Reset(); len(m.List()) != 0 {
			t.Fatalf("got %v after Reset", m.List())
		}
	}
}

func TestRouteAddsToEarlierMatches(t *testing.T) {
	forEachRouter(t, func(t *testing.T, r Router) {
		r.Bind("#", 1)
		r.Bind("#", 2)
		other := NewTopic()
		other.Bind("#", 2)
		other.Bind("#", 3)

		var m Matches
		other.Route([]byte("#"), &m)
		r.Route([]byte("#"), &m)
		if want := []Dest{2, 3, 1}; !slices.Equal(m.List(), want) {
			t.Errorf("got %v, want %v", m.List(), want)
		}
	})
}

func TestBindingsAreCounted(t *testing.T) {
	forEachRouter(t, func(t *testing.T, r Router) {
		r.Unbind("k", 1)
		r.Bind("k", 1)
		r.Bind("k", 1)
		r.Bind("k", 2)
		expectRoute(t, r, "k", 1, 2)
		r.Unbind("k", 2)
		r.Unbind("k", 1)
		expectRoute(t, r, "k", 1)
		r.Unbind("k", 1)
		expectRoute(t, r, "k")
	})
}

func TestFanoutIgnoresKeys(t *testing.T) {
	r := NewFanout()
	r.Bind("a", 1)
	r.Bind("b", 1)
	r.Bind("c", 2)
	r.Unbind("a", 1)
	expectRoute(t, r, "z", 1, 2)
}

func TestRouteDoesNotAllocate(t *testing.T) {
	forEachRouter(t, func(t *testing.T, r Router) {
		long := strings.Repeat("word.", 50) + "end"
		for i, key := range []string{long, long, "#", "#.word.#.*.end", "*.#"} {
			r.Bind(key, Dest(100*i))
		}
		var m Matches
		keys := [][]byte{[]byte(long), []byte("other"), nil}
		allocs := testing.AllocsPerRun(100, func() {
			for _, key := range keys {
				m.Reset()
				r.Route(key, &m)
			}
		})
		if allocs != 0 {
			t.Errorf("%v allocations per run", allocs)
		}
	})
}

func TestManyGoroutinesRouteAtOnce(t *testing.T) {
	forEachRouter(t, func(t *testing.T, r Router) {
		r.Bind("#.a.#", 1)
		r.Bind("#.a.#", 2)
		var wg sync.WaitGroup
		for range 4 {
			wg.Go(func() {
				for range 100 {
					expectRoute(t, r, "#.a.#", 1, 2)
				}
			})
		}
		wg.Wait()
	})
}

func TestUnbindGivesMemoryBack(t *testing.T) {
	const bound, kept = 100_000, 3
	for name, key := range map[string]func(int) string{
		"one key":   func(int) string { return "k" },
		"many keys": func(i int) string { return "k." + strconv.Itoa(i) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachRouter(t, func(t *testing.T, r Router) {
				before := liveHeap()
				for i := range bound {
					r.Bind(key(i), Dest(i))
				}
				for i := range bound - kept {
					r.Unbind(key(i), Dest(i))
				}
				if held := liveHeap() - before; held > 64<<10 {
					t.Errorf("%d bindings hold %d bytes", kept, held)
				}
				if got := route(r, key(bound-1)); len(got) > kept || !slices.Contains(got, bound-1) {
					t.Errorf("the last binding's key routes to %v", got)
				}
			})
		})
	}
}

func liveHeap() int64 {
	// The second cycle frees what the first only moved out of a sync.Pool.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestHitsCountMatchesThatTheSetAlreadyHolds(t *testing.T) {
	forEachRouter(t, func(t *testing.T, r Router) {
		r.Bind("key", 1)
		var m Matches
		m.Add(1)
		if r.Route([]byte("key"), &m); m.Hits() != 2 || len(m.List()) != 1 {
			t.Errorf("%d hits on %v", m.Hits(), m.List())
		}
		if m.Reset(); m.Hits() != 0 {
			t.Errorf("%d hits after a reset", m.Hits())
		}
	})
}
