package router

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

type hashBinding struct {
	dest   Dest
	weight int
}

func (b hashBinding) name() string { return fmt.Sprint("queue-", b.dest) }

func hashOf(bindings ...hashBinding) *Hash {
	r := NewHash()
	for _, b := range bindings {
		r.Bind(b.name(), b.weight, b.dest)
	}
	return r
}

// deal routes the numbers below n, and returns all their destinations.
func deal(r *Hash, n int) (dests []Dest) {
	var m Matches
	for value := range n {
		m.Reset()
		r.Route(fmt.Append(nil, value), &m)
		dests = append(dests, m.List()...)
	}
	return dests
}

// naiveDeal holds a race between all bindings, with none of Route's shortcuts.
func naiveDeal(bindings []hashBinding, n int) (dests []Dest) {
	for value := 0; value < n && len(bindings) > 0; value++ {
		winner, least := Dest(0), math.Inf(1)
		for _, b := range bindings {
			u := float64(oddHash([]byte(b.name()))*oddHash(fmt.Append(nil, value))) / (1 << 64)
			if time := -math.Log(1-u) / float64(b.weight); time < least {
				winner, least = b.dest, time
			}
		}
		dests = append(dests, winner)
	}
	return dests
}

func TestHashAgreesWithNaiveRaceAndMovesOnlyWhatChanged(t *testing.T) {
	const values = 50
	rapid.Check(t, func(t *rapid.T) {
		r := NewHash()
		var bindings []hashBinding
		var before []Dest
		var changed hashBinding
		draw := func(t *rapid.T) {
			weight := rapid.SampledFrom([]int{1, 2, 5, maxWeight}).Draw(t, "weight")
			changed = hashBinding{Dest(rapid.IntRange(0, 7).Draw(t, "dest")), weight}
		}
		t.Repeat(map[string]func(*rapid.T){
			"bind": func(t *rapid.T) {
				draw(t)
				r.Bind(changed.name(), changed.weight, changed.dest)
				bindings = append(bindings, changed)
			},
			"unbind": func(t *rapid.T) {
				draw(t)
				r.Unbind(changed.name(), changed.weight, changed.dest)
				if i := slices.Index(bindings, changed); i >= 0 {
					bindings = slices.Delete(bindings, i, i+1)
				}
			},
			"": func(t *rapid.T) {
				after := deal(r, values)
				if want := naiveDeal(bindings, values); !slices.Equal(after, want) {
					t.Fatalf("got %v, want %v", after, want)
				}
				for i := range min(len(before), len(after)) {
					if before[i] != after[i] && before[i] != changed.dest && after[i] != changed.dest {
						t.Fatalf("a change to %d moved a value from %d to %d", changed.dest, before[i], after[i])
					}
				}
				before = after
			},
		})
		for _, b := range bindings {
			r.Unbind(b.name(), b.weight, b.dest)
		}
		if len(r.classes) > 0 || r.weights.entries != nil {
			t.Fatalf("left over: %+v", r)
		}
	})
}

func TestHashSharesFollowWeights(t *testing.T) {
	const values = 200_000
	for _, dests := range []int{2, 10, 300} {
		var bindings []hashBinding
		total := 0
		for d := range dests {
			bindings = append(bindings, hashBinding{Dest(d), 1 + d%4})
			total += bindings[d].weight
		}
		counts := make([]float64, dests)
		for _, d := range deal(hashOf(bindings...), values) {
			counts[d]++
		}
		for d, b := range bindings {
			// Chance alone makes a count vary by about its square root.
			if want := float64(values*b.weight) / float64(total); math.Abs(counts[d]-want) > 4*math.Sqrt(want) {
				t.Errorf("destination %d of %d got %v values, want about %.0f", d, dests, counts[d], want)
			}
		}
	}
}

func TestHashDealsAsEarlierReleasesDid(t *testing.T) {
	got := deal(hashOf(hashBinding{0, 1}, hashBinding{1, 1}, hashBinding{2, 2}, hashBinding{3, 3}), 24)
	if want := "[3 1 3 3 3 3 2 0 1 2 3 3 3 3 3 2 3 3 3 2 2 3 1 0]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestHashRouteDoesNotAllocate(t *testing.T) {
	r, value := hashOf(hashBinding{0, 1}, hashBinding{1, 2}), []byte("key")
	var m Matches
	if allocations := testing.AllocsPerRun(10, func() { r.Route(value, &m) }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestWeights(t *testing.T) {
	for key, want := range map[string]string{
		"1": "1", "+3": "3", "007": "7", "1000000": "1000000",
		"":                      "The binding key must be an integer: <<>>",
		"1.5":                   `The binding key must be an integer: <<"1.5">>`,
		"0":                     "The binding key must be greater than 0",
		"-99999999999999999999": "The binding key must be greater than 0",
		"1000001":               "The binding key must be at most 1000000",
		"99999999999999999999":  "The binding key must be at most 1000000",
	} {
		weight, err := ParseWeight(key)
		if got := fmt.Sprint(weight); got != want && fmt.Sprint(err) != want {
			t.Errorf("%q gives %s, %v; want %s", key, got, err, want)
		}
	}
}
