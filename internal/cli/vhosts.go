package cli

import (
	"context"
	"fmt"

	"github.com/leveretmq/leveret/internal/management"
)

type vhostCommands struct {
	List   listVHosts  `cmd:"" default:"withargs" help:"List virtual hosts."`
	Add    addVHost    `cmd:"" help:"Add a virtual host."`
	Delete deleteVHost `cmd:"" help:"Delete a virtual host, with all its queues and messages."`
}

type listVHosts struct{ listing }

func (c *listVHosts) Run(ctx context.Context, p *Process) error {
	return c.print(ctx, p, "vhosts", "vhosts")
}

type addVHost struct {
	Name string `arg:"" help:"Its name."`
	connection
	Description      string `placeholder:"TEXT" help:"What it is for."`
	DefaultQueueType string `placeholder:"TYPE" help:"Either classic or quorum."`
}

func (c *addVHost) Run(ctx context.Context, p *Process) error {
	body := struct {
		Description      string `json:"description,omitempty"`
		DefaultQueueType string `json:"default_queue_type,omitempty"`
	}{c.Description, c.DefaultQueueType}
	return c.put(ctx, p, fmt.Sprintf("add virtual host %q", c.Name), management.Path("vhosts", c.Name), body)
}

type deleteVHost struct {
	Name string `arg:"" help:"Its name."`
	connection
}

func (c *deleteVHost) Run(ctx context.Context, p *Process) error {
	return c.delete(ctx, p, fmt.Sprintf("delete virtual host %q", c.Name), management.Path("vhosts", c.Name))
}
