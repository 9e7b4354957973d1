// Command leveret runs the Leveret message broker.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/leveretmq/leveret/internal/cli"
	"github.com/leveretmq/leveret/internal/plain"
)

func main() {
	// The handler stays until the process ends, so that a repeated signal
	// cannot cut a clean stop short.
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	os.Exit(run(ctx, os.Args[1:], os.Environ(), os.Stdout, os.Stderr))
}

// run carries out one command line and returns the exit code.
func run(ctx context.Context, args, environ []string, stdout, stderr io.Writer) int {
	inv, err := parse(args, environ)
	if err != nil {
		report(stderr, err)
		return cli.ExitUsage
	}
	if inv.parsed.Command() == "serve" {
		err = serve(ctx, inv, stderr)
	} else {
		inv.parsed.BindTo(ctx, (*context.Context)(nil))
		err = inv.parsed.Run(&cli.Process{Stdin: os.Stdin, Stdout: stdout, Stderr: stderr, Environ: environ})
	}
	if err == nil {
		return 0
	}
	report(stderr, err)
	return cli.ExitCode(err)
}

func report(w io.Writer, err error) {
	fmt.Fprintln(w, "leveret:", plain.Error(err))
}
