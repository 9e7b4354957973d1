package loadgen

import (
	"errors"
	"testing"
	"time"
)

func TestALatencyThatWouldWrapIsNotReported(t *testing.T) {
	for wait, want := range map[time.Duration]string{
		0:               "latency +p50 100ns",
		6 * time.Minute: "latency +p50 100ns",
		8 * time.Minute: "latency +not measured: a message waited for over 7m0s",
	} {
		e := pacedEngine(t)
		e.workload.Rate = 0
		e.begin()
		e.latency.record(1)
		for now := time.Duration(0); now < time.Hour; now += time.Second {
			e.ledger.expected, e.ledger.settled = uint64(now), uint64(max(0, now-wait))
			e.watchOverflow(now)
		}
		e.sumUp()
		wantMatch(t, errors.New(e.result.String()), want)
		if r := e.result; r.LatencyOverflow != (r.Latency.Max == 0) {
			t.Errorf("after a wait of %v the latency is %v", wait, r.Latency)
		}
	}
}
