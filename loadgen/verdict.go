package loadgen

import (
	"fmt"
	"time"
)

// saturation is the share of its time above which loadgen's thread has none to spare.
const saturation = 0.95

// loadgenLimit says how the load generator set r's figures, if it did. It takes
// the share of the window in which the thread did not wait, and the part of the
// send lag in which nothing held a message back.
func loadgenLimit(r Result, busy float64, ownLag Latency) string {
	// A busy thread that keeps its rate is no limit: it only writes smaller batches.
	if rate := r.Workload.Rate; busy >= saturation && (rate == 0 || !r.KeptRate(rate)) {
		return fmt.Sprintf("its thread was busy %.0f%% of the time", 100*busy)
	}
	for _, at := range []struct {
		name         string
		lag, latency time.Duration
	}{{"p50", ownLag.P50, r.Latency.P50}, {"p99", ownLag.P99, r.Latency.P99}} {
		if at.lag > at.latency/2 {
			return fmt.Sprintf("it sent %v late at %s with nothing holding it back, of a latency of %v", rounded(at.lag), at.name, rounded(at.latency))
		}
	}
	return ""
}
