package loadgen

import (
	"context"
	"fmt"
	"slices"

	"github.com/leveretmq/leveret/codec"
)

// declare makes the topology on the broker. Exchanges, and so their bindings,
// are durable when the messages are persistent.
func (t *topology) declare(ctx context.Context, c *client, w Workload) error {
	var queues, exchanges, links, bindings []codec.Method
	for q, name := range t.queues {
		queues = append(queues, &codec.QueueDeclare{Queue: []byte(name), Durable: true, Arguments: queueArguments(w)})
		if front := t.entries[q]; front != name {
			queues = append(queues, &codec.QueueDeclare{Queue: []byte(front), Durable: true, Arguments: frontArguments(w, name)})
		}
	}
	for _, x := range t.exchanges {
		exchanges = append(exchanges, &codec.ExchangeDeclare{
			Exchange: []byte(x.name), Type: []byte(x.kind), Durable: w.Persistent, Arguments: x.arguments,
		})
	}
	for _, l := range t.links {
		links = append(links, &codec.ExchangeBind{
			Source: []byte(l.source), Destination: []byte(l.destination), RoutingKey: []byte(l.key),
		})
	}
	for _, b := range t.bindings {
		bindings = append(bindings, &codec.QueueBind{
			Queue: []byte(t.entries[b.queue]), Exchange: []byte(b.exchange), RoutingKey: []byte(b.key), Arguments: b.arguments,
		})
	}
	for _, step := range []struct {
		name     string
		requests []codec.Method
		reply    codec.Method
	}{
		{"declare queues", queues, &codec.QueueDeclareOk{}},
		{"declare exchanges", exchanges, &codec.ExchangeDeclareOk{}},
		{"bind exchanges", links, &codec.ExchangeBindOk{}},
		{"bind queues", bindings, &codec.QueueBindOk{}},
	} {
		if err := c.CallEach(ctx, step.requests, step.reply); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
	}
	return nil
}

func queueArguments(w Workload) (arguments codec.Table) {
	if w.QueueType != "" {
		arguments = arguments.AppendString("x-queue-type", w.QueueType)
	}
	if w.Priorities > 0 {
		arguments = arguments.AppendInt("x-max-priority", int64(w.Priorities))
	}
	if w.SingleActive {
		arguments = arguments.AppendBool("x-single-active-consumer", true)
	}
	return arguments
}

// frontArguments are those of the queue that dead-letters into target.
func frontArguments(w Workload, target string) codec.Table {
	arguments := queueArguments(w).AppendString("x-dead-letter-exchange", "").AppendString("x-dead-letter-routing-key", target)
	switch {
	case w.delaysBy(DelayByTTL):
		return arguments.AppendInt("x-message-ttl", w.Delay.Milliseconds())
	case w.MaxLength > 0:
		return arguments.AppendInt("x-max-length", int64(w.MaxLength))
	case w.DeliveryLimit > 0:
		return arguments.AppendInt("x-delivery-limit", int64(w.DeliveryLimit))
	}
	return arguments
}

// delete removes whatever part of the topology exists. It takes a new
// connection, since a failure may have ended the others.
func (t *topology) delete(ctx context.Context, addr address) error {
	c, err := dial(ctx, addr)
	if err != nil {
		return err
	}
	defer c.abort()
	for _, x := range t.exchanges {
		exchange := &codec.ExchangeDelete{Exchange: []byte(x.name)}
		if err := c.CallEach(ctx, []codec.Method{exchange}, &codec.ExchangeDeleteOk{}); err != nil {
			return err
		}
	}
	var queues []codec.Method
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(t.entries, t.queues, t.cyclerQueues)))) {
		queues = append(queues, &codec.QueueDelete{Queue: []byte(name)})
	}
	if err := c.CallEach(ctx, queues, &codec.QueueDeleteOk{}); err != nil {
		return err
	}
	return c.close(ctx)
}
