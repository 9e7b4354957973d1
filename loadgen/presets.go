package loadgen

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

// Presets returns the ten standard workloads, in the order that reports list them.
func Presets() []Workload {
	presets := []Workload{
		{Name: "small", Size: 16, Publishers: 1, Queues: 1},
		{Name: "kib", Size: 1 << 10, Publishers: 1, Queues: 1},
		{Name: "large", Size: 256 << 10, Publishers: 1, Queues: 1},
		{Name: "acked", Size: 300, Publishers: 4, Queues: 4, Headers: 4, Ack: AckSingle},
		{Name: "topic", Size: 100, Publishers: 1, Queues: 100, Routing: Topic, Bindings: 10_000, Keys: 200_000},
		{Name: "fanout", Size: 1 << 10, Publishers: 1, Queues: 20, Routing: Fanout},
		{Name: "durable", Size: 1 << 10, Publishers: 4, Queues: 1, Persistent: true, Confirms: 500, Ack: AckSingle},
		{Name: "durable-rpc", Size: 1 << 10, Publishers: 64, Queues: 4, Persistent: true, Confirms: 1, Ack: AckSingle},
		{Name: "durable-500", Size: 1 << 10, Publishers: 4, Queues: 500, Persistent: true, Confirms: 500, Ack: AckSingle},
		{Name: "latency", Size: 256, Publishers: 1, Queues: 1, Rate: 10_000},
	}
	for i := range presets {
		w := &presets[i]
		w.Routing = cmp.Or(w.Routing, Direct)
		w.Ack = cmp.Or(w.Ack, AckAuto)
		w.Consumers, w.ConsumerConnections, w.Prefetch = 1, 4, 500
		w.Warmup, w.Duration = time.Second, 10*time.Second
	}
	return presets
}

// Preset returns the standard workload of that name.
func Preset(name string) (Workload, error) {
	var names []string
	for _, w := range Presets() {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("no workload %q: choose from %s", name, strings.Join(names, ", "))
}
