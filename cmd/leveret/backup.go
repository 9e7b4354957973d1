package main

import (
	"context"

	"github.com/leveretmq/leveret/internal/cli"
)

type backupCommand struct{ cli.Backup }

// Run fetches the copy, and then reads it back as check does.
func (c *backupCommand) Run(ctx context.Context, p *cli.Process) error {
	if err := c.Fetch(ctx, p); err != nil {
		return err
	}
	return (&checkCommand{DataDir: c.Dir, JSON: c.JSON}).Run(p)
}
