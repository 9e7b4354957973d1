package loadgen

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latency sums up a histogram of times, to three significant digits.
type Latency struct {
	P50   time.Duration `json:"p50_ns"`
	P90   time.Duration `json:"p90_ns"`
	P99   time.Duration `json:"p99_ns"`
	P999  time.Duration `json:"p99.9_ns"`
	P9999 time.Duration `json:"p99.99_ns"`
	Max   time.Duration `json:"max_ns"`
	// Curve has the same percentiles in every run, from 0 to 99.999. They are
	// evenly spaced on an axis of log(1/(1-p)).
	Curve []Percentile `json:"curve,omitempty"`
}

// A Percentile says that Percent of all times were at most Value.
type Percentile struct {
	Percent float64       `json:"percent"`
	Value   time.Duration `json:"ns"`
}

// A curve goes to so many nines, with so many points for each.
const curveNines, curvePointsPerNine = 5, 6

// A latencyRecorder counts every delivery. Messages that share a write and a
// read share a latency, so at full speed hundreds go into the histogram as one.
type latencyRecorder struct {
	histogram *hdrhistogram.Histogram // in ticks
	recent    *hdrhistogram.Histogram // nil unless a timeline reads it
	latest    tick
	repeats   int64 // of latest, not yet in the histogram
}

func newLatencyRecorder() latencyRecorder {
	const significantDigits = 3
	return latencyRecorder{histogram: hdrhistogram.New(1, math.MaxUint32, significantDigits)}
}

// newTimelineRecorder also keeps the recent latencies, coarsely enough that
// reading them does not hold up the load.
func newTimelineRecorder() latencyRecorder {
	const significantDigits = 2
	r := newLatencyRecorder()
	r.recent = hdrhistogram.New(1, math.MaxUint32, significantDigits)
	return r
}

func (r *latencyRecorder) record(latency tick) {
	if latency != r.latest {
		r.flush()
		r.latest = latency
	}
	r.repeats++
}

func (r *latencyRecorder) recordMany(latency tick, n uint64) {
	r.flush()
	r.latest, r.repeats = latency, int64(n)
}

func (r *latencyRecorder) flush() {
	if r.repeats > 0 {
		_ = r.histogram.RecordValues(int64(r.latest), r.repeats) // Every tick is in range.
		if r.recent != nil {
			_ = r.recent.RecordValues(int64(r.latest), r.repeats)
		}
		r.repeats = 0
	}
}

func (r *latencyRecorder) reset() {
	r.flush()
	r.histogram.Reset()
}

// takeRecent covers the latencies since its last call.
func (r *latencyRecorder) takeRecent() (p50, p99 time.Duration) {
	r.flush()
	defer r.recent.Reset()
	return percentileOf(r.recent, 50), percentileOf(r.recent, 99)
}

func percentileOf(h *hdrhistogram.Histogram, percent float64) time.Duration {
	return time.Duration(h.ValueAtPercentile(percent)) * tickLength
}

func (r *latencyRecorder) summary() Latency {
	r.flush()
	if r.histogram.TotalCount() == 0 {
		return Latency{}
	}
	at := func(percent float64) time.Duration { return percentileOf(r.histogram, percent) }
	l := Latency{P50: at(50), P90: at(90), P99: at(99), P999: at(99.9), P9999: at(99.99), Max: at(100)}
	for i := range curveNines*curvePointsPerNine + 1 {
		percent := math.Round(1e6-1e6*math.Pow(10, -float64(i)/curvePointsPerNine)) / 1e4
		l.Curve = append(l.Curve, Percentile{percent, at(percent)})
	}
	return l
}
