// Package leveret runs a whole message broker inside a program or a test. [Start]
// wires storage, the broker and its servers together, and [Broker.URL] is where
// clients find it.
//
// A process may run several. None touches signals, the garbage collector, default
// loggers or anything else that the process shares.
package leveret

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/leveretmq/leveret/admin"
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/server"
	"github.com/leveretmq/leveret/server/amqp"
	"github.com/leveretmq/leveret/server/native"
)

// A Broker is a running broker.
type Broker struct {
	addr, tlsAddr, httpAddr, metricsAddr net.Addr
	login                                *url.Userinfo
	node                                 admin.Node
	// stops undo what Start did, last first.
	stops []func() error
	close func() error

	failOnce sync.Once
	failed   chan struct{}
	failure  error // set before failed is closed
}

// Start recovers the data directory, and returns when clients can connect. The
// context bounds only the start. After an error there is nothing to close.
func Start(ctx context.Context, cfg Config) (*Broker, error) {
	cfg, err := cfg.resolve()
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	b := &Broker{login: cfg.login(), failed: make(chan struct{})}
	b.close = sync.OnceValue(b.stop)
	if err := b.start(ctx, cfg); err != nil {
		_ = b.close()
		return nil, err
	}
	return b, nil
}

func (b *Broker) start(ctx context.Context, cfg Config) (err error) {
	began := time.Now()
	front := server.Config{
		Logger: cfg.Logger, Identify: cfg.TLS.LoginFrom.of, OnFailure: b.fail, Hasty: cfg.Temporary,
		Protocol: native.Beside(amqp.Protocol(Version(), cfg.Logger), cfg.Logger),
	}
	// A mistake in these files should not have to wait for a long recovery.
	if cfg.TLS.Listen != "" {
		if front.TLS, err = loadCertificates(cfg.TLS, cfg.Logger); err != nil {
			return err
		}
	}
	definitions, err := readDefinitions(cfg.Definitions)
	if err != nil {
		return err
	}
	var release func() error
	if cfg.DataDir, release, err = takeDataDir(cfg); err != nil {
		return err
	}
	b.stops = append(b.stops, release)

	sites, err := b.startSites(ctx, cfg)
	if err != nil {
		return err
	}

	core := cfg.core(b.fail)
	core.Definitions = definitions
	if front.Broker, err = broker.Open(core); err != nil {
		return err
	}
	b.stops = append(b.stops, front.Broker.Close)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := b.serve(ctx, cfg, front); err != nil {
		return err
	}
	b.describe(cfg, front.TLS, began)
	for _, web := range sites {
		web.Describe(b.node)
		web.Attach(front.Broker)
		b.stops = append(b.stops, func() error { web.Detach(); return nil })
	}
	cfg.Logger.Info("ready", "amqp", addrText(b.addr), "amqps", addrText(b.tlsAddr), "http", addrText(b.httpAddr), "metrics", addrText(b.metricsAddr),
		"data_dir", cfg.DataDir, "version", Version(), "loops", cfg.Loops, "memory_budget", cfg.MemoryBudget, "took", time.Since(began).String())
	return nil
}

// Addr is the address on which the broker speaks AMQP, or nil if that is Off.
func (b *Broker) Addr() net.Addr { return b.addr }

// TLSAddr is the address on which the broker speaks amqps, or nil.
func (b *Broker) TLSAddr() net.Addr { return b.tlsAddr }

// HTTPAddr is the address on which the broker speaks HTTP, or nil.
func (b *Broker) HTTPAddr() net.Addr { return b.httpAddr }

// MetricsAddr is the address on which the broker serves only its metrics, or nil.
func (b *Broker) MetricsAddr() net.Addr { return b.metricsAddr }

// Failed is closed if the broker can no longer store messages. It has confirmed
// nothing that is not safe. Close it, which returns the cause.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

func (b *Broker) fail(err error) {
	b.failOnce.Do(func() {
		b.failure = err
		close(b.failed)
	})
}

// Close sends the confirms that are owed, closes clients with reply code 320, and
// stops cleanly. It leaves no goroutine, descriptor or temporary directory. It may
// be called more than once.
func (b *Broker) Close() error { return b.close() }

func (b *Broker) stop() error {
	var errs []error
	for _, stop := range slices.Backward(b.stops) {
		errs = append(errs, stop())
	}
	select {
	case <-b.failed:
		return b.failure
	default:
		return errors.Join(errs...)
	}
}
