package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/process"
)

// stopTimeout leaves time to say what went wrong before the SIGKILL that
// Docker sends after 10 s.
const stopTimeout = 9500 * time.Millisecond

// serve runs a broker until ctx ends or its storage fails.
func serve(ctx context.Context, inv invocation, logs io.Writer) error {
	cfg := inv.settings.config(logs)
	for _, warning := range inv.warnings {
		cfg.Logger.Warn("ignoring an environment variable", "reason", warning)
	}
	cfg.Loops = min(process.Dedicate(cfg.Loops), leveret.MaxLoops)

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
