package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/leveretmq/leveret/internal/plain"
	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/report"
)

// A Host is where a plan runs, and who hears of it.
type Host struct {
	// Dir is the parent of the brokers' data directories. It must be on a disk,
	// unless AllowTmpfs is set.
	Dir        string
	AllowTmpfs bool
	// These are lists in taskset's syntax. By default each is one CPU.
	BrokerCPUs, LoadCPUs string
	NoPin                bool
	StallTimeout         time.Duration

	// Progress is as in [loadgen.Options]. Log gets a line for each run, and Save
	// is called after each group but the last. All must be set.
	Progress func(loadgen.Progress)
	Log      func(line string)
	Save     func()
}

// A runner owns the servers. The load runs in this process, on the caller's goroutine.
type runner struct {
	Host
	servers map[recipe]server
	stopErr error
	// done and total count runs.
	done, total int
}

// Size returns the number of runs, and the least time that they can take.
func (p *Plan) Size() (runs int, least time.Duration) {
	for _, r := range p.rounds {
		for _, t := range r.turns {
			runs += r.repeats
			if w := t.entry.Workload; w.Messages+w.Backlog == 0 {
				least += time.Duration(r.repeats) * (w.Warmup + w.Duration)
			}
		}
	}
	return runs, least
}

// Run adds the runs to p.Results, where one that fails is recorded like any
// other. If ctx ends, those that finished stay. No server outlives it. It may
// leave this process pinned.
func (p *Plan) Run(ctx context.Context, host Host) (err error) {
	r := runner{Host: host, servers: map[recipe]server{}}
	r.total, _ = p.Size()
	setup, err := r.setUp(ctx, p.started())
	if err != nil {
		return err
	}
	for _, g := range p.Results.Groups {
		g.Setup = setup
	}
	defer func() {
		for which := range r.servers {
			r.stop(which)
		}
		err = errors.Join(err, r.stopErr)
	}()
	p.Results.Started, p.Results.Unfinished = time.Now().UTC().Truncate(time.Second), true
	for i, round := range p.rounds {
		if i > 0 && round.group != p.rounds[i-1].group {
			r.Save()
		}
		if r.play(ctx, round); ctx.Err() != nil {
			p.Results.DropUnrun()
			return ctx.Err()
		}
	}
	p.Results.Unfinished = false
	return nil
}

// started lists the brokers that the plan starts.
func (p *Plan) started() (brokers []broker) {
	for _, r := range p.rounds {
		for _, t := range r.turns {
			if t.broker.Start != "" && !slices.ContainsFunc(brokers, func(b broker) bool { return b.Name == t.broker.Name }) {
				brokers = append(brokers, t.broker)
			}
		}
	}
	return brokers
}

// play has the brokers take turns, so that a slow spell of the machine falls on all.
func (r *runner) play(ctx context.Context, round round) {
	if round.fresh {
		for which := range r.servers {
			r.stop(which)
		}
	}
	for range round.repeats {
		for _, t := range round.turns {
			run, err := r.take(ctx, round, t)
			if ctx.Err() != nil {
				return
			}
			if err != nil {
				run = report.Run{Error: plain.Error(err)}
				r.stop(t.broker.recipe()) // It may have died, or kept the run's queues.
			}
			t.entry.Runs = append(t.entry.Runs, run)
			r.done++
			r.Log(fmt.Sprintf("%*d/%d %-32s %-10s %v", len(fmt.Sprint(r.total)), r.done, r.total, round.group.Name+"/"+round.in.Name, t.broker.Name, run))
		}
	}
}

// take makes one run, or one search.
func (r *runner) take(ctx context.Context, round round, t turn) (report.Run, error) {
	w := t.entry.Workload
	if err := r.prepare(ctx, t.broker, w); err != nil {
		return report.Run{}, err
	}
	url, opts, err := r.endpoint(t.broker, w.TLS)
	if err != nil {
		return report.Run{}, err
	}
	load := func(w loadgen.Workload) (loadgen.Result, error) {
		if err := r.awaitQuiet(ctx, round.turns); err != nil {
			return loadgen.Result{}, err
		}
		if round.restart != nil {
			return round.restart.run(ctx, r.servers[t.broker.recipe()].Broker, url, w, opts)
		}
		return loadgen.Run(ctx, url, w, opts)
	}
	if t.entry.Search.P99 > 0 {
		return Search(ctx, w, t.entry.Search, load)
	}
	result, err := load(w)
	return report.Run{Result: result}, err
}
