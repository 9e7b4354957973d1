package loadgen

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A Result is the outcome of a run in which every message was accounted for.
// A message, in its rates and costs, is one delivery.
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
	// still owed, and made. Such a run measures nothing; see [Options.Restarted].
	Recovered uint64 `json:"recovered,omitempty"`

	// The rest describes the measured window, which lasted Elapsed.
	Elapsed           time.Duration `json:"elapsed_ns"`
	Received          uint64        `json:"received"`
	MessagesPerSecond float64       `json:"messages_per_second"`
	// MegabytesPerSecond counts bodies only, in millions of bytes.
	MegabytesPerSecond float64 `json:"megabytes_per_second"`
	Latency            Latency `json:"latency"`
	// CPUPerMessage is the user and system time of the whole calling process.
	CPUPerMessage time.Duration `json:"cpu_per_message_ns"`
	// BrokerCPUPerMessage is zero without [Options.BrokerPID].
	BrokerCPUPerMessage time.Duration `json:"broker_cpu_per_message_ns,omitempty"`
}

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
	l := r.Latency
	line("latency", "p50 %v, p90 %v, p99 %v, p99.9 %v, max %v",
		rounded(l.P50), rounded(l.P90), rounded(l.P99), rounded(l.P999), rounded(l.Max))
	cost := fmt.Sprintf("loadgen %v", rounded(r.CPUPerMessage))
	if r.BrokerCPUPerMessage > 0 {
		cost += fmt.Sprintf(", broker %v", rounded(r.BrokerCPUPerMessage))
	}
	line("CPU/message", "%s", cost)
	line("verified", "%s deliveries of %s messages, each once and in order",
		humanize.Comma(int64(r.Verified)), humanize.Comma(int64(r.Published)))
	return b.String()
}

// rounded keeps three significant digits.
func rounded(d time.Duration) time.Duration {
	unit := time.Nanosecond
	for d >= 1000*unit {
		unit *= 10
	}
	return d.Round(unit)
}
