package loadgen

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Validate reports the first field that is out of range, or at odds with another.
func (w Workload) Validate() error {
	for _, check := range []func() error{w.checkRanges, w.checkChoices, w.checkSizes, w.checkFeatures, w.checkConsuming, w.checkCycle} {
		if err := check(); err != nil {
			return err
		}
	}
	return nil
}

func (w Workload) checkRanges() error {
	type bounds struct {
		name             string
		value, low, high int
	}
	fields := []bounds{
		{"size", w.Size, MinSize, MaxSize},
		{"headers", w.Headers, 0, maxHeaders},
		{"publishers", w.Publishers, 1, math.MaxUint16},
		{"confirms", w.Confirms, 0, math.MaxInt32},
		{"tx", w.Tx, 0, maxBatch},
		{"reply-to", w.ReplyTo, 0, math.MaxInt32},
		{"rate", w.Rate, 0, maxRatePerSec},
		{"batch", w.Batch, 0, maxBatch},
		{"ahead", w.Ahead, 0, maxAhead},
		{"requeues", w.Requeues, 0, maxRequeues},
		{"backlog", w.Backlog, 0, math.MaxInt32},
		{"binding churn", w.BindingChurn, 0, maxChurnPerSec},
		{"consumer churn", w.ConsumerChurn, 0, maxChurnPerSec},
		{"connection churn", w.ConnectionChurn, 0, maxChurnPerSec},
		{"priorities", w.Priorities, 0, math.MaxUint8},
		{"queues", w.Queues, 1, math.MaxUint16},
		{"max length", w.MaxLength, 0, math.MaxInt32},
		{"delivery limit", w.DeliveryLimit, 0, maxDeliveryLimit},
		{"consumers", w.Consumers, 1, math.MaxUint16},
		{"consumer connections", w.ConsumerConnections, 1, math.MaxUint16},
		{"prefetch", w.Prefetch, 0, math.MaxUint16},
	}
	switch w.Routing {
	case Topic:
		fields = append(fields, bounds{"bindings", w.Bindings, 1, maxTopicKeys}, bounds{"keys", w.Keys, 1, maxTopicKeys})
	case ByHeaders:
		fields = append(fields, bounds{"bindings", w.Bindings, 1, maxHeadersBindings})
	case ConsistentHash:
		fields = append(fields, bounds{"keys", w.Keys, 1, maxLanes})
	}
	for _, f := range fields {
		if f.value < f.low || f.value > f.high {
			return fmt.Errorf("%s must be from %d to %d, not %d", f.name, f.low, f.high, f.value)
		}
	}
	switch {
	case w.Delay < 0 || w.Delay > maxDelay || w.Delay%time.Millisecond != 0:
		return fmt.Errorf("delay must be whole milliseconds from 0 to %v, not %v", maxDelay, w.Delay)
	case w.ConsumeTime < 0 || w.ConsumeTime > maxConsumeTime:
		return fmt.Errorf("consume time must be from 0 to %v, not %v", maxConsumeTime, w.ConsumeTime)
	case w.Messages < 0:
		return fmt.Errorf("messages must not be negative, but is %d", w.Messages)
	case w.Warmup < 0:
		return fmt.Errorf("warm-up must not be negative, but is %v", w.Warmup)
	case w.Messages == 0 && w.Duration <= 0:
		return fmt.Errorf("duration must be positive, not %v", w.Duration)
	}
	return nil
}

func (w Workload) checkChoices() error {
	if err := oneOf("routing", w.Routing, Direct, Topic, Fanout, ByHeaders, Chain, Alternate, CC, ConsistentHash); err != nil {
		return err
	}
	if err := oneOf("cycle", w.Cycle, ConnectionCycle, QueueCycle); err != nil && w.Cycle != "" {
		return err
	}
	if err := oneOf("ack", w.Ack, AckAuto, AckSingle, AckMultiple, AckShuffled); err != nil || w.Delay == 0 {
		return err
	}
	return oneOf("delay-by", w.DelayBy, DelayByExchange, DelayByExpiration, DelayByTTL)
}

func oneOf[T ~string](name string, value T, choices ...T) error {
	if slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s must be one of %v, not %q", name, choices, value)
}

func (w Workload) checkSizes() error {
	streams := int64(w.Publishers) * int64(w.Queues) * int64(w.lanesPerQueue())
	switch {
	case streams > maxStreams || streams*int64(w.Consumers+w.DeliveryLimit+w.Requeues) > maxStreams:
		return fmt.Errorf("publishers times queues times consumers, and times any priorities or hashed keys, must be at most %d", maxStreams)
	case w.Queues*w.Priorities > maxLanes:
		return fmt.Errorf("queues times priorities must be at most %d", maxLanes)
	case w.Tx > w.step():
		return fmt.Errorf("a transaction of this workload can have at most %d messages", w.step())
	case int64(w.Publishers)*int64(w.Size)*int64(max(1, w.Tx)) > maxBodyMemory:
		return fmt.Errorf("publishers times size, and times any transaction's messages, must be at most %d GiB", maxBodyMemory>>30)
	}
	return nil
}

// checkFeatures refuses the mixtures whose count or order cannot be checked.
func (w Workload) checkFeatures() error {
	switch {
	case countTrue(w.Confirms > 0, w.Tx > 0, w.ReplyTo > 0) > 1:
		return errors.New("choose one of confirms, tx and reply-to")
	case countTrue(w.Routing != Direct, w.Priorities > 0, w.Delay > 0, w.MaxLength > 0, w.Reject, w.ReplyTo > 0) > 1:
		return errors.New("choose one of priorities, delay, max length, reject, reply-to and a routing other than direct")
	case w.Routing == CC && w.Queues%ccCopies != 0:
		return fmt.Errorf("cc routing needs a multiple of %d queues", ccCopies)
	case w.DeliveryLimit > 0 && (!w.Reject || w.QueueType != "quorum"):
		return errors.New("a delivery limit needs reject and quorum queues")
	case w.relayPasses() > 0 && w.Consumers > 1:
		return errors.New("reject and reply-to need one consumer on each queue")
	case (w.SingleActive || w.ConsumerPriority) && w.Consumers == 1:
		return errors.New("single-active and consumer priorities need several consumers on each queue")
	case w.SingleActive && w.ConsumerPriority:
		return errors.New("choose one of single-active and consumer priorities")
	case (w.Reject || w.GlobalPrefetch) && w.Ack == AckAuto:
		return errors.New("reject and global prefetch need single or multiple acks")
	case w.GlobalPrefetch && w.relayPasses() > 0:
		return errors.New("global prefetch does not go with reject or reply-to")
	}
	return nil
}

// checkConsuming refuses the ways to consume that do not go together.
func (w Workload) checkConsuming() error {
	shuffles, slow := w.Ack == AckShuffled, w.ConsumeTime > 0
	redelivers := w.Requeues > 0 || w.ConsumerChurn > 0
	chooses := w.SingleActive || w.ConsumerPriority
	switch {
	case countTrue(w.Get, w.Requeues > 0, w.ConsumerChurn > 0, w.relayPasses() > 0) > 1:
		return errors.New("choose one of get, requeues, consumer churn, reject and reply-to")
	case (w.Get || redelivers) && (chooses || w.GlobalPrefetch):
		return errors.New("get, requeues and consumer churn do not go with single-active, consumer priorities or global prefetch")
	case redelivers && (w.Priorities > 0 || w.MaxLength > 0):
		return errors.New("requeues and consumer churn do not go with priorities or max length")
	case w.Requeues > 0 && w.Ack == AckAuto:
		return errors.New("requeues need acks")
	case shuffles && w.Prefetch == 1:
		return errors.New("shuffled acks need a prefetch other than 1")
	case slow && (w.Ack != AckSingle || w.Prefetch == 0 || w.Get):
		return errors.New("a consume time needs single acks and a prefetch, and does not go with get")
	case w.Backlog > 0 && (w.Confirms == 0 || chooses || w.ConsumerChurn > 0):
		return errors.New("a backlog needs confirms, and does not go with single-active, consumer priorities or consumer churn")
	case w.BindingChurn > 0 && w.Routing != Topic:
		return errors.New("binding churn needs topic routing")
	}
	return nil
}

// checkCycle refuses every setting that a cycle would ignore.
func (w Workload) checkCycle() error {
	plain := Workload{
		Name: w.Name, Cycle: w.Cycle, Size: w.Size, Headers: w.Headers, Persistent: w.Persistent, UserID: w.UserID, TLS: w.TLS,
		Publishers: w.Publishers, QueueType: w.QueueType, Warmup: w.Warmup, Duration: w.Duration, Messages: w.Messages,
		Routing: Direct, Queues: 1, Consumers: 1, Ack: AckAuto, ConsumerConnections: w.ConsumerConnections, Prefetch: w.Prefetch,
	}
	if w.Cycle != "" && w != plain {
		return errors.New("a cycle goes only with size, headers, persistent, user-id, publishers and queue type")
	}
	return nil
}

func countTrue(conditions ...bool) (n int) {
	for _, c := range conditions {
		if c {
			n++
		}
	}
	return n
}
