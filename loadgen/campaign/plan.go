package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/report"
)

// Options change what a file says. Only Syntax must be set.
type Options struct {
	Syntax Syntax
	// Leveret is a binary and RabbitMQ a prefix, for the brokers that have no path.
	Leveret, RabbitMQ string
	// Against is another Leveret binary. It is then the baseline, and the only rival.
	Against string
	// URL is a running broker that takes the place of all others, and PID its process.
	URL string
	PID int
	// Groups, Workloads and Brokers choose by name. Empty is all.
	Groups, Workloads, Brokers []string
	Repeats                    *int
	Warmup, Duration           *time.Duration
}

// A Plan is a campaign that has been checked, down to each workload on each broker.
type Plan struct {
	// Results has an entry for everything that will run, to which Run adds the runs.
	Results *report.Results
	// Notices say which optional brokers are left out.
	Notices []string

	rounds []round
}

// A round is a case, in which the brokers take turns.
type round struct {
	group   *report.Group
	in      *report.Case
	turns   []turn
	repeats int
	fresh   bool
	restart *restart
}

type turn struct {
	broker broker
	entry  *report.Entry
}

var families = map[string]func() []loadgen.Workload{
	"core": loadgen.CorePresets, "features": loadgen.FeaturePresets, "wide": loadgen.WidePresets, "stress": loadgen.StressPresets,
}

// A planner is the state of [Load].
type planner struct {
	Options
	file file
	plan *Plan
	// located has the brokers that are chosen, and there.
	located []broker
	// These names have been seen so far.
	brokers, groups, workloads []string
	cases                      int
}

// Load reads a built-in campaign or a file. It checks all of it, also the parts
// that opts leaves out.
func Load(source string, opts Options) (*Plan, error) {
	text, err := Text(source)
	if err != nil {
		return nil, err
	}
	f, err := decode(source, text)
	if err != nil {
		return nil, err
	}
	results := &report.Results{Version: report.Version, Title: cmp.Or(f.Title, filepath.Base(source))}
	p := planner{Options: opts, file: f, plan: &Plan{Results: results}}
	dir, err := filepath.Abs(filepath.Dir(source))
	if err = cmp.Or(err, p.addBrokers(dir)); err == nil {
		err = p.addGroups()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return p.plan, nil
}

// chosen ignores case, as names are typed on the command line.
func chosen(names []string, name string) bool {
	return len(names) == 0 || slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}

func checkChosen(what string, names, known []string) error {
	for _, name := range names {
		if len(known) == 0 || !chosen(known, name) {
			return fmt.Errorf("there is no %s %q: choose from %v", what, name, known)
		}
	}
	return nil
}

func (p *planner) addBrokers(dir string) error {
	if n := len(p.file.Brokers); n > maxBrokers || n == 0 && p.URL == "" {
		return fmt.Errorf("a campaign needs from 1 to %d tables named [[broker]], not %d", maxBrokers, n)
	}
	for flag, path := range map[string]string{kindLeveret: p.Leveret, kindRabbitMQ: p.RabbitMQ} {
		if path != "" && !slices.ContainsFunc(p.file.Brokers, func(b broker) bool { return b.Start == flag && b.Path == "" }) {
			return fmt.Errorf("--%s is for a broker with start = %[1]q and no path, and there is none", flag)
		}
	}
	for _, b := range p.file.Brokers {
		if err := cmp.Or(checkName(b.Name, &p.brokers), b.check(p.Syntax)); err != nil {
			return within("broker", b.Name, err)
		}
		if !chosen(p.Brokers, b.Name) || p.URL != "" || p.Against != "" && b.Start != kindLeveret {
			continue
		}
		switch err := b.locate(dir, p.Options); {
		case errors.Is(err, errNowhere) && b.Optional && len(p.Brokers) == 0:
			p.plan.Notices = append(p.plan.Notices, fmt.Sprintf("%s is left out, as %v", b.Name, err))
		case err != nil:
			return within("broker", b.Name, err)
		default:
			p.located = append(p.located, b)
		}
	}
	if p.URL != "" {
		p.located = []broker{{Name: "broker", URL: p.URL, PID: p.PID}}
		return p.located[0].locate(dir, p.Options)
	}
	return checkChosen("broker", p.Brokers, p.brokers)
}

// contestants returns a group's brokers, and its baseline if that is among them.
func (p *planner) contestants(g group) (brokers []broker, baseline string, _ error) {
	names := g.Brokers
	if len(names) == 0 {
		names = p.brokers
	}
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return nil, "", errors.New("brokers has a name twice")
	}
	if err := checkChosen("broker", names, p.brokers); err != nil || p.URL != "" {
		return p.located, "", err
	}
	for _, name := range names {
		if i := slices.IndexFunc(p.located, func(b broker) bool { return strings.EqualFold(b.Name, name) }); i >= 0 {
			brokers = append(brokers, p.located[i])
		}
	}
	if p.Against != "" && len(brokers) > 0 {
		latest := brokers[len(brokers)-1]
		old := latest
		old.Name, old.Path = latest.Name+"-against", ""
		err := old.locate("", Options{Leveret: p.Against})
		return []broker{old, latest}, old.Name, err
	}
	if len(brokers) > 1 && strings.EqualFold(brokers[0].Name, names[0]) {
		baseline = brokers[0].Name
	}
	return brokers, baseline, nil
}

func (p *planner) addGroups() error {
	if err := cmp.Or(checkRepeats(p.Repeats), checkRepeats(p.file.Repeats), p.file.Set.check(p.Syntax)); err != nil {
		return err
	}
	for _, g := range p.file.Groups {
		if err := p.addGroup(g); err != nil {
			return within("group", g.Name, err)
		}
	}
	for _, b := range p.file.Brokers {
		for _, o := range b.Overrides {
			if err := checkChosen("workload", o.Workloads, p.workloads); err != nil {
				return within("an override of broker", b.Name, err)
			}
		}
	}
	err := cmp.Or(checkChosen("group", p.Groups, p.groups), checkChosen("workload", p.Workloads, p.workloads))
	if err == nil && len(p.plan.rounds) == 0 {
		return errors.New("nothing is left to run: no [[group]] that is chosen has a workload that its brokers can run")
	}
	return err
}

func (p *planner) addGroup(g group) error {
	brokers, baseline, err := p.contestants(g)
	workloads, familyErr := g.allWorkloads()
	if err := cmp.Or(checkName(g.Name, &p.groups), err, familyErr, checkRepeats(g.Repeats), checkTarget(g.Target), g.Set.check(p.Syntax)); err != nil {
		return err
	}
	table := &report.Group{Name: g.Name, Title: cmp.Or(g.Title, g.Name), Baseline: baseline}
	var names []string
	for _, w := range workloads {
		rounds, err := p.expand(g, w, table, brokers)
		if err = cmp.Or(checkName(w.Name, &names), err); err != nil {
			return within("workload", w.Name, err)
		}
		if !slices.Contains(p.workloads, w.Name) {
			p.workloads = append(p.workloads, w.Name)
		}
		for _, r := range rounds {
			if chosen(p.Groups, g.Name) && chosen(p.Workloads, w.Name) && len(brokers) > 0 {
				table.Cases = append(table.Cases, r.in)
				if len(r.turns) > 0 {
					p.plan.rounds = append(p.plan.rounds, r)
				}
			}
		}
	}
	if len(table.Cases) > 0 {
		p.plan.Results.Groups = append(p.plan.Results.Groups, table)
	}
	return nil
}

// allWorkloads returns those of the family in its order, and then the others.
func (g group) allWorkloads() (all []workload, _ error) {
	listed := slices.Clone(g.Workloads)
	for i, w := range listed {
		listed[i].Name = cmp.Or(w.Name, w.Preset)
	}
	if family := families[g.Family]; family != nil {
		for _, preset := range family() {
			w := workload{Name: preset.Name, Preset: preset.Name}
			if i := slices.IndexFunc(listed, func(w workload) bool { return w.Name == preset.Name }); i >= 0 {
				w = listed[i]
				listed = slices.Delete(listed, i, i+1)
			}
			all = append(all, w)
		}
	} else if g.Family != "" {
		return nil, fmt.Errorf("family must be core, features, wide or stress, not %q", g.Family)
	}
	if all = append(all, listed...); len(all) == 0 {
		return nil, errors.New("it needs a workload or a family")
	}
	return all, nil
}
