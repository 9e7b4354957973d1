package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/report"
)

// restartMargin is the least load before a restart, which is timed from a run's
// first report, and the least time that a run must have left then.
const restartMargin = time.Second

// expand makes a round of each point of a workload.
func (p *planner) expand(g group, w workload, table *report.Group, brokers []broker) (rounds []round, _ error) {
	points, err := w.points(p.Syntax)
	if err = cmp.Or(w.check(p.Syntax), err); err != nil {
		return nil, err
	}
	if p.cases += len(points); p.cases > maxCases {
		return nil, fmt.Errorf("a campaign can have at most %d workloads and points of sweeps", maxCases)
	}
	for _, at := range points {
		set := p.settle(w, p.file.Set.with(g.Set), w.Set.with(at.set))
		if err := w.checkBuilt(set.build(p.Syntax, w.Preset)); err != nil {
			if at.name != w.Name {
				err = fmt.Errorf("at %s: %w", at.name, err)
			}
			return nil, err
		}
		r := round{
			group: table, in: &report.Case{Name: at.name, Point: at.chart},
			repeats: *cmp.Or(p.Repeats, g.Repeats, p.file.Repeats, new(defaultRepeats)), fresh: g.Fresh, restart: w.Restart,
		}
		for _, b := range brokers {
			e, err := p.entry(b, w, set)
			if err != nil {
				return nil, err
			}
			if r.in.Entries = append(r.in.Entries, e); e.Skipped != "" {
				continue
			}
			rivals := table.Baseline != "" && b.Name != table.Baseline && r.in.Entries[0].Skipped == ""
			if rivals && !b.isRelay() && p.Against == "" && w.Restart == nil {
				e.Target = *cmp.Or(w.Target, &g.Target)
			}
			r.turns = append(r.turns, turn{b, e})
		}
		rounds = append(rounds, r)
	}
	return rounds, nil
}

// settle lays a workload's own settings over those it inherits, and then the
// length that the options impose. A count of messages stays, as does the time for a restart.
func (p *planner) settle(w workload, inherited, own settings) settings {
	set := inherited.with(own)
	untimed := maps.Clone(set)
	delete(untimed, "warmup")
	delete(untimed, "duration")
	if built, err := untimed.build(p.Syntax, w.Preset); err == nil && built.Messages+built.Backlog > 0 {
		return untimed.with(own)
	}
	for key, value := range map[string]*time.Duration{"warmup": p.Warmup, "duration": p.Duration} {
		if value != nil && w.Restart == nil {
			set[key] = *value
		}
	}
	return set
}

func (p *planner) entry(b broker, w workload, set settings) (e *report.Entry, err error) {
	e = &report.Entry{Broker: b.Name, Search: w.Search.options()}
	if e.Workload, e.Note, err = b.variant(p.Syntax, w, set); err != nil {
		return nil, err
	}
	if w.Search != nil {
		e.Workload.Rate = 0 // That of the preset is not used.
	}
	if w.Restart != nil {
		e.Restart = w.Restart.By
	}
	if err := b.cannotRun(e.Workload, w.Restart != nil); err != nil {
		e.Skipped = err.Error()
	}
	return e, nil
}

func (s *search) options() loadgen.SearchOptions {
	if s == nil {
		return loadgen.SearchOptions{}
	}
	return loadgen.SearchOptions{P99: s.P99.value(), MaxRate: s.MaxRate, MaxSteps: s.MaxSteps}
}

func (w workload) check(syntax Syntax) error {
	switch r := w.Restart; {
	case w.Preset == "":
		return errors.New("it needs a preset to start from")
	case w.Search != nil && r != nil:
		return errors.New("choose one of search and restart")
	case w.Search != nil && (w.Set["rate"] != nil || w.Sweep["rate"] != nil):
		return errors.New("a search sets the rate itself")
	case r != nil && r.By != "kill" && r.By != "stop":
		return fmt.Errorf("restart: by must be kill or stop, not %q", r.By)
	case r != nil && r.After.value() < restartMargin:
		return fmt.Errorf("restart: after must be a time of at least %q, not %q", restartMargin, r.After)
	case r != nil && w.Target != nil:
		return errors.New("a run with a restart has no target")
	}
	if w.Search != nil {
		if err := w.Search.P99.check("search: p99"); err != nil {
			return err
		}
	}
	return cmp.Or(w.Set.check(syntax), checkTarget(*cmp.Or(w.Target, &report.Target{})))
}

// checkBuilt refuses a search or a restart that does not suit the workload.
func (w workload) checkBuilt(built loadgen.Workload, err error) error {
	switch {
	case err != nil:
		return err
	case w.Search != nil:
		return CheckSearch(built, w.Search.options())
	case w.Restart != nil && (!built.Persistent || built.Confirms == 0):
		return errors.New("a restart needs persistent messages and confirms, or nothing would have to outlast it")
	case w.Restart != nil && built.Messages+built.Backlog == 0 && w.Restart.After.value() > built.Warmup+built.Duration-restartMargin:
		return fmt.Errorf("restart: after must be at least %v before the run's end, at %v", restartMargin, built.Warmup+built.Duration)
	case w.Restart != nil:
		return built.CheckRestart()
	}
	return nil
}
