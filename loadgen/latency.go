package loadgen

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latency is the time from just before a message's write to just after the read
// that completes its delivery.
type Latency struct {
	P50  time.Duration `json:"p50_ns"`
	P90  time.Duration `json:"p90_ns"`
	P99  time.Duration `json:"p99_ns"`
	P999 time.Duration `json:"p99.9_ns"`
	Max  time.Duration `json:"max_ns"`
}

// A latencyRecorder counts every delivery. Messages that share a write and a
// read share a latency, so at full speed hundreds go into the histogram as one.
type latencyRecorder struct {
	histogram *hdrhistogram.Histogram // in ticks
	latest    tick
	repeats   int64 // of latest, not yet in the histogram
}

func newLatencyRecorder() latencyRecorder {
	const significantDigits = 3
	return latencyRecorder{histogram: hdrhistogram.New(1, math.MaxUint32, significantDigits)}
}

func (r *latencyRecorder) record(latency tick) {
	if latency != r.latest {
		r.flush()
		r.latest = latency
	}
	r.repeats++
}

func (r *latencyRecorder) flush() {
	if r.repeats > 0 {
		_ = r.histogram.RecordValues(int64(r.latest), r.repeats) // Every tick is in range.
		r.repeats = 0
	}
}

func (r *latencyRecorder) reset() {
	r.histogram.Reset()
	r.repeats = 0
}

func (r *latencyRecorder) summary() Latency {
	r.flush()
	at := func(percentile float64) time.Duration {
		return time.Duration(r.histogram.ValueAtPercentile(percentile)) * tickLength
	}
	return Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), Max: at(100)}
}
