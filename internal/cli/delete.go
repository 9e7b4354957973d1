package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"

	"github.com/leveretmq/leveret/internal/management"
)

type deleteCommands struct {
	Queue      deleteQueue      `cmd:"" help:"Delete a queue and its messages."`
	Exchange   deleteExchange   `cmd:"" help:"Delete an exchange."`
	Binding    deleteBinding    `cmd:"" help:"Delete a binding."`
	Connection deleteConnection `cmd:"" help:"Close a client's connection."`
}

type deleteQueue struct {
	Name string `arg:"" help:"Its name."`
	inVHost
	IfEmpty  bool `help:"Refuse if it has messages."`
	IfUnused bool `help:"Refuse if it has consumers."`
}

func (c *deleteQueue) Run(ctx context.Context, p *Process) error {
	query := fmt.Sprintf("?if-empty=%t&if-unused=%t", c.IfEmpty, c.IfUnused)
	return c.delete(ctx, p, c.about("delete queue", c.Name), management.Path("queues", c.VHost, c.Name)+query)
}

type deleteExchange struct {
	Name string `arg:"" help:"Its name."`
	inVHost
	IfUnused bool `help:"Refuse if it has bindings."`
}

func (c *deleteExchange) Run(ctx context.Context, p *Process) error {
	query := fmt.Sprintf("?if-unused=%t", c.IfUnused)
	return c.delete(ctx, p, c.about("delete exchange", c.Name), management.Path("exchanges", c.VHost, c.Name)+query)
}

type deleteBinding struct{ binding }

// Run looks the binding up, since its path ends in a hash of its arguments that
// only the broker can make.
func (c *deleteBinding) Run(ctx context.Context, p *Process) error {
	return c.change(ctx, p, c.phrase("delete"), func(client *management.Client) error {
		var wanted management.Object
		text, _ := json.Marshal(object(c.Arguments)) // strings and valid JSON
		if err := json.Unmarshal(text, &wanted); err != nil {
			return err
		}
		var bindings []struct {
			Key       string            `json:"routing_key"`
			Arguments management.Object `json:"arguments"`
			ID        string            `json:"properties_key"`
		}
		if err := client.Get(ctx, c.path(), &bindings); err != nil {
			return err
		}
		for _, b := range bindings {
			if b.Key == c.Key && reflect.DeepEqual(b.Arguments, wanted) {
				return client.Delete(ctx, c.path()+"/"+management.Path(b.ID))
			}
		}
		return &management.Refusal{Status: http.StatusNotFound, Reason: "there is none with that key and those arguments"}
	})
}

type deleteConnection struct {
	Name string `arg:"" help:"Its name, as 'list connections' shows it."`
	connection
}

func (c *deleteConnection) Run(ctx context.Context, p *Process) error {
	return c.delete(ctx, p, fmt.Sprintf("close connection %q", c.Name), management.Path("connections", c.Name))
}

type purgeCommand struct {
	Queue string `arg:"" help:"The queue."`
	inVHost
}

func (c *purgeCommand) Run(ctx context.Context, p *Process) error {
	return c.delete(ctx, p, c.about("purge queue", c.Queue), management.Path("queues", c.VHost, c.Queue, "contents"))
}
