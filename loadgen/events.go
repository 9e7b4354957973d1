package loadgen

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"
)

// Events counts what happened beside the load, over the whole run.
type Events struct {
	// Restarts is how often the run lost the broker and went on; see [Options.Restarted].
	Restarts uint64 `json:"restarts,omitempty"`
	// These are what BindingChurn, ConsumerChurn and ConnectionChurn came to.
	BindingChanges   uint64 `json:"binding_changes,omitempty"`
	ConsumerVisits   uint64 `json:"consumer_visits,omitempty"`
	ConnectionCycles uint64 `json:"connection_cycles,omitempty"`
}

// String lists the counts that are not zero.
func (e Events) String() string {
	var parts []string
	add := func(n uint64, what string) {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%s %s", what, humanize.Comma(int64(n))))
		}
	}
	add(e.Restarts, "restarts")
	add(e.BindingChanges, "binding changes")
	add(e.ConsumerVisits, "consumer visits")
	add(e.ConnectionCycles, "connection cycles")
	return strings.Join(parts, ", ")
}

// promise is what the run has checked of its deliveries.
func (r Result) promise() string {
	switch w := r.Workload; {
	case r.Events.Restarts > 0:
		return fmt.Sprintf("none that was confirmed lost, %s collected after a restart", humanize.Comma(int64(r.Recovered)))
	case w.Requeues > 0:
		return fmt.Sprintf("each after %d requeues, and first in order", w.Requeues)
	case w.ConsumerChurn > 0:
		return "each once"
	}
	return "each once and in order"
}
