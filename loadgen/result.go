package loadgen

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Result is the outcome of a run in which every message was accounted for.
// A message, in its rates and costs, is one delivery, or one whole [Cycle].
type Result struct {
	Workload Workload `json:"workload"`
	// Broker is the product and version that the broker announced.
	Broker string `json:"broker"`
	// Native says that the messages went by the native protocol.
	Native bool `json:"native,omitempty"`

	// Published and Verified count publishes and deliveries over the whole run.
	Published uint64 `json:"published"`
	Verified  uint64 `json:"verified"`
	// Recovered counts the deliveries of confirmed messages that a restarted broker
	// still owed, and made; see [Options.Restarted].
	Recovered uint64  `json:"recovered,omitempty"`
	Events    Events  `json:"events,omitzero"`
	Backlog   Backlog `json:"backlog,omitzero"`

	// The rest describes the measured window, which lasted Elapsed.
	Elapsed           time.Duration `json:"elapsed_ns"`
	Received          uint64        `json:"received"`
	MessagesPerSecond float64       `json:"messages_per_second"`
	// MegabytesPerSecond counts bodies only, in millions of bytes.
	MegabytesPerSecond float64 `json:"megabytes_per_second"`
	// Latency ends just after the read that completes a delivery. It starts when
	// the message was due, or at full speed just before its write.
	Latency Latency `json:"latency"`
	// LatencyOverflow says that Latency is left out, as a message waited for over 7 minutes.
	LatencyOverflow bool `json:"latency_overflow,omitempty"`
	// ConfirmLatency has the same start, and ends with the confirm or the commit.
	ConfirmLatency Latency `json:"confirm_latency,omitzero"`
	// SendLag is the part of both from when a message was due to its write.
	SendLag Latency `json:"send_lag,omitzero"`
	// Unsent counts the messages that were due and still held back when the window
	// ended. They are in the latencies with the time that they had waited by then.
	Unsent uint64 `json:"unsent,omitempty"`
	// CPUPerMessage is the user and system time of the whole calling process,
	// less what it spent spinning to be punctual.
	CPUPerMessage time.Duration `json:"cpu_per_message_ns"`
	// BrokerCPUPerMessage is zero without [Options.BrokerPID].
	BrokerCPUPerMessage time.Duration `json:"broker_cpu_per_message_ns,omitempty"`
	// CPUShare and BrokerCPUShare are the same times, in cores.
	CPUShare       float64 `json:"cpu_share"`
	BrokerCPUShare float64 `json:"broker_cpu_share,omitempty"`
	// LoadgenLimit is empty unless the load generator, and not the broker, set
	// the figures. It then says how.
	LoadgenLimit string `json:"loadgen_limit,omitempty"`

	// BrokerPeakMemory is the highest of ten readings a second, over the whole
	// run. It needs [Options.BrokerPID].
	BrokerPeakMemory Memory `json:"broker_peak_memory,omitzero"`
	// Timeline also covers the whole run, in at most 240 intervals.
	Timeline []Interval `json:"timeline,omitempty"`
}

// publishRate is the publishes a second whose deliveries were received.
func (r Result) publishRate() float64 { return r.MessagesPerSecond / float64(r.Workload.copies()) }

// KeptRate reports whether the deliveries kept up with so many publishes a second.
// It allows for the messages that are under way at the window's two ends.
func (r Result) KeptRate(offered int) bool { return r.publishRate() >= 0.97*float64(offered) }

// String is a report of a few lines, for people.
func (r Result) String() string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-11s %s\n", label, fmt.Sprintf(format, args...))
	}
	broker := r.Broker
	if r.Native {
		broker += ", by its native protocol"
	}
	line("workload", "%s, against %s", r.Workload.Name, broker)
	line("throughput", "%s msg/s, %.1f MB/s, over %.1f s",
		humanize.Comma(int64(r.MessagesPerSecond+0.5)), r.MegabytesPerSecond, r.Elapsed.Seconds())
	if r.LatencyOverflow {
		line("latency", "not measured: a message waited for over %v", maxLatency)
	} else {
		line("latency", "%v", r.Latency)
	}
	if r.ConfirmLatency.Max > 0 {
		line("confirms", "%v", r.ConfirmLatency)
	}
	if r.Workload.Rate > 0 {
		line("send lag", "%v", r.SendLag)
	}
	if r.Unsent > 0 {
		line("unsent", "%s messages were due and still held back at the end", humanize.Comma(int64(r.Unsent)))
	}
	cost := fmt.Sprintf("loadgen %v (%.0f%% of a core)", rounded(r.CPUPerMessage), 100*r.CPUShare)
	if r.BrokerCPUPerMessage > 0 {
		cost += fmt.Sprintf(", broker %v (%.0f%%)", rounded(r.BrokerCPUPerMessage), 100*r.BrokerCPUShare)
	}
	line("CPU/message", "%s", cost)
	if peak := r.BrokerPeakMemory; peak.ResidentBytes > 0 {
		line("peak memory", "broker %s of heap, %s resident", humanize.IBytes(peak.HeapBytes), humanize.IBytes(peak.ResidentBytes))
	}
	if r.LoadgenLimit != "" {
		line("limit", "loadgen, not the broker: %s", r.LoadgenLimit)
	}
	if r.Backlog.Drain > 0 {
		line("backlog", "%v", r.Backlog)
	}
	if r.Events != (Events{}) {
		line("meanwhile", "%v", r.Events)
	}
	line("verified", "%s deliveries of %s messages, %s", humanize.Comma(int64(r.Verified)), humanize.Comma(int64(r.Published)), r.promise())
	return b.String()
}

// String leaves out the curve.
func (l Latency) String() string {
	return fmt.Sprintf("p50 %v, p90 %v, p99 %v, p99.9 %v, p99.99 %v, max %v",
		rounded(l.P50), rounded(l.P90), rounded(l.P99), rounded(l.P999), rounded(l.P9999), rounded(l.Max))
}

// rounded keeps three significant digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
