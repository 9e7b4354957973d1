package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/machine"
)

const (
	// stopTimeout leaves time to say what went wrong before the SIGKILL that
	// Docker sends after 10 s.
	stopTimeout = 9500 * time.Millisecond

	// spareProcs is how far GOMAXPROCS exceeds the number of loops. A busy loop
	// never yields, so without them a confirm waits for the scheduler to
	// preempt one in favour of the journal.
	spareProcs = 2
)

// serve runs a broker until ctx ends or its storage fails.
func serve(ctx context.Context, inv invocation, logs io.Writer) error {
	cfg := inv.settings.config(logs)
	for _, warning := range inv.warnings {
		cfg.Logger.Warn("ignoring an environment variable", "reason", warning)
	}
	procs := runtime.GOMAXPROCS(0)
	if cfg.Loops == 0 {
		cfg.Loops = procs
	}
	runtime.GOMAXPROCS(max(procs, cfg.Loops+spareProcs))
	if debug.SetMemoryLimit(-1) == math.MaxInt64 { // unless GOMEMLIMIT is set
		// Left alone, the collector lets the heap double, whatever the machine has.
		debug.SetMemoryLimit(machine.Memory() / 4 * 3)
	}

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	return limitStop(ctx, func() error {
		b, err := leveret.Start(ctx, cfg)
		if err != nil {
			if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
				return nil
			}
			return err
		}
		if err := notifyReady(); err != nil {
			cfg.Logger.Warn("cannot tell systemd that the broker is ready", "error", err)
		}
		select {
		case <-ctx.Done():
		case <-b.Failed():
			stop()
		}
		return b.Close()
	})
}

// limitStop returns the result of work, or gives up on it stopTimeout after
// ctx ends.
func limitStop(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(stopTimeout):
		return fmt.Errorf("the broker did not stop within %v; its next start will recover as after a crash", stopTimeout)
	}
}
