package broker

import (
	"sync/atomic"
)

// A tally is one loop's share of the counters of a virtual host.
// The loop counts in plain fields, and makes that visible at the end of its batch.
type tally struct {
	listed  bool
	pending Counts
	visible lockedMeter
}

func (t *tally) add(c Counter, n int, lp *Loop) {
	if !t.listed {
		t.listed, lp.tallies = true, append(lp.tallies, t)
	}
	t.pending[c] += int64(n)
}

func (lp *Loop) showTallies() {
	for _, t := range lp.tallies {
		t.visible.addAll(&t.pending, lp.period)
		lp.totals.addAll(&t.pending, lp.period)
		t.listed, t.pending = false, Counts{}
	}
	lp.tallies = emptied(lp.tallies)
}

// tallies has a place for each loop, which fills it when it first counts.
type tallies []atomic.Pointer[tally]

func (ts tallies) of(lp *Loop) *tally {
	t := ts[lp.index].Load()
	if t == nil {
		t = new(tally)
		ts[lp.index].Store(t)
	}
	return t
}

func (ts tallies) read(nowMs int64) (sum Stats) {
	for i := range ts {
		if t := ts[i].Load(); t != nil {
			t.visible.addTo(&sum, nowMs)
		}
	}
	return sum
}
