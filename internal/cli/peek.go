package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/leveretmq/leveret/internal/management"
)

type peekCommand struct {
	Queue string `arg:"" help:"The queue."`
	inVHost
	Count    uint `short:"n" default:"10" placeholder:"N" help:"How many messages (default: ${default})."`
	Truncate uint `default:"1024" placeholder:"BYTES" help:"How much of each body (default: ${default})."`
}

func (c *peekCommand) Run(ctx context.Context, p *Process) error {
	client, err := c.connect(ctx, p)
	if err != nil {
		return err
	}
	if err := client.RequireLeveret(ctx, "peek: RabbitMQ cannot show a message without delivering it"); err != nil {
		return err
	}
	var messages []management.Object
	path := management.Path("queues", c.VHost, c.Queue, "peek") + fmt.Sprintf("?count=%d&truncate=%d", c.Count, c.Truncate)
	if err := client.Get(ctx, path, &messages); err != nil {
		return fmt.Errorf("%s: %w", c.about("peek at queue", c.Queue), err)
	}
	if c.JSON {
		return printJSON(p.Stdout, messages)
	}
	var rows [][]string
	for i, m := range messages {
		if i > 0 {
			rows = append(rows, nil)
		}
		rows = append(rows, messageRows(m)...)
	}
	return printRows(p.Stdout, rows)
}

func messageRows(m management.Object) (rows [][]string) {
	for _, name := range []string{"exchange", "routing_key", "redelivered", "payload_bytes"} {
		rows = append(rows, []string{name, cell(m[name])})
	}
	properties, _ := m["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		rows = append(rows, []string{name, cell(properties[name])})
	}
	label := "payload"
	if m.Text("payload_encoding") == "base64" {
		label += " (base64)"
	}
	return append(rows, []string{label, cell(m["payload"])})
}
