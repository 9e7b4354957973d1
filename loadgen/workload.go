package loadgen

import (
	"cmp"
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
	defaultAhead  = 20_000
	maxAhead      = 1_000_000
	maxAheadBytes = 16 << 20

	maxBatch           = 20_000
	maxHeaders         = 1000
	maxTopicKeys       = 1_000_000
	maxStreams         = 1 << 22 // publishers times consumers, each of which has a counter
	maxLanes           = 1 << 16 // as a stamp has 16 bits for one
	maxHeadersBindings = 100_000
	maxDeliveryLimit   = 100
	maxRequeues        = 16 // below the 20 deliveries that RabbitMQ's quorum queues allow
	maxChurnPerSec     = 1000
	maxConsumeTime     = time.Second
	maxDelay           = time.Minute
	maxRatePerSec      = 1_000_000_000
	maxBodyMemory      = 4 << 30 // publishers times size, since each keeps a message encoded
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
	// ByHeaders has each publisher go through sets of headers, each of which
	// matches one of Bindings bindings to a headers exchange.
	ByHeaders Routing = "headers"
	// Chain addresses the queues in turn through three exchanges, each bound to the next.
	Chain Routing = "exchange-to-exchange"
	// Alternate addresses the queues in turn through an exchange where nothing
	// matches, and then its alternate exchange.
	Alternate Routing = "alternate"
	// CC sends each message to three queues: by its key, its CC and its BCC.
	CC Routing = "cc"
	// ConsistentHash has each publisher go through Keys routing keys, which an
	// x-consistent-hash exchange spreads over the queues.
	ConsistentHash Routing = "consistent-hash"
)

// DelayMethod is how messages are held back.
type DelayMethod string

// The ways to delay.
const (
	// DelayByExchange publishes with x-delay to an x-delayed-message exchange.
	DelayByExchange DelayMethod = "exchange"
	// DelayByExpiration has messages expire in a front queue, by their own property.
	DelayByExpiration DelayMethod = "expiration"
	// DelayByTTL has messages expire in a front queue, by its x-message-ttl.
	DelayByTTL DelayMethod = "ttl"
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
	// AckShuffled holds half of the prefetch back, and answers each further
	// delivery with a basic.ack for a random one of those.
	AckShuffled AckMode = "shuffled"
)

// A Cycle is what a client does over and over, in a workload that counts those
// rather than deliveries.
type Cycle string

// The kinds of cycle.
const (
	// ConnectionCycle connects, opens a channel, publishes a message, gets it and closes.
	ConnectionCycle Cycle = "connection"
	// QueueCycle declares a queue, binds it, publishes a message, gets it and deletes the queue.
	QueueCycle Cycle = "queue"
)

// A Workload is the shape of a run. Start from a [Preset] and change its fields.
type Workload struct {
	Name string `json:"name"`

	// Size is the length of a body in bytes.
	Size int `json:"size"`
	// Headers is the number of entries in each message's header table.
	Headers    int  `json:"headers"`
	Persistent bool `json:"persistent"`
	// Priorities is the queues' x-max-priority. Messages go through 1 to that.
	Priorities int `json:"priorities,omitempty"`
	// UserID has each message carry the user's name, for the broker to check.
	UserID bool `json:"user_id,omitempty"`
	// TLS insists on an amqps:// or leverets:// URL, which any workload can use.
	TLS bool `json:"tls,omitempty"`

	// Publishers each have a connection of their own.
	Publishers int `json:"publishers"`
	// Confirms is how many unconfirmed messages a publisher may have. Zero turns
	// confirms off.
	Confirms int `json:"confirms"`
	// Tx is how many messages a publisher commits together, before it waits for
	// the commit. Zero turns transactions off.
	Tx int `json:"tx,omitempty"`
	// ReplyTo is how many unanswered requests a publisher may have. Consumers
	// answer by direct reply-to, and the replies are what is measured.
	ReplyTo int `json:"reply_to,omitempty"`
	// Rate is messages a second, over all publishers. Zero is full speed.
	Rate int `json:"rate"`
	// Batch is the most messages in one write. Zero is as many as are due.
	Batch int `json:"batch,omitempty"`
	// Ahead is how many deliveries publishers may be ahead of consumers, within
	// 16 MiB of bodies. Zero is 20,000.
	Ahead int `json:"ahead,omitempty"`
	// Cycle, unless empty, is what each publisher repeats. There are no consumers then.
	Cycle Cycle `json:"cycle,omitempty"`

	Routing Routing `json:"routing"`
	// Bindings applies to Topic and ByHeaders, and Keys to Topic and ConsistentHash.
	Bindings int `json:"bindings,omitempty"`
	Keys     int `json:"keys,omitempty"`
	// Queues are durable.
	Queues int `json:"queues"`
	// QueueType is the queues' x-queue-type. Empty leaves it to the broker.
	QueueType string `json:"queue_type,omitempty"`

	// Delay holds each message back, as DelayBy says.
	Delay   time.Duration `json:"delay_ns,omitempty"`
	DelayBy DelayMethod   `json:"delay_by,omitempty"`
	// MaxLength sends messages through a front queue with that limit and no
	// consumer, so that each one pushes the oldest out as a dead letter.
	MaxLength int `json:"max_length,omitempty"`
	// Reject sends messages through a front queue whose consumer rejects them all.
	// With a DeliveryLimit it requeues them until the queue gives up.
	Reject        bool `json:"reject,omitempty"`
	DeliveryLimit int  `json:"delivery_limit,omitempty"`

	// Consumers is the number on each queue. Each has a channel of its own, and
	// they are spread over at most ConsumerConnections connections.
	Consumers           int     `json:"consumers"`
	ConsumerConnections int     `json:"consumer_connections"`
	Ack                 AckMode `json:"ack"`
	// Prefetch applies unless Ack is AckAuto. Zero is no limit.
	Prefetch int `json:"prefetch"`
	// GlobalPrefetch puts a connection's consumers on one channel, to share Prefetch.
	GlobalPrefetch bool `json:"global_prefetch,omitempty"`
	// SingleActive declares the queues with x-single-active-consumer.
	SingleActive bool `json:"single_active,omitempty"`
	// ConsumerPriority gives each of a queue's consumers another x-priority.
	ConsumerPriority bool `json:"consumer_priority,omitempty"`
	// Get has consumers poll with basic.get, one request at a time.
	Get bool `json:"get,omitempty"`
	// Requeues is how often each message is nacked and requeued before its ack.
	Requeues int `json:"requeues,omitempty"`
	// ConsumeTime is how long a consumer works on each message before its ack.
	ConsumeTime time.Duration `json:"consume_time_ns,omitempty"`
	// Backlog is how many messages are confirmed before consumers start. It
	// raises Messages to at least as many.
	Backlog int `json:"backlog,omitempty"`

	// These happen beside the load, at most so many times a second: a topic binding
	// is added or removed; a consumer comes, takes messages and goes without an
	// ack; and a client goes through a ConnectionCycle.
	BindingChurn    int `json:"binding_churn,omitempty"`
	ConsumerChurn   int `json:"consumer_churn,omitempty"`
	ConnectionChurn int `json:"connection_churn,omitempty"`

	// The run is measured for Duration, after Warmup.
	Warmup   time.Duration `json:"warmup_ns"`
	Duration time.Duration `json:"duration_ns"`
	// Messages, unless zero, replaces both: the run publishes this many, and is
	// measured from the first publish to the last delivery or confirm.
	Messages int `json:"messages,omitempty"`
}

// copies is the number of deliveries that one publish leads to.
func (w Workload) copies() int {
	switch w.Routing {
	case Fanout:
		return w.Queues
	case CC:
		return ccCopies
	default:
		return 1
	}
}

func (w Workload) delaysBy(method DelayMethod) bool { return w.Delay > 0 && w.DelayBy == method }

// deadLetters reports whether messages go through front queues.
func (w Workload) deadLetters() bool {
	return w.MaxLength > 0 || w.Reject || w.delaysBy(DelayByExpiration) || w.delaysBy(DelayByTTL)
}

// relayPasses is how often each message is delivered to a relay, which is a
// consumer that rejects or answers it, before the delivery that counts.
func (w Workload) relayPasses() int {
	if w.Reject || w.ReplyTo > 0 {
		return 1 + w.DeliveryLimit
	}
	return 0
}

// step is the longest batch that Batch and the ahead window allow.
func (w Workload) step() int {
	return min(max(1, w.aheadLimit()/w.copies()/refillSteps), cmp.Or(w.Batch, maxBatch))
}

// aheadLimit is how many deliveries may be outstanding. It always has room for
// one publish.
func (w Workload) aheadLimit() int {
	return max(min(cmp.Or(w.Ahead, defaultAhead), maxAheadBytes/w.Size), w.copies())
}
