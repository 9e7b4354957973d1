package broker

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestRatesAreThoseOfTheLastTwoPeriods(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var m meter
		var times []int64
		now := int64(1_000_000)
		for _, pause := range rapid.SliceOf(rapid.Int64Range(0, 3*periodMs)).Draw(t, "pauses") {
			now += pause
			from := (now/periodMs - 1) * periodMs
			first, _ := slices.BinarySearch(times, from)
			want, got := float64(len(times)-first)*1000/float64(now-from), m.read(now)
			if got.Counts[Acked] != int64(len(times)) || math.Abs(got.Rates[Acked]-want) > 1e-9 || got.IdleSince.IsZero() != (want > 0) {
				t.Fatalf("at %d after %v: %d at %v, idle since %v; want %v", now, times, got.Counts[Acked], got.Rates[Acked], got.IdleSince, want)
			}
			m.add(Acked, 1, now/periodMs)
			times = append(times, now)
		}
	})
}

func TestALoopWhoseClockIsBehindDoesNotResetARate(t *testing.T) {
	var m meter
	for _, period := range []int64{100, 101, 100, 101} {
		m.add(Acked, 5, period)
	}
	if got := m.read(101 * periodMs).Rates[Acked]; got != 20*1000/periodMs {
		t.Errorf("got %v", got)
	}
}

func TestARosterStaysSorted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var list, want []int
		for _, flipped := range rapid.SliceOf(rapid.SliceOfDistinct(rapid.IntRange(0, 40), rapid.ID)).Draw(t, "rounds") {
			var change rosterChange[int]
			for _, n := range flipped {
				if i, found := slices.BinarySearch(want, n); found {
					change.gone, want = append(change.gone, n), slices.Delete(want, i, i+1)
				} else {
					change.come, want = append(change.come, n), slices.Insert(want, i, n)
				}
			}
			slices.Sort(change.come)
			if list = change.apply(list, cmp.Compare); !slices.Equal(list, want) {
				t.Fatalf("got %v, want %v", list, want)
			}
		}
	})
}
