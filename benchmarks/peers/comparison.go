package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// Brokers are quiet once they use under quietCPU, together, in a quietSpan.
const (
	quietSpan    = 500 * time.Millisecond
	quietCPU     = quietSpan / 50
	quietTimeout = time.Minute
)

// A comparison owns the running brokers. One that --only leaves out is nil.
type comparison struct {
	flags
	rabbit, leveret *rig.Broker
	started         rig.Options
}

// prepare leaves brokers running that have what w needs and nothing more.
func (c *comparison) prepare(ctx context.Context, w loadgen.Workload) (err error) {
	opts := rig.Options{Dir: c.Dir, CPUs: c.BrokerCPU, TLS: w.TLS, ConsistentHash: w.Routing == loadgen.ConsistentHash}
	if len(c.brokers()) > 0 && opts == c.started {
		return nil
	}
	if err := c.stop(); err != nil {
		return err
	}
	c.started = opts
	if c.Only != "rabbitmq" {
		if c.leveret, err = rig.StartLeveret(ctx, c.Leveret, opts); err != nil {
			return err
		}
	}
	if c.Only != "leveret" {
		c.rabbit, err = rig.StartRabbitMQ(ctx, c.RabbitMQ, opts)
	}
	return err
}

func (c *comparison) brokers() []*rig.Broker {
	return slices.DeleteFunc([]*rig.Broker{c.rabbit, c.leveret}, func(b *rig.Broker) bool { return b == nil })
}

func (c *comparison) stop() error {
	var errs []error
	for _, b := range c.brokers() {
		errs = append(errs, b.Stop())
	}
	return errors.Join(errs...)
}

// measureAll returns the rows that were completed, even with an error.
func (c *comparison) measureAll(ctx context.Context, workloads []loadgen.Workload, duration time.Duration) (rows []row, err error) {
	for _, w := range workloads {
		if err := c.prepare(ctx, w); err != nil {
			return rows, err
		}
		w.Warmup, w.Duration = c.Warmup, duration
		r, err := c.measure(ctx, w)
		if err != nil {
			return rows, err
		}
		rows = append(rows, r)
	}
	return rows, nil
}

// A contestant is one way to run a workload.
type contestant struct {
	name     string
	broker   *rig.Broker
	native   bool
	workload loadgen.Workload
	results  *runs
}

func (c *comparison) contestants(r *row) []contestant {
	w := r.workload
	all := []contestant{{"RabbitMQ", c.rabbit, false, rabbitVariant(w), &r.rabbit}, {"Leveret", c.leveret, false, w, &r.leveret}}
	if c.Native && w.CheckNative() == nil {
		all = append(all, contestant{"Leveret-native", c.leveret, true, w, &r.native})
	}
	return slices.DeleteFunc(all, func(who contestant) bool { return who.broker == nil })
}

// measure runs a workload on the contestants in turn, so that a slow spell of
// the machine falls on all.
func (c *comparison) measure(ctx context.Context, w loadgen.Workload) (row, error) {
	r := row{workload: w}
	for run := 1; run <= c.Runs; run++ {
		for _, who := range c.contestants(&r) {
			if err := c.awaitQuiet(ctx); err != nil {
				return r, err
			}
			result, err := c.load(ctx, who)
			if err != nil {
				return r, fmt.Errorf("%s on %s: %w", w.Name, who.name, err)
			}
			*who.results = append(*who.results, result)
			fmt.Fprintf(os.Stderr, "%-20s %d/%d %-14s %10s msg/s, p50 %s µs, p99 %s µs\n", w.Name, run, c.Runs, who.name,
				figure(rate(result)), figure(p50(result)), figure(p99(result)))
		}
	}
	return r, nil
}

// rabbitVariant is the workload that has RabbitMQ do what w has Leveret do. Its
// classic queues confirm without syncing, and its quorum queues do sync. It has
// no delayed-message exchange.
func rabbitVariant(w loadgen.Workload) loadgen.Workload {
	if w.Persistent {
		w.QueueType = "quorum"
	}
	if w.DelayBy == loadgen.DelayByExchange {
		w.DelayBy = loadgen.DelayByExpiration
	}
	return w
}

// load runs the contestant's preset, with the fields that a comparison changes.
func (c *comparison) load(ctx context.Context, who contestant) (loadgen.Result, error) {
	b, w, url := who.broker, who.workload, who.broker.URL
	args := []string{
		w.Name, "--json", "--quiet", "--broker-pid=" + strconv.Itoa(b.PID), "--queue-type=" + w.QueueType,
		"--warmup=" + w.Warmup.String(), "--duration=" + w.Duration.String(),
	}
	if w.TLS {
		args, url = append(args, "--ca="+b.CAFile), b.TLSURL
	}
	if who.native {
		url = "leveret" + strings.TrimPrefix(url, "amqp")
	}
	args = append(args, "--url="+url)
	if w.Delay > 0 {
		args = append(args, "--delay-by="+string(w.DelayBy))
	}
	cmd := rig.Command(ctx, c.LoadCPU, c.Loadgen, args...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	var result loadgen.Result
	out, err := cmd.Output()
	if err != nil {
		return result, fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	err = json.Unmarshal(out, &result)
	return result, err
}

// awaitQuiet waits until no broker is still tidying up after its last run, in
// CPU time or in pages that the next run's syncs would have to wait behind.
func (c *comparison) awaitQuiet(ctx context.Context) error {
	defer syscall.Sync()
	for range quietTimeout / quietSpan {
		before, err := c.brokerCPU()
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(quietSpan):
		}
		if after, err := c.brokerCPU(); err != nil || after-before < quietCPU {
			return err
		}
	}
	return fmt.Errorf("a broker is still busy after %v without load", quietTimeout)
}

func (c *comparison) brokerCPU() (total time.Duration, err error) {
	for _, b := range c.brokers() {
		used, err := loadgen.ProcessCPU(b.PID)
		if err != nil {
			return 0, fmt.Errorf("a broker has exited: %w", err)
		}
		total += used
	}
	return total, nil
}
