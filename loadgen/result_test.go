package loadgen

import (
	"math"
	"testing"
	"time"
)

func TestPercentilesCountEveryMessageOfABatch(t *testing.T) {
	r := newLatencyRecorder()
	r.record(tickAt(time.Minute))
	r.reset()
	for range 98 {
		r.record(tickAt(50 * time.Microsecond))
	}
	r.record(tickAt(70 * time.Microsecond))
	r.record(tickAt(90 * time.Microsecond))
	const us = time.Microsecond
	l := r.summary()
	got := [...]time.Duration{l.P50, l.P90, l.P99, l.P999, l.P9999, l.Max}
	if want := [...]time.Duration{50 * us, 50 * us, 70 * us, 90 * us, 90 * us, 90 * us}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestReport(t *testing.T) {
	r := Result{
		Workload: Workload{Name: "kib", Rate: 1_000_000}, Broker: "Leveret 1.0", Published: 5_000_000, Verified: 5_000_000,
		Elapsed: 4 * time.Second, MessagesPerSecond: 1_000_000.4, MegabytesPerSecond: 1024,
		Latency:       Latency{P50: 46_100, P90: 123_456, P99: 1_234_567, P999: 999_999_999, P9999: 1500 * time.Millisecond, Max: 2 * time.Second},
		CPUPerMessage: 512, BrokerCPUPerMessage: 1_001, CPUShare: 0.512, BrokerCPUShare: 1.001,
		ConfirmLatency: Latency{P50: 1, P90: 2, P99: 3, P999: 4, P9999: 5, Max: 6}, SendLag: Latency{Max: 7}, Unsent: 1200,
		BrokerPeakMemory: Memory{20 << 20, 30 << 20}, LoadgenLimit: "it was busy",
	}
	want := `workload    kib, against Leveret 1.0
throughput  1,000,000 msg/s, 1024.0 MB/s, over 4.0 s
latency     p50 46.1µs, p90 123µs, p99 1.23ms, p99.9 1s, p99.99 1.5s, max 2s
confirms    p50 1ns, p90 2ns, p99 3ns, p99.9 4ns, p99.99 5ns, max 6ns
send lag    p50 0s, p90 0s, p99 0s, p99.9 0s, p99.99 0s, max 7ns
unsent      1,200 messages were due and still held back at the end
CPU/message loadgen 512ns (51% of a core), broker 1µs (100%)
peak memory broker 20 MiB of heap, 30 MiB resident
limit       loadgen, not the broker: it was busy
verified    5,000,000 deliveries of 5,000,000 messages, each once and in order
`
	if got := r.String(); got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTheCurveRisesToFiveNines(t *testing.T) {
	r := newLatencyRecorder()
	for nines, n := range []uint64{900_000, 90_000, 9000, 900, 90, 10} {
		r.recordMany(tick(nines+1), n)
	}
	curve := r.summary().Curve
	for nines, percent := range []float64{0, 90, 99, 99.9, 99.99, 99.999} {
		if got, want := curve[nines*curvePointsPerNine], (Percentile{percent, tick(max(1, nines)).duration()}); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestALongTimelineKeepsItsTotalsAndPeaksInFewPoints(t *testing.T) {
	line := newTimeline(Workload{Messages: 1})
	const checks, spike = 36_000, 12_345
	for i := 1; i <= checks; i++ {
		now := time.Duration(i) * checkInterval
		if i == spike {
			line.memory.HeapBytes = 7
		}
		if line.due(now) || i == checks {
			line.add(Interval{End: now, P99: time.Duration(line.memory.HeapBytes)}, uint64(i*i), Measuring)
		}
	}
	var start time.Duration
	var received float64
	for _, i := range line.intervals {
		spiked := start < spike*checkInterval && spike*checkInterval <= i.End
		if (i.BrokerMemory.HeapBytes == 7) != spiked || (i.P99 == 7) != spiked {
			t.Errorf("from %v: %+v", start, i)
		}
		received += i.MessagesPerSecond * (i.End - start).Seconds()
		start = i.End
	}
	if n := len(line.intervals); n < maxIntervals/2 || n > maxIntervals || start != time.Hour || math.Round(received) != checks*checks {
		t.Errorf("%d intervals have %f deliveries in %v", n, received, start)
	}
}
