package campaign

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// A server is quiet once it uses under quietCPU in a quietSpan.
const (
	quietSpan    = 100 * time.Millisecond
	quietCPU     = quietSpan / 25
	quietTimeout = time.Minute
	// One that the campaign did not start may have other clients, and never be quiet.
	foreignTimeout = 3 * time.Second
)

// A recipe tells servers apart. Brokers with the same one share a process.
type recipe struct{ kind, path, flags, cpus string }

func (b broker) recipe() recipe { return recipe{b.Start, b.Path, b.Flags, b.CPUs} }

// A server is a started process, or the reason why it did not start.
type server struct {
	*rig.Broker
	opts rig.Options
	err  error
}

// prepare leaves b running with what w needs and nothing more, so that no other
// run pays for a plugin or a listener. A start that failed is not tried again.
func (r *runner) prepare(ctx context.Context, b broker, w loadgen.Workload) error {
	if b.Start == "" {
		return nil
	}
	opts := rig.Options{
		Dir: r.Dir, CPUs: r.cpusOf(b), Flags: b.Flags,
		Kill: ctx.Done(), // Its data is thrown away, so an interrupt need not wait for it.
		TLS:  w.TLS, ConsistentHash: b.Start == kindRabbitMQ && w.Routing == loadgen.ConsistentHash,
	}
	if s, ok := r.servers[b.recipe()]; ok && s.opts == opts {
		return s.err
	}
	r.stop(b.recipe())
	start := map[string]func(context.Context, string, rig.Options) (*rig.Broker, error){
		kindLeveret: rig.StartLeveret, kindRabbitMQ: rig.StartRabbitMQ, kindRelay: rig.StartRelay,
	}[b.Start]
	started, err := start(ctx, b.Path, opts)
	r.servers[b.recipe()] = server{started, opts, err}
	return err
}

func (r *runner) stop(which recipe) {
	if s := r.servers[which]; s.Broker != nil {
		r.stopErr = errors.Join(r.stopErr, s.Stop())
		delete(r.servers, which)
	}
}

// endpoint says how to reach a prepared broker.
func (r *runner) endpoint(b broker, tls bool) (url string, opts loadgen.Options, err error) {
	url, pid, ca := b.URL, b.PID, b.CA
	if s := r.servers[b.recipe()]; b.Start != "" {
		if url, pid = s.URL, s.PID; tls {
			url, ca = s.TLSURL, s.CAFile
		}
	}
	if b.Native {
		url = "leveret" + strings.TrimPrefix(url, "amqp")
	}
	opts = loadgen.Options{StallTimeout: r.StallTimeout, Dedicated: true, Progress: r.Progress}
	if runtime.GOOS == "linux" {
		opts.BrokerPID = pid
	}
	opts.RootCAs, err = ReadCertificates(ca)
	return url, opts, err
}

// ReadCertificates reads a PEM file. For no path it returns nil, which is the system's.
func ReadCertificates(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}

// awaitQuiet waits until no broker is still tidying up after its last run, in
// CPU time or in pages that the next run's syncs would have to wait behind.
func (r *runner) awaitQuiet(ctx context.Context, turns []turn) error {
	runtime.GC()
	for began := time.Now(); ; {
		var pids []int
		for _, s := range r.servers {
			if s.Broker != nil {
				pids = append(pids, s.PID)
			}
		}
		for _, t := range turns {
			if t.broker.PID != 0 && time.Since(began) < foreignTimeout {
				pids = append(pids, t.broker.PID)
			}
		}
		before := cpuTime(pids)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(quietSpan):
		}
		if cpuTime(pids)-before < quietCPU {
			break
		} else if time.Since(began) > quietTimeout {
			return fmt.Errorf("a broker is still busy after %v without load", quietTimeout)
		}
	}
	if len(r.servers) > 0 {
		syncDisk(r.Dir)
	}
	return nil
}

func cpuTime(pids []int) (total time.Duration) {
	for _, pid := range pids {
		used, _ := loadgen.ProcessCPU(pid) // One that has gone is quiet, and fails its own next run.
		total += used
	}
	return total
}
