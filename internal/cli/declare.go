package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/leveretmq/leveret/internal/management"
)

type declareCommands struct {
	Queue    declareQueue    `cmd:"" help:"Declare a queue."`
	Exchange declareExchange `cmd:"" help:"Declare an exchange."`
	Binding  declareBinding  `cmd:"" help:"Bind a queue or an exchange to an exchange."`
}

// declaration holds what queues and exchanges have in common.
type declaration struct {
	Name string `arg:"" help:"Its name."`
	inVHost
	arguments
	Transient  bool `help:"Let it go when the broker stops."`
	AutoDelete bool `help:"Delete it once it is no longer used."`
}

func (d *declaration) body() management.Object {
	return management.Object{"durable": !d.Transient, "auto_delete": d.AutoDelete, "arguments": object(d.Arguments)}
}

type declareQueue struct {
	declaration
	Type string `placeholder:"TYPE" help:"Either classic or quorum (default: that of the virtual host)."`
}

func (c *declareQueue) Run(ctx context.Context, p *Process) error {
	if c.Type != "" {
		c.Arguments = append(c.Arguments, pair{"x-queue-type", c.Type})
	}
	return c.put(ctx, p, c.about("declare queue", c.Name), management.Path("queues", c.VHost, c.Name), c.body())
}

type declareExchange struct {
	declaration
	Type     string `default:"direct" placeholder:"TYPE" help:"Such as direct, fanout, topic or headers (default: ${default})."`
	Internal bool   `help:"Take messages only from other exchanges."`
}

func (c *declareExchange) Run(ctx context.Context, p *Process) error {
	body := c.body()
	body["type"], body["internal"] = c.Type, c.Internal
	return c.put(ctx, p, c.about("declare exchange", c.Name), management.Path("exchanges", c.VHost, c.Name), body)
}

// binding holds all that identifies a binding.
type binding struct {
	Source      string `arg:"" help:"The exchange that messages come from."`
	Destination string `arg:"" help:"The queue that they go to."`
	inVHost
	arguments
	Key        string `short:"k" placeholder:"KEY" help:"The binding key."`
	ToExchange bool   `help:"The destination is an exchange."`
}

func (b *binding) path() string {
	kind := "q"
	if b.ToExchange {
		kind = "e"
	}
	return management.Path("bindings", b.VHost, "e", b.Source, kind, b.Destination)
}

func (b *binding) phrase(verb string) string {
	return b.about(fmt.Sprintf("%s the binding from %q to %q with key", verb, b.Source, b.Destination), b.Key)
}

type declareBinding struct{ binding }

func (c *declareBinding) Run(ctx context.Context, p *Process) error {
	return c.change(ctx, p, c.phrase("declare"), func(client *management.Client) error {
		body := management.Object{"routing_key": c.Key, "arguments": object(c.Arguments)}
		return client.Call(ctx, http.MethodPost, c.path(), body, nil)
	})
}
