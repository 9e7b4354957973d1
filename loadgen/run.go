package loadgen

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// DefaultStallTimeout is the default for [Options.StallTimeout].
const DefaultStallTimeout = 10 * time.Second

// Options are the settings of a run that do not shape its load. The zero value
// is ready to use.
type Options struct {
	// Progress is called about once a second, and before declaring and deleting.
	// The load waits for it to return.
	Progress func(Progress)
	// StallTimeout is how long a run waits for a broker that owes it deliveries
	// or confirms and sends none, before it calls a message lost. The workload's
	// delay is added to it.
	StallTimeout time.Duration
	// BrokerPID is a local process whose CPU time is measured too. It needs Linux.
	BrokerPID int
	// RootCAs are the certificates to trust for TLS. Nil means the system's.
	RootCAs *x509.CertPool
	// Dedicated says that the process has nothing else to do, so that the run
	// may sleep without giving its processor back to the Go scheduler. That
	// makes wake-ups cheaper, but can hold up other goroutines for 10 ms.
	Dedicated bool
}

// Run drives the broker at an amqp:// or amqps:// URL with w. With leveret:// or
// leverets://, messages go by the native protocol. It declares queues with names
// of its own and deletes them again, even after a failure or the end of ctx.
//
// If the broker mishandles a message, the error is a [*Fault]. No error contains
// the URL's password.
func Run(ctx context.Context, url string, w Workload, opts Options) (Result, error) {
	addr, err := parseAddress(url)
	if err = cmp.Or(err, w.Validate()); err != nil {
		return Result{}, err
	}
	if err := w.CheckNative(); err != nil && addr.native {
		return Result{}, err
	}
	if addr.tls != nil {
		addr.tls.RootCAs = opts.RootCAs
	} else if w.TLS || opts.RootCAs != nil {
		return Result{}, errors.New("TLS needs an amqps:// URL, or leverets://")
	}
	if opts.BrokerPID != 0 {
		if _, err := ProcessCPU(opts.BrokerPID); err != nil {
			return Result{}, err
		}
	}
	opts.StallTimeout = cmp.Or(opts.StallTimeout, DefaultStallTimeout) + w.Delay
	if opts.Progress == nil {
		opts.Progress = func(Progress) {}
	}

	prefix := fmt.Sprintf("loadgen-%08x", rand.Uint32())
	t := newTopology(w, prefix)
	c, err := dial(ctx, addr)
	if err != nil {
		return Result{}, err
	}
	opts.Progress(Progress{Phase: Declaring})
	if err = t.declare(ctx, c, w); err == nil {
		err = c.close(ctx)
	}
	c.abort()

	var result Result
	if err == nil {
		result, err = load(ctx, addr, w, opts, t)
		result.Broker, result.Native = c.Broker, addr.native
	}

	opts.Progress(Progress{Phase: Deleting})
	switch deleteErr := t.delete(context.WithoutCancel(ctx), addr); {
	case deleteErr != nil && err != nil:
		err = fmt.Errorf("%w (queues named %s-* may be left)", err, prefix)
	case deleteErr != nil:
		err = fmt.Errorf("delete the queues named %s-*: %w", prefix, deleteErr)
	}
	return result, err
}

func load(ctx context.Context, addr address, w Workload, opts Options, t *topology) (Result, error) {
	e, err := newEngine(w, opts, t)
	if err != nil {
		return Result{}, err
	}
	defer e.close()
	if err := e.connect(ctx, addr, t); err != nil {
		return Result{}, err
	}
	return e.run(ctx)
}
