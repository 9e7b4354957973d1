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
	// BrokerPID is a local process whose CPU time and memory are measured too. It needs Linux.
	BrokerPID int
	// RootCAs are the certificates to trust for TLS. Nil means the system's.
	RootCAs *x509.CertPool
	// Dedicated says that the process has nothing else to do, so that the run
	// may sleep without giving its processor back to the Go scheduler. That
	// makes wake-ups cheaper, but can hold up other goroutines for 10 ms. With a
	// rate, it also spins before each message is due, so as not to wake late.
	Dedicated bool
	// Restarted, if set, is called when the run loses the broker. It returns the
	// broker's new host and port once that is back, or an error. The run then
	// publishes no more, but insists on every confirmed persistent message that it
	// has not had yet, and ends.
	Restarted func(cause error) (hostPort string, err error)
}

// Run drives the broker at an amqp:// or amqps:// URL with w. With leveret:// or
// leverets://, messages go by the native protocol. It declares queues with names
// of its own and deletes them again, even after a failure or the end of ctx. A
// relay://host:port URL names the wire-limit relay; see [Workload.CheckRelay].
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
	if err := w.auditable(); err != nil && opts.Restarted != nil {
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

	if addr.relay {
		return runRelayed(ctx, addr, w, opts)
	}

	prefix := fmt.Sprintf("loadgen-%08x", rand.Uint32())
	t := newTopology(w, prefix)
	e, err := newEngine(w, opts, t)
	if err != nil {
		return Result{}, err
	}
	var result Result
	var product string
	c, err := dial(ctx, addr)
	if err == nil {
		product = c.Broker
		result, err = e.load(ctx, c, addr, t)
	}
	e.close()
	if opts.Restarted != nil && interrupts(ctx, err) {
		if addr.hostPort, err = opts.Restarted(err); err != nil {
			return Result{}, err
		}
		result, err = e.audit(ctx, addr, t)
	} else if product == "" {
		return Result{}, err // nothing has been declared
	}
	result.Broker, result.Native = product, addr.native

	opts.Progress(Progress{Phase: Deleting})
	switch deleteErr := t.delete(context.WithoutCancel(ctx), addr); {
	case deleteErr != nil && err != nil:
		err = fmt.Errorf("%w (queues named %s-* may be left)", err, prefix)
	case deleteErr != nil:
		err = fmt.Errorf("delete the queues named %s-*: %w", prefix, deleteErr)
	}
	return result, err
}

// load declares the topology through c, which it closes, and runs the workload.
func (e *engine) load(ctx context.Context, c *client, addr address, t *topology) (Result, error) {
	e.opts.Progress(Progress{Phase: Declaring})
	err := t.declare(ctx, c, e.workload)
	if err == nil {
		err = c.close(ctx)
	}
	c.abort()
	if err == nil {
		err = e.connect(ctx, addr, t)
	}
	if err != nil {
		return Result{}, err
	}
	return e.run(ctx)
}
