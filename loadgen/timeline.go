package loadgen

import "time"

// An Interval is one point of a run's timeline.
type Interval struct {
	// End counts from the first publish. An interval starts where the last one ended.
	End time.Duration `json:"end_ns"`
	// Phase is the one that it started in.
	Phase             Phase         `json:"phase"`
	MessagesPerSecond float64       `json:"messages_per_second"`
	P50               time.Duration `json:"p50_ns"`
	P99               time.Duration `json:"p99_ns"`
	// Backlog is the deliveries that were outstanding at its end.
	Backlog uint64 `json:"backlog"`
	// BrokerMemory is the highest in the interval. It needs [Options.BrokerPID].
	BrokerMemory Memory `json:"broker_memory,omitzero"`
}

// Memory is what a process has resident.
type Memory struct {
	// HeapBytes is RssAnon: the part that no file backs.
	HeapBytes uint64 `json:"heap_bytes"`
	// ResidentBytes is RSS, which also has the pages of mapped files.
	ResidentBytes uint64 `json:"resident_bytes"`
}
