package main

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/loadgen"
)

// flags shape a workload, on the command line and in a campaign's file. A nil
// field leaves the preset's value alone.
type flags struct {
	Workload string `arg:"" optional:"" default:"small" help:"The preset to start from: ${presets}."`

	Size       *byteSize `group:"Publishing" placeholder:"BYTES" help:"Body size, such as 300 or 4KiB."`
	Headers    *int      `group:"Publishing" placeholder:"N" help:"Headers on each message."`
	Persistent *bool     `group:"Publishing" negatable:"" help:"Publish persistent messages."`
	Publishers *int      `group:"Publishing" placeholder:"N" help:"Publishers, each on its own connection."`
	Confirms   *int      `group:"Publishing" placeholder:"N" help:"Unconfirmed messages per publisher; 0 turns confirms off."`
	Rate       *int      `group:"Publishing" placeholder:"N" help:"Messages a second over all publishers; 0 is full speed."`
	Batch      *int      `group:"Publishing" placeholder:"N" help:"Most messages in one write; 0 is as many as are due."`
	Ahead      *int      `group:"Publishing" placeholder:"N" help:"Most deliveries to be ahead of consumers, within 16 MiB; 0 is 20,000."`
	Priorities *int      `group:"Publishing" placeholder:"N" help:"Go through the priorities 1 to N, on priority queues."`
	Tx         *int      `group:"Publishing" placeholder:"N" help:"Messages in each transaction; 0 turns transactions off."`
	ReplyTo    *int      `group:"Publishing" placeholder:"N" help:"Unanswered direct reply-to requests per publisher; 0 turns replies off."`
	UserID     *bool     `group:"Publishing" name:"user-id" negatable:"" help:"Set user-id on each message."`

	Routing   *loadgen.Routing `group:"Routing" placeholder:"KIND" help:"direct, topic, fanout, headers, exchange-to-exchange, alternate, cc or consistent-hash."`
	Queues    *int             `group:"Routing" placeholder:"N" help:"Queues."`
	QueueType *string          `group:"Routing" placeholder:"TYPE" help:"The queues' x-queue-type, such as quorum."`
	Bindings  *int             `group:"Routing" placeholder:"N" help:"Bindings, with topic or headers routing."`
	Keys      *int             `group:"Routing" placeholder:"N" help:"Routing keys, with topic or consistent-hash routing."`

	Delay         *time.Duration       `group:"Delays and dead letters" placeholder:"5ms" help:"Hold each message back for this long."`
	DelayBy       *loadgen.DelayMethod `group:"Delays and dead letters" placeholder:"METHOD" help:"How: exchange, expiration or ttl."`
	MaxLength     *int                 `group:"Delays and dead letters" placeholder:"N" help:"Push each message out of a queue of this length."`
	Reject        *bool                `group:"Delays and dead letters" negatable:"" help:"Reject each message, and consume its dead letter."`
	DeliveryLimit *int                 `group:"Delays and dead letters" placeholder:"N" help:"Requeue rejected messages, on quorum queues with this limit."`

	Consumers           *int             `group:"Consuming" placeholder:"N" help:"Consumers on each queue."`
	ConsumerConnections *int             `group:"Consuming" placeholder:"N" help:"Most connections to spread the consumers over."`
	Ack                 *loadgen.AckMode `group:"Consuming" placeholder:"MODE" help:"How to acknowledge: auto, single, multiple or shuffled."`
	Prefetch            *int             `group:"Consuming" placeholder:"N" help:"Unacknowledged deliveries per consumer; 0 is no limit."`
	GlobalPrefetch      *bool            `group:"Consuming" negatable:"" help:"Have a connection's consumers share one channel and its prefetch."`
	SingleActive        *bool            `group:"Consuming" negatable:"" help:"Let only one of a queue's consumers be active."`
	ConsumerPriority    *bool            `group:"Consuming" negatable:"" help:"Give each of a queue's consumers another priority."`
	Get                 *bool            `group:"Consuming" negatable:"" help:"Poll with basic.get instead of consuming."`
	Requeues            *int             `group:"Consuming" placeholder:"N" help:"Nack and requeue each message this often before its ack."`
	ConsumeTime         *time.Duration   `group:"Consuming" placeholder:"2ms" help:"Have a consumer work this long on each message before its ack."`
	Backlog             *int             `group:"Consuming" placeholder:"N" help:"Start consumers once this many messages are confirmed, and report fill and drain."`

	Cycle           *loadgen.Cycle `group:"Churn" placeholder:"KIND" help:"Have each publisher repeat a cycle, and count those: connection or queue."`
	BindingChurn    *int           `group:"Churn" placeholder:"N" help:"Topic bindings added or removed each second, beside the load."`
	ConsumerChurn   *int           `group:"Churn" placeholder:"N" help:"Consumers that come and go without an ack each second, beside the load."`
	ConnectionChurn *int           `group:"Churn" placeholder:"N" help:"Connection cycles each second, beside the load."`

	Warmup   *time.Duration `group:"Length" xor:"warmup" placeholder:"1s" help:"Time to run before measuring."`
	Duration *time.Duration `group:"Length" xor:"duration" placeholder:"10s" help:"Time to measure."`
	Messages *int           `group:"Length" xor:"warmup,duration" placeholder:"N" help:"Publish this many messages and measure them all."`
}

func (f flags) workload() (loadgen.Workload, error) {
	w, err := loadgen.Preset(f.Workload)
	if err != nil {
		return w, err
	}
	override(&w.Size, (*int)(f.Size))
	override(&w.Headers, f.Headers)
	override(&w.Persistent, f.Persistent)
	override(&w.Publishers, f.Publishers)
	override(&w.Confirms, f.Confirms)
	override(&w.Rate, f.Rate)
	override(&w.Batch, f.Batch)
	override(&w.Ahead, f.Ahead)
	override(&w.Priorities, f.Priorities)
	override(&w.Tx, f.Tx)
	override(&w.ReplyTo, f.ReplyTo)
	override(&w.UserID, f.UserID)
	override(&w.Routing, f.Routing)
	override(&w.Queues, f.Queues)
	override(&w.QueueType, f.QueueType)
	override(&w.Bindings, f.Bindings)
	override(&w.Keys, f.Keys)
	override(&w.Delay, f.Delay)
	override(&w.DelayBy, f.DelayBy)
	override(&w.MaxLength, f.MaxLength)
	override(&w.Reject, f.Reject)
	override(&w.DeliveryLimit, f.DeliveryLimit)
	override(&w.Consumers, f.Consumers)
	override(&w.ConsumerConnections, f.ConsumerConnections)
	override(&w.Ack, f.Ack)
	override(&w.Prefetch, f.Prefetch)
	override(&w.GlobalPrefetch, f.GlobalPrefetch)
	override(&w.SingleActive, f.SingleActive)
	override(&w.ConsumerPriority, f.ConsumerPriority)
	override(&w.Get, f.Get)
	override(&w.Requeues, f.Requeues)
	override(&w.ConsumeTime, f.ConsumeTime)
	override(&w.Backlog, f.Backlog)
	override(&w.Cycle, f.Cycle)
	override(&w.BindingChurn, f.BindingChurn)
	override(&w.ConsumerChurn, f.ConsumerChurn)
	override(&w.ConnectionChurn, f.ConnectionChurn)
	override(&w.Warmup, f.Warmup)
	override(&w.Duration, f.Duration)
	override(&w.Messages, f.Messages)

	// A flag that would do nothing is a mistake worth hearing of.
	switch {
	case f.Bindings != nil && w.Routing != loadgen.Topic && w.Routing != loadgen.ByHeaders:
		return w, errors.New("--bindings needs topic or headers routing")
	case f.Keys != nil && w.Routing != loadgen.Topic && w.Routing != loadgen.ConsistentHash:
		return w, errors.New("--keys needs topic or consistent-hash routing")
	case f.DelayBy != nil && w.Delay == 0:
		return w, errors.New("--delay-by needs --delay")
	case (w.Ack == loadgen.AckAuto || w.Get) && f.Prefetch != nil:
		return w, errors.New("--prefetch needs an --ack other than auto, and no --get")
	case w.Backlog > 0 && (f.Warmup != nil || f.Duration != nil):
		return w, errors.New("a backlog sets the length of the run: use --backlog, not --warmup or --duration")
	case w.Backlog > w.Messages && f.Messages != nil:
		return w, errors.New("--messages must be at least the backlog")
	case f.Messages != nil && w.Messages <= 0:
		return w, errors.New("--messages must be positive")
	}
	return w, w.Validate()
}

func override[T any](field, flag *T) {
	if flag != nil {
		*field = *flag
	}
}

// A byteSize is a number of bytes, with or without a unit.
type byteSize int

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n > math.MaxInt32 {
		return fmt.Errorf("%q is not a body size such as 300 or 4KiB", text)
	}
	*s = byteSize(n)
	return nil
}
