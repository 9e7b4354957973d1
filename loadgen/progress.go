package loadgen

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
)

// A Phase is a part of a run.
type Phase string

// The phases, in order.
const (
	Declaring Phase = "declaring"
	WarmingUp Phase = "warming up"
	Measuring Phase = "measuring"
	Draining  Phase = "draining"
	Deleting  Phase = "deleting"
)

// Progress is the state of a run. While declaring and deleting, only Phase is set.
type Progress struct {
	Phase Phase
	// Elapsed is the time since the first publish.
	Elapsed time.Duration
	// Received counts deliveries so far, and Outstanding those still to come.
	Received, Outstanding uint64
	// MessagesPerSecond is the rate of deliveries since the last report.
	MessagesPerSecond float64
}

// String is one line, of less than 80 columns.
func (p Progress) String() string {
	if p.Phase == Declaring || p.Phase == Deleting {
		return string(p.Phase) + " queues"
	}
	return fmt.Sprintf("%-10s %4.0fs %10s msg/s %13s received %6s ahead", p.Phase, p.Elapsed.Seconds(),
		humanize.Comma(int64(p.MessagesPerSecond)), humanize.Comma(int64(p.Received)), humanize.Comma(int64(p.Outstanding)))
}
