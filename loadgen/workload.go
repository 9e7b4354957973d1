package loadgen

import (
	"fmt"
	"math"
	"time"
)

// Limits of a workload.
const (
	// MinSize is the smallest body, which is all stamp.
	MinSize = stampHeadBytes + stampTailBytes
	// MaxSize is the largest body.
	MaxSize = 512 << 20

	// Publishers are held to this far ahead of consumers, so that a broker earns
	// nothing by growing a backlog.
	maxAheadMessages = 20_000
	maxAheadBytes    = 16 << 20

	maxHeaders    = 1000
	maxTopicKeys  = 1_000_000
	maxStreams    = 1 << 22 // publishers times consumers, each of which has a counter
	maxRatePerSec = 1_000_000_000
	maxBodyMemory = 4 << 30 // publishers times size, since each keeps a message encoded
)

// Routing is how messages find their queues.
type Routing string

// The kinds of routing.
const (
	// Direct has each publisher address the queues in turn, by the default exchange.
	Direct Routing = "direct"
	// Topic has each publisher go through Keys routing keys, each of which matches
	// one of Bindings patterns.
	Topic Routing = "topic"
	// Fanout copies every message to every queue.
	Fanout Routing = "fanout"
)

// AckMode is how consumers acknowledge deliveries.
type AckMode string

// The ways to acknowledge.
const (
	// AckAuto consumes with no-ack set.
	AckAuto AckMode = "auto"
	// AckSingle sends a basic.ack for each delivery. Several may share a write.
	AckSingle AckMode = "single"
	// AckMultiple sends one basic.ack for all that a consumer got in one read.
	AckMultiple AckMode = "multiple"
)

// A Workload is the shape of a run. Start from a [Preset] and change its fields.
type Workload struct {
	Name string `json:"name"`

	// Size is the length of a body in bytes.
	Size int `json:"size"`
	// Headers is the number of entries in each message's header table.
	Headers    int  `json:"headers"`
	Persistent bool `json:"persistent"`

	// Publishers each have a connection of their own.
	Publishers int `json:"publishers"`
	// Confirms is how many unconfirmed messages a publisher may have. Zero turns
	// confirms off.
	Confirms int `json:"confirms"`
	// Rate is messages a second, over all publishers. Zero is full speed.
	Rate int `json:"rate"`

	Routing Routing `json:"routing"`
	// Bindings and Keys apply to Topic routing only.
	Bindings int `json:"bindings,omitempty"`
	Keys     int `json:"keys,omitempty"`
	// Queues are durable.
	Queues int `json:"queues"`
	// QueueType is the queues' x-queue-type. Empty leaves it to the broker.
	QueueType string `json:"queue_type,omitempty"`

	// Consumers is the number on each queue. Each has a channel of its own, and
	// they are spread over at most ConsumerConnections connections.
	Consumers           int     `json:"consumers"`
	ConsumerConnections int     `json:"consumer_connections"`
	Ack                 AckMode `json:"ack"`
	// Prefetch applies unless Ack is AckAuto. Zero is no limit.
	Prefetch int `json:"prefetch"`

	// The run is measured for Duration, after Warmup.
	Warmup   time.Duration `json:"warmup_ns"`
	Duration time.Duration `json:"duration_ns"`
	// Messages, unless zero, replaces both: the run publishes this many, and is
	// measured from the first publish to the last delivery or confirm.
	Messages int `json:"messages,omitempty"`
}

// Validate reports the first field that is out of range.
func (w Workload) Validate() error {
	type bounds struct {
		name             string
		value, low, high int
	}
	fields := []bounds{
		{"size", w.Size, MinSize, MaxSize},
		{"headers", w.Headers, 0, maxHeaders},
		{"publishers", w.Publishers, 1, math.MaxUint16},
		{"confirms", w.Confirms, 0, math.MaxInt32},
		{"rate", w.Rate, 0, maxRatePerSec},
		{"queues", w.Queues, 1, math.MaxUint16},
		{"consumers", w.Consumers, 1, math.MaxUint16},
		{"consumer connections", w.ConsumerConnections, 1, math.MaxUint16},
		{"prefetch", w.Prefetch, 0, math.MaxUint16},
	}
	if w.Routing == Topic {
		fields = append(fields, bounds{"bindings", w.Bindings, 1, maxTopicKeys}, bounds{"keys", w.Keys, 1, maxTopicKeys})
	}
	for _, f := range fields {
		if f.value < f.low || f.value > f.high {
			return fmt.Errorf("%s must be from %d to %d, not %d", f.name, f.low, f.high, f.value)
		}
	}
	switch {
	case w.Routing != Direct && w.Routing != Topic && w.Routing != Fanout:
		return fmt.Errorf("routing must be %s, %s or %s, not %q", Direct, Topic, Fanout, w.Routing)
	case w.Ack != AckAuto && w.Ack != AckSingle && w.Ack != AckMultiple:
		return fmt.Errorf("ack must be %s, %s or %s, not %q", AckAuto, AckSingle, AckMultiple, w.Ack)
	case int64(w.Publishers)*int64(w.Queues)*int64(w.Consumers) > maxStreams:
		return fmt.Errorf("publishers times queues times consumers must be at most %d", maxStreams)
	case int64(w.Publishers)*int64(w.Size) > maxBodyMemory:
		return fmt.Errorf("publishers times size must be at most %d GiB", maxBodyMemory>>30)
	case w.Messages < 0:
		return fmt.Errorf("messages must not be negative, but is %d", w.Messages)
	case w.Warmup < 0:
		return fmt.Errorf("warm-up must not be negative, but is %v", w.Warmup)
	case w.Messages == 0 && w.Duration <= 0:
		return fmt.Errorf("duration must be positive, not %v", w.Duration)
	}
	return nil
}

// copies is the number of deliveries that one publish leads to.
func (w Workload) copies() int {
	if w.Routing == Fanout {
		return w.Queues
	}
	return 1
}

// aheadLimit is how many deliveries may be outstanding. It always has room for
// one publish.
func (w Workload) aheadLimit() int {
	return max(min(maxAheadMessages, maxAheadBytes/w.Size), w.copies())
}
