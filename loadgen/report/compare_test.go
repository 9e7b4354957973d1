package report

import (
	"testing"
	"time"
)

func TestARegressionIsBeyondBothToleranceAndNoise(t *testing.T) {
	const ms = time.Millisecond
	changed := func(e *Entry, change func(*Entry)) *Entry {
		change(e)
		return e
	}
	heaped := func(mib uint64) *Entry {
		return changed(paced("b", ms), func(e *Entry) { e.Runs[0].Result.BrokerPeakMemory.HeapBytes = mib << 20 })
	}
	steady := func() *Entry { return flatOut("b", 990, 1000, 1010) }
	for name, test := range map[string]struct {
		old, latest *Entry
		fails       bool
		says        string
	}{
		"the same":          {steady(), steady(), false, "+0.0%"},
		"within tolerance":  {steady(), flatOut("b", 960, 961, 962), false, "-3.9%"},
		"within noise":      {steady(), flatOut("b", 700, 800, 995), false, "-20.0%"},
		"slower":            {steady(), flatOut("b", 890, 900, 910), true, "-10.0%  REGRESSION"},
		"faster":            {steady(), flatOut("b", 2000, 2000, 2000), false, "better"},
		"a little later":    {paced("b", 10*ms), paced("b", 12*ms), false, "under three runs"},
		"much later":        {paced("b", 10*ms), paced("b", 13*ms), true, "+30.0%  REGRESSION"},
		"a small heap":      {heaped(8), heaped(20), false, "+150.0%"},
		"a large heap":      {heaped(100), heaped(130), true, "+30.0%  REGRESSION"},
		"a heap not read":   {heaped(100), heaped(0), true, "MISSING"},
		"vanished":          {steady(), flatOut("other", 1000), true, "MISSING"},
		"skipped":           {steady(), &Entry{Broker: "b", Skipped: "no"}, true, "MISSING"},
		"failed once":       {steady(), changed(steady(), func(e *Entry) { e.Runs[2] = Run{Error: "lost"} }), true, "FAILED: lost"},
		"another shape":     {steady(), changed(steady(), func(e *Entry) { e.Workload.Size = 1 << 20 }), true, "size was 16 and is 1048576"},
		"another length":    {steady(), changed(steady(), func(e *Entry) { e.Workload.Duration *= 2 }), false, "+0.0%"},
		"held up":           {steady(), changed(steady(), func(e *Entry) { e.Runs[1].Result.LoadgenLimit = "busy" }), false, "g/w on b was limited by loadgen"},
		"nothing in common": {&Entry{}, steady(), true, "Nothing could be compared"},
	} {
		t.Run(name, func(t *testing.T) {
			c := Compare(resultsOf(caseOf("w", test.old)), resultsOf(caseOf("w", test.latest)), nil, DefaultTolerance)
			text := written(t, c.Write)
			if wantIn(t, text, test.says); test.fails != (c.Failures > 0) {
				t.Errorf("%d failures:\n%s", c.Failures, text)
			}
		})
	}
}

func TestOnlyTheChosenBrokersAreJudged(t *testing.T) {
	old, latest := resultsOf(caseOf("w", flatOut("A", 10), flatOut("B", 10))), resultsOf(caseOf("w", flatOut("A", 5), flatOut("B", 10)))
	for broker, want := range map[string]bool{"a": true, "b": false, "c": true} {
		if got := Compare(old, latest, []string{broker}, DefaultTolerance).Failures > 0; got != want {
			t.Errorf("%s: failed is %t", broker, got)
		}
	}
}

func TestAMisspeltBrokerFailsAComparison(t *testing.T) {
	r := resultsOf(caseOf("w", flatOut("A", 10), flatOut("B", 10)))
	c := Compare(r, r, []string{"a", "bb"}, DefaultTolerance)
	if wantIn(t, written(t, c.Write), `Neither result has a broker "bb"`); c.Failures != 1 {
		t.Errorf("%d failures", c.Failures)
	}
}
