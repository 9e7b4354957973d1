// Package rig runs throwaway brokers as child processes, for benchmarks and
// tests. Each has its own directory and listens only on free loopback ports,
// so it cannot collide with a broker that the machine already runs.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	pollInterval = 10 * time.Millisecond
)

// Options says where a broker runs, and what it offers besides plain AMQP.
type Options struct {
	// Dir is the parent of the broker's own directory. Empty means the system's
	// temporary directory.
	Dir string
	// CPUs pins the broker to a list in taskset's syntax, such as "0" or "0-3".
	// Empty leaves it free.
	CPUs string
	// TLS adds a listener for amqps, with a certificate made for this broker.
	TLS bool
	// Management, Metrics and ConsistentHash enable those plugins of RabbitMQ.
	// Leveret has them built in.
	Management, Metrics, ConsistentHash bool
	// Flags are added to those of leveret serve. They are split at spaces.
	Flags string
	// Kill, once closed, has the broker killed. Stop must still be called.
	Kill <-chan struct{}
}

// A Broker is a running broker with default settings.
type Broker struct {
	// URL logs in to the default virtual host as guest.
	URL string
	// TLSURL does the same over TLS, and CAFile holds the certificate to trust
	// there. Both need [Options.TLS].
	TLSURL, CAFile string
	// HTTPURL is the management API, as guest, and MetricsURL the page for Prometheus.
	// RabbitMQ needs [Options.Management] and [Options.Metrics] for them.
	HTTPURL, MetricsURL string
	// PID is the process that does the broker's work.
	PID int

	opts        Options
	dir         string
	certificate Certificate
	rabbit      rabbitNode
	launch      func(context.Context, *Broker) error
	processes   []*process // in the order started
}

// Command is exec.CommandContext for a program pinned to cpus, a list in
// taskset's syntax. An empty list leaves the program free.
func Command(ctx context.Context, cpus, program string, args ...string) *exec.Cmd {
	if cpus == "" {
		return exec.CommandContext(ctx, program, args...)
	}
	return exec.CommandContext(ctx, "taskset", append([]string{"-c", cpus, program}, args...)...)
}

// Stop ends every process of the broker and removes its directory. It may be
// called more than once.
func (b *Broker) Stop() error { return errors.Join(b.End(syscall.SIGTERM), os.RemoveAll(b.dir)) }

// End ends every process of the broker with a signal, and keeps its directory.
func (b *Broker) End(signal syscall.Signal) error {
	var errs []error
	for _, p := range slices.Backward(b.processes) {
		errs = append(errs, p.stop(signal))
	}
	b.processes = nil
	return errors.Join(errs...)
}

// Restart starts the broker again after End, on new ports.
func (b *Broker) Restart(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return b.launch(ctx, b)
}

// DataDir is where the broker keeps its data.
func (b *Broker) DataDir() string { return filepath.Join(b.dir, "data") }

// start gives a new broker its directory and has launch bring it up. It leaves
// nothing behind if launch fails.
func start(ctx context.Context, name string, opts Options, launch func(context.Context, *Broker) error) (*Broker, error) {
	dir, err := os.MkdirTemp(opts.Dir, name+"-")
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	b := &Broker{opts: opts, dir: dir, launch: launch}
	if b.dir, err = filepath.Abs(dir); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, errors.Join(err, os.Remove(dir)))
	}
	if opts.TLS {
		b.certificate, err = WriteCertificate(b.dir)
		b.CAFile = b.certificate.CertFile
	}
	if err == nil {
		err = b.Restart(ctx)
	}
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, errors.Join(err, b.Stop()))
	}
	return b, nil
}

func guestURL(scheme, addr string) string {
	return scheme + "://guest:guest@" + addr
}
