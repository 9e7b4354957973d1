package main

import (
	"context"
	"fmt"
	"net"

	"github.com/leveretmq/leveret/loadgen/relay"
)

type relayCommand struct {
	Listen string `default:"127.0.0.1:0" placeholder:"HOST:PORT" help:"The address to serve on (default: a free port of loopback). The relay checks no password."`
}

// Run prints the relay's URL, and serves until a signal.
func (c *relayCommand) Run(ctx context.Context, out streams) error {
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	fmt.Fprintf(out.stdout, "relay://%s\n", listener.Addr())
	return relay.Serve(ctx, listener)
}
