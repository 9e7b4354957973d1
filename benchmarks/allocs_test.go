//go:build !race

// The race detector makes sync.Pool drop what it is given.

package benchmarks

import (
	"runtime"
	"runtime/debug"
	"testing"
)

// A run allocates to connect and declare, however many messages it sends. So the
// cost of a message is what a long run allocates beyond a short one.
func TestPublishRouteDeliverAndAckAllocateNothingPerMessage(t *testing.T) {
	const short, extra, tries, limit = 50_000, 400_000, 5, 0.003
	for _, preset := range pathPresets {
		t.Run(preset, func(t *testing.T) {
			workload := workloadOf(t, preset)
			// Declaring all of them would allocate enough to drown what is measured.
			workload.Bindings, workload.Keys = min(workload.Bindings, 400), min(workload.Keys, 4000)
			run := embeddedLoad(t, workload)
			mallocs := func(messages int) float64 {
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				run(messages)
				runtime.ReadMemStats(&after)
				return float64(after.Mallocs - before.Mallocs)
			}
			// The garbage from declaring would start collections, which empty the pools.
			defer debug.SetGCPercent(debug.SetGCPercent(-1))
			run(short + extra)
			// Pools still grow with a deeper backlog. That passes, whereas a cost for
			// each message shows in every try.
			for range tries {
				fixed := mallocs(short)
				each := (mallocs(short+extra) - fixed) / extra
				t.Logf("%.0f allocations for a short run, and %.5f for each further message", fixed, each)
				if each <= limit {
					return
				}
			}
			t.Errorf("want at most %v for each message", limit)
		})
	}
}
