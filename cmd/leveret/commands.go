package main

import (
	"fmt"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/cli"
)

// commands has a line for each command. Its type holds the flags and, but for
// serve, has a Run method that returns an error and may take a context.Context
// and a *cli.Process. An error can choose the exit code as a kong.ExitCoder.
type commands struct {
	Serve   settings       `cmd:"" help:"Run the broker."`
	Check   checkCommand   `cmd:"" help:"Verify the data directory of a stopped broker, or salvage it."`
	Backup  backupCommand  `cmd:"" help:"Copy the data directory of a running broker, and verify the copy."`
	Version versionCommand `cmd:"" help:"Print the version."`

	cli.Commands `embed:""`
}

type versionCommand struct{}

func (versionCommand) Run(p *cli.Process) error {
	_, err := fmt.Fprintln(p.Stdout, "leveret", leveret.Version())
	return err
}
