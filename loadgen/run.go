package loadgen

import (
	"cmp"
	"context"
	"crypto/x509"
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
	// reconnects and goes on, and insists on every confirmed persistent message that
	// it has not had yet. The time without a broker counts in its figures, and
	// BrokerPID is no longer read.
	Restarted func(cause error) (hostPort string, err error)
	// EndAtRestart has the run publish no more after a restart, and end once it has
	// all that it is owed. A timed run that ends so has no rate.
	EndAtRestart bool
}

// Run drives the broker at an amqp:// or amqps:// URL with w. With leveret:// or
// leverets://, messages go by the native protocol. It declares queues with names
// of its own and deletes them again, even after a failure or the end of ctx. A
// relay://host:port URL names the wire-limit relay; see [Workload.CheckRelay].
//
// If the broker mishandles a message, the error is a [*Fault]. No error contains
// the URL's password.
func Run(ctx context.Context, url string, w Workload, opts Options) (Result, error) {
	addr, err := checkRun(url, w, opts)
	if err != nil {
		return Result{}, err
	}
	if addr.tls != nil {
		addr.tls.RootCAs = opts.RootCAs
	}
	opts.StallTimeout = cmp.Or(opts.StallTimeout, DefaultStallTimeout) + w.Delay
	opts.Dedicated = opts.Dedicated && !w.blocks()
	if w.Backlog > 0 {
		w.Messages = max(w.Messages, w.Backlog)
	}
	if opts.Progress == nil {
		opts.Progress = func(Progress) {}
	}

	if addr.relay {
		return runRelayed(ctx, addr, w, opts)
	}

	t := newTopology(w, fmt.Sprintf("loadgen-%08x", rand.Uint32()))
	e, err := newEngine(w, opts, t)
	if err != nil {
		return Result{}, err
	}
	defer e.close()
	err = e.throughRestarts(ctx, &addr, func() error { return e.load(ctx, addr, t) })
	if e.result.Broker == "" {
		return Result{}, err // nothing has been declared
	}

	opts.Progress(Progress{Phase: Deleting})
	deleteAll := func() error { return t.delete(context.WithoutCancel(ctx), addr) }
	if err != nil {
		if deleteAll() != nil {
			err = fmt.Errorf("%w (queues named %s-* may be left)", err, t.prefix)
		}
		return Result{}, err
	}
	result := e.result
	result.Native, result.Events.BindingChanges = addr.native, e.rebinder.changes
	if e.ledger.audit != nil {
		result.Recovered = e.ledger.audit.recovered
	}
	if err := e.throughRestarts(ctx, &addr, deleteAll); err != nil {
		return result, fmt.Errorf("delete the queues named %s-*: %w", t.prefix, err)
	}
	return result, nil
}

// load runs the workload, or what a restart has left of it.
func (e *engine) load(ctx context.Context, addr address, t *topology) error {
	if err := e.declare(ctx, addr, t); err != nil {
		return err
	}
	if e.workload.Cycle != "" {
		return e.runCycles(ctx, addr, t)
	}
	defer e.hangUp()
	if err := e.connect(ctx, addr, t); err != nil {
		return err
	}
	return e.withChurn(ctx, addr, t, e.run)
}

// declare leaves a durable topology alone after a restart, so that its loss would show.
func (e *engine) declare(ctx context.Context, addr address, t *topology) error {
	if e.declared {
		return nil
	}
	c, err := dial(ctx, addr)
	if err != nil {
		return err
	}
	defer c.abort()
	e.result.Broker = c.Broker
	e.opts.Progress(Progress{Phase: Declaring})
	if err := t.declare(ctx, c, e.workload); err != nil {
		return err
	}
	e.declared = e.workload.Persistent
	return c.close(ctx)
}
