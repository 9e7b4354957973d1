package loadgen

import (
	"context"
	"fmt"

	"github.com/leveretmq/leveret/codec"
)

// declare makes the topology on the broker. The exchange, and so its bindings,
// are durable when the messages are persistent.
func (t *topology) declare(ctx context.Context, c *client, w Workload) error {
	var arguments codec.Table
	if w.QueueType != "" {
		arguments = arguments.AppendString("x-queue-type", w.QueueType)
	}
	var queues, bindings []codec.Method
	for _, name := range t.queues {
		queues = append(queues, &codec.QueueDeclare{Queue: []byte(name), Durable: true, Arguments: arguments})
	}
	if err := c.callEach(ctx, queues, &codec.QueueDeclareOk{}); err != nil {
		return fmt.Errorf("declare queues: %w", err)
	}
	if t.exchange == "" {
		return nil
	}

	exchange := &codec.ExchangeDeclare{Exchange: []byte(t.exchange), Type: []byte(w.Routing), Durable: w.Persistent}
	if err := c.callEach(ctx, []codec.Method{exchange}, &codec.ExchangeDeclareOk{}); err != nil {
		return fmt.Errorf("declare the exchange: %w", err)
	}
	for _, b := range t.bindings {
		bindings = append(bindings, &codec.QueueBind{
			Queue: []byte(t.queues[b.queue]), Exchange: exchange.Exchange, RoutingKey: []byte(b.key),
		})
	}
	if err := c.callEach(ctx, bindings, &codec.QueueBindOk{}); err != nil {
		return fmt.Errorf("bind queues: %w", err)
	}
	return nil
}

// delete removes whatever part of the topology exists. It takes a new
// connection, since a failure may have ended the others.
func (t *topology) delete(ctx context.Context, addr address) error {
	c, err := dial(ctx, addr)
	if err != nil {
		return err
	}
	defer c.abort()
	if t.exchange != "" {
		exchange := &codec.ExchangeDelete{Exchange: []byte(t.exchange)}
		if err := c.callEach(ctx, []codec.Method{exchange}, &codec.ExchangeDeleteOk{}); err != nil {
			return err
		}
	}
	var queues []codec.Method
	for _, name := range t.queues {
		queues = append(queues, &codec.QueueDelete{Queue: []byte(name)})
	}
	if err := c.callEach(ctx, queues, &codec.QueueDeleteOk{}); err != nil {
		return err
	}
	return c.close(ctx)
}
