package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

const absent = "–"

// A metric picks one number from a run. It is zero if that was not measured.
type metric func(Run) float64

func rate(r Run) float64 {
	if r.Search.P99 > 0 {
		return float64(r.Search.Rate)
	}
	return r.Result.MessagesPerSecond
}

func p50(r Run) float64        { return micros(r.Result.Latency.P50) }
func p99(r Run) float64        { return micros(r.Result.Latency.P99) }
func p9999(r Run) float64      { return micros(r.Result.Latency.P9999) }
func confirmP99(r Run) float64 { return micros(r.Result.ConfirmLatency.P99) }
func brokerCost(r Run) float64 { return micros(r.Result.BrokerCPUPerMessage) }
func loadCost(r Run) float64   { return micros(r.Result.CPUPerMessage) }
func heap(r Run) float64       { return float64(r.Result.BrokerPeakMemory.HeapBytes) / (1 << 20) }

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (e *Entry) passed() []Run {
	return slices.DeleteFunc(slices.Clone(e.Runs), func(r Run) bool { return r.Error != "" })
}

// paced entries are judged by latency, since their rate is given.
func (e *Entry) paced() bool { return e.Workload.Rate > 0 && e.Restart == "" }

// headline is what the entry is judged by.
func (e *Entry) headline() []metric {
	if e.paced() {
		return []metric{p50, p99}
	}
	return []metric{rate}
}

// typical is the run in the middle, which charts show.
func (e *Entry) typical() Run {
	runs, by := e.passed(), e.headline()[0]
	if len(runs) == 0 {
		return Run{}
	}
	slices.SortFunc(runs, func(a, b Run) int { return cmp.Compare(by(a), by(b)) })
	return runs[len(runs)/2]
}

// A sample is a metric over an entry's runs.
type sample struct{ low, median, high float64 }

func (e *Entry) sample(m metric) sample {
	var values []float64
	for _, r := range e.passed() {
		values = append(values, m(r))
	}
	n := len(values)
	if n == 0 {
		return sample{}
	}
	slices.Sort(values)
	return sample{values[0], (values[(n-1)/2] + values[n/2]) / 2, values[n-1]}
}

func (e *Entry) median(m metric) float64 { return e.sample(m).median }

// ranged is the median with the lowest and the highest.
func (s sample) ranged() string {
	if s.low == s.high {
		return figure(s.median)
	}
	return fmt.Sprintf("%s (%s–%s)", figure(s.median), figure(s.low), figure(s.high))
}

// spread is how far the furthest run is from the median.
func (s sample) spread() string {
	if s.low == s.high || s.median == 0 {
		return ""
	}
	return fmt.Sprintf("±%.0f%%", 100*max(s.high-s.median, s.median-s.low)/s.median)
}

// figure keeps three significant digits, which is more than runs agree on.
func figure(x float64) string {
	if x <= 0 {
		return absent
	}
	exponent := int(math.Floor(math.Log10(x*1.0005))) - 2 // 99.99 is 100, not 100.0
	if exponent < 0 {
		return fmt.Sprintf("%.*f", -exponent, x)
	}
	unit := math.Pow10(exponent)
	return humanize.Commaf(math.Round(x/unit) * unit)
}
