package main

import (
	"slices"
	"time"

	"github.com/leveretmq/leveret/loadgen"
)

// A suite is the workloads of one table.
type suite struct {
	name, heading string
	duration      time.Duration // of a run, by default
	workloads     []loadgen.Workload
}

// chooseSuites keeps the workloads that are named, or whose suite is.
func chooseSuites(names []string) ([]suite, error) {
	suites := []suite{
		{"core", "Workload", 4 * time.Second, loadgen.CorePresets()},
		{"features", "Feature", 2 * time.Second, loadgen.FeaturePresets()},
	}
	for _, name := range names {
		if !slices.ContainsFunc(suites, func(s suite) bool { return s.name == name }) {
			if _, err := loadgen.Preset(name); err != nil {
				return nil, err
			}
		}
	}
	for i, s := range suites {
		suites[i].workloads = slices.DeleteFunc(s.workloads, func(w loadgen.Workload) bool {
			return !slices.Contains(names, s.name) && !slices.Contains(names, w.Name)
		})
	}
	return suites, nil
}

var coreTargets = map[string]string{
	"small":       "40x",
	"kib":         "25x",
	"large":       "1.4x",
	"acked":       "40x",
	"topic":       "50x",
	"fanout":      "30x",
	"durable":     "12x",
	"durable-rpc": "7x",
	"durable-500": "20x",
	"latency":     "1/3 and 1/4",
}

// target is the ratio to RabbitMQ that Leveret aims for.
func target(w loadgen.Workload) string {
	switch {
	case coreTargets[w.Name] != "":
		return coreTargets[w.Name]
	case waits(w):
		return "1/2 of the CPU"
	case w.TLS:
		return "5x"
	}
	return "10x"
}

// waits reports whether w is a feature in which each message waits for a round
// trip or a sync. Those are compared by CPU time, since waiting sets their rate.
func waits(w loadgen.Workload) bool { return w.Tx > 0 || w.ReplyTo > 0 }
