// Loadgen drives an AMQP 0-9-1 broker with a workload, and reports its
// throughput and latency. It fails if a message is lost, duplicated or reordered.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"syscall"

	"github.com/leveretmq/leveret/loadgen"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal does not wait for the queues to be deleted.
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	f, workload, err := parseFlags(args, stdout)
	opts, optsErr := f.options()
	if err = cmp.Or(err, optsErr); err != nil {
		printError(stderr, err)
		return exitUsage
	}
	display := newDisplay(stderr)
	if !f.Quiet {
		opts.Progress = display.show
	}
	result, err := loadgen.Run(ctx, f.URL, workload, opts)
	display.clear()
	if err == nil {
		err = printResult(stdout, result, f.JSON)
	}
	if err != nil {
		printError(stderr, err)
		return exitFailed
	}
	return 0
}

func printResult(w io.Writer, result loadgen.Result, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprint(w, result)
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// userInfo finds credentials in a URL that was given in the wrong place, and is
// therefore quoted by an error.
var userInfo = regexp.MustCompile(`://.*@`)

func printError(w io.Writer, err error) {
	if errors.Is(err, context.Canceled) {
		err = errors.New("interrupted")
	}
	fmt.Fprintln(w, "loadgen:", userInfo.ReplaceAllString(err.Error(), "://***@"))
}
