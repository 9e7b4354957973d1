package loadgen

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Presets returns the core, feature, wide and stress workloads, in that order.
func Presets() []Workload {
	return slices.Concat(CorePresets(), FeaturePresets(), WidePresets(), StressPresets())
}

// CorePresets returns the ten standard workloads, in the order that reports list them.
func CorePresets() []Workload {
	return withDefaults([]Workload{
		{Name: "small", Size: 16},
		{Name: "kib", Size: 1 << 10},
		{Name: "large", Size: 256 << 10},
		{Name: "acked", Size: 300, Publishers: 4, Queues: 4, Headers: 4, Ack: AckSingle},
		{Name: "topic", Size: 100, Queues: 100, Routing: Topic, Bindings: 10_000, Keys: 200_000},
		{Name: "fanout", Size: 1 << 10, Queues: 20, Routing: Fanout},
		{Name: "durable", Size: 1 << 10, Publishers: 4, Persistent: true, Confirms: 500, Ack: AckSingle},
		{Name: "durable-rpc", Size: 1 << 10, Publishers: 64, Queues: 4, Persistent: true, Confirms: 1, Ack: AckSingle},
		{Name: "durable-500", Size: 1 << 10, Publishers: 4, Queues: 500, Persistent: true, Confirms: 500, Ack: AckSingle},
		{Name: "latency", Size: 256, Rate: 10_000},
	})
}

// FeaturePresets returns a workload for each feature, in the order that reports list them.
func FeaturePresets() []Workload {
	// The ahead window turns over at most once in a delay, so a long one would
	// set the rate by itself.
	const delay = 5 * time.Millisecond
	return withDefaults([]Workload{
		{Name: "headers", Queues: 10, Routing: ByHeaders, Bindings: 100},
		{Name: "exchange-to-exchange", Queues: 10, Routing: Chain},
		{Name: "alternate", Queues: 10, Routing: Alternate},
		{Name: "cc", Queues: 12, Routing: CC},
		{Name: "consistent-hash", Queues: 10, Routing: ConsistentHash, Keys: 1000},
		{Name: "delayed", Delay: delay, DelayBy: DelayByExchange},
		{Name: "ttl", Delay: delay, DelayBy: DelayByTTL},
		{Name: "max-length", MaxLength: 1000},
		{Name: "dead-letter", Reject: true, Ack: AckSingle},
		{Name: "priority", Priorities: 5, Ack: AckSingle},
		{Name: "single-active", Consumers: 3, SingleActive: true, Ack: AckSingle},
		{Name: "consumer-priority", Consumers: 3, ConsumerPriority: true, Ack: AckSingle},
		{Name: "global-prefetch", Queues: 4, ConsumerConnections: 1, GlobalPrefetch: true, Ack: AckSingle},
		{Name: "quorum", Publishers: 4, QueueType: "quorum", Persistent: true, Confirms: 500, Ack: AckSingle},
		{
			Name: "delivery-limit", Publishers: 4, QueueType: "quorum", Persistent: true, Confirms: 500,
			Reject: true, DeliveryLimit: 1, Ack: AckSingle,
		},
		{Name: "tx", Publishers: 16, Persistent: true, Tx: 10, Ack: AckSingle},
		{Name: "reply-to", Publishers: 16, ReplyTo: 1},
		{Name: "user-id", UserID: true},
		{Name: "tls", Size: 1 << 10, TLS: true},
	})
}

// WidePresets returns workloads of unusual sizes, counts and habits.
func WidePresets() []Workload {
	// A broker that is slow at a workload would spend much of a short run on
	// taking in the usual lead, and read too low.
	const shortLead = 1000
	return withDefaults([]Workload{
		{Name: "4kib", Size: 4 << 10},
		{Name: "8mib", Size: 8 << 20},
		{Name: "headers-40", Headers: 40},
		{Name: "connections-1000", Publishers: 1000, Queues: 4, Rate: 5000, Batch: 1},
		{Name: "prefetch-1", Consumers: 100, Prefetch: 1, Ack: AckSingle, Ahead: shortLead},
		{Name: "get", Consumers: 8, ConsumerConnections: 8, Get: true, Ack: AckSingle, Ahead: shortLead},
		{Name: "ack-shuffled", Ack: AckShuffled},
		{Name: "requeue", Consumers: 4, Requeues: 3, Ack: AckSingle, Ahead: shortLead},
		{Name: "fanout-1mib", Size: 1 << 20, Queues: 200, Routing: Fanout},
		{Name: "headers-1000", Queues: 10, Routing: ByHeaders, Bindings: 1000, Ahead: shortLead},
		{Name: "topic-100k", Queues: 100, Routing: Topic, Bindings: 100_000, Keys: 200_000, BindingChurn: 100},
		{Name: "connection-churn", Publishers: 8, Cycle: ConnectionCycle},
		{Name: "queue-churn", Publishers: 8, Cycle: QueueCycle},
		{Name: "confirm-each", Size: 1 << 10, Persistent: true, Confirms: 1, Ack: AckSingle},
		{Name: "tls-large", Size: 100 << 10, TLS: true},
	})
}

// StressPresets returns workloads that try a broker's bookkeeping more than its
// speed. All can outlast restarts; see [Options.Restarted].
func StressPresets() []Workload {
	presets := []Workload{
		{Name: "churn", Queues: 4, ConsumerChurn: 50, ConnectionChurn: 100},
		{Name: "slow-consumers", Consumers: 20, Prefetch: 50, ConsumeTime: 2 * time.Millisecond},
		{Name: "backlog", Queues: 4, Backlog: 500_000},
		{Name: "restarts", Queues: 4, Consumers: 2},
	}
	for i := range presets {
		w := &presets[i]
		w.Size, w.Publishers, w.Persistent, w.Confirms, w.Ack = 1<<10, 4, true, 500, AckSingle
	}
	return withDefaults(presets)
}

func withDefaults(presets []Workload) []Workload {
	for i := range presets {
		w := &presets[i]
		w.Size, w.Publishers, w.Queues = cmp.Or(w.Size, 100), cmp.Or(w.Publishers, 1), cmp.Or(w.Queues, 1)
		w.Routing, w.Ack = cmp.Or(w.Routing, Direct), cmp.Or(w.Ack, AckAuto)
		w.Consumers, w.ConsumerConnections, w.Prefetch = cmp.Or(w.Consumers, 1), cmp.Or(w.ConsumerConnections, 4), cmp.Or(w.Prefetch, 500)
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
