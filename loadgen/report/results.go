// Package report holds the results of a campaign, and writes them as tables, as
// JSON, for benchstat and as charts. It also compares two sets of them.
//
// Names and errors come from users and brokers, so every format escapes them.
package report

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/leveretmq/leveret/loadgen"
)

// Version is that of the JSON format. It rises when a field changes its meaning.
const Version = 1

// maxFileBytes is about a hundred times the full campaign's results.
const maxFileBytes = 1 << 30

// Results is everything that a campaign measured.
type Results struct {
	Version int       `json:"version"`
	Title   string    `json:"title"`
	Loadgen string    `json:"loadgen,omitempty"`
	Started time.Time `json:"started,omitzero"`
	// Unfinished says that the campaign was interrupted, or was still running.
	Unfinished bool     `json:"unfinished,omitempty"`
	Groups     []*Group `json:"groups"`
}

// A Group is the cases of one table.
type Group struct {
	Name  string `json:"name"`
	Title string `json:"title"`
	// Setup describes the machine, its disk and the pinning.
	Setup string `json:"setup,omitempty"`
	// Baseline is the broker that ratios are to. It may be empty.
	Baseline string  `json:"baseline,omitempty"`
	Cases    []*Case `json:"cases"`
}

// A Case is one workload, or one point of a sweep, on each broker.
type Case struct {
	Name    string   `json:"name"`
	Point   Point    `json:"point,omitzero"`
	Entries []*Entry `json:"entries"`
}

// A Point places a case in the chart of its sweep.
type Point struct {
	// Sweep names the workload that is swept, with the values of any further keys.
	Sweep string  `json:"sweep"`
	Key   string  `json:"key"`
	Value float64 `json:"value"`
}

// An Entry is every run of one case on one broker.
type Entry struct {
	Broker   string           `json:"broker"`
	Workload loadgen.Workload `json:"workload"`
	// Search is set if each run is a search, and Restart, to "kill" or "stop", if
	// the broker is restarted in each.
	Search  loadgen.SearchOptions `json:"search,omitzero"`
	Restart string                `json:"restart,omitempty"`
	// Note says how the workload was changed for this broker.
	Note   string `json:"note,omitempty"`
	Target Target `json:"target,omitzero"`
	// Skipped says why this broker cannot run the workload.
	Skipped string `json:"skipped,omitempty"`
	Runs    []Run  `json:"runs"`
}

// A Run has an error, or a result. That of a search is at the highest rate that held.
type Run struct {
	Error  string               `json:"error,omitempty"`
	Result loadgen.Result       `json:"result,omitzero"`
	Search loadgen.SearchResult `json:"search,omitzero"`
}

func (c *Case) entry(broker string) *Entry {
	if i := slices.IndexFunc(c.Entries, func(e *Entry) bool { return e.Broker == broker }); i >= 0 {
		return c.Entries[i]
	}
	return &Entry{}
}

// brokers lists those that have a run in the group.
func (g *Group) brokers() (names []string) {
	for _, c := range g.Cases {
		for _, e := range c.Entries {
			if len(e.Runs) > 0 {
				names = appendNew(names, e.Broker)
			}
		}
	}
	return names
}

// each visits every entry.
func (r *Results) each(visit func(*Group, *Case, *Entry)) {
	for _, g := range r.Groups {
		for _, c := range g.Cases {
			for _, e := range c.Entries {
				visit(g, c, e)
			}
		}
	}
}

// Failures counts the runs that failed.
func (r *Results) Failures() (n int) {
	r.each(func(_ *Group, _ *Case, e *Entry) { n += len(e.Runs) - len(e.passed()) })
	return n
}

// DropUnrun drops the cases and the groups that have no run.
func (r *Results) DropUnrun() {
	for _, g := range r.Groups {
		g.Cases = slices.DeleteFunc(g.Cases, func(c *Case) bool {
			return !slices.ContainsFunc(c.Entries, func(e *Entry) bool { return len(e.Runs) > 0 })
		})
	}
	r.Groups = slices.DeleteFunc(r.Groups, func(g *Group) bool { return len(g.Cases) == 0 })
}

// Keep drops all groups but those named.
func (r *Results) Keep(names []string) error {
	for _, name := range names {
		if !slices.ContainsFunc(r.Groups, func(g *Group) bool { return g.Name == name }) {
			return fmt.Errorf("the results have no group %q", name)
		}
	}
	r.Groups = slices.DeleteFunc(r.Groups, func(g *Group) bool { return !slices.Contains(names, g.Name) })
	return nil
}

// Merge adds later results, and returns the names of the cases that they replace.
// A case is replaced whole, so that a ratio is always of runs that took turns.
func (r *Results) Merge(later *Results) (replaced []string, err error) {
	r.Unfinished = r.Unfinished || later.Unfinished
	for _, from := range later.Groups {
		i := slices.IndexFunc(r.Groups, func(g *Group) bool { return g.Name == from.Name })
		if i < 0 {
			r.Groups = append(r.Groups, from)
			continue
		}
		g := r.Groups[i]
		if g.Setup != from.Setup || g.Baseline != from.Baseline {
			return nil, fmt.Errorf("group %s cannot be merged: it has the baseline %q on %q, and then %q on %q",
				g.Name, g.Baseline, g.Setup, from.Baseline, from.Setup)
		}
		for _, c := range from.Cases {
			if i := slices.IndexFunc(g.Cases, func(old *Case) bool { return old.Name == c.Name }); i >= 0 {
				g.Cases[i], replaced = c, append(replaced, g.Name+"/"+c.Name)
			} else {
				g.Cases = append(g.Cases, c)
			}
		}
	}
	return replaced, nil
}

// WriteJSON writes what [Load] reads.
func (r *Results) WriteJSON(w io.Writer) error { return json.NewEncoder(w).Encode(r) }

// Load reads the results of a campaign, or the JSON of a single run.
func Load(path string) (*Results, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	r, err := parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}

func parse(text []byte) (*Results, error) {
	if len(text) > maxFileBytes {
		return nil, fmt.Errorf("results can have at most %d MiB", maxFileBytes>>20)
	}
	var either struct {
		Results
		loadgen.Result
		Steps []struct{} // of a search
	}
	err := json.Unmarshal(text, &either)
	switch r := &either.Results; {
	case r.Version != 0 && r.Version != Version:
		return nil, fmt.Errorf("these results are of version %d, and this loadgen reads version %d", r.Version, Version)
	case err != nil:
		return nil, fmt.Errorf("these are not loadgen's results: %w", err)
	case r.Version == Version:
		return r, r.check()
	case len(either.Steps) > 0:
		return nil, errors.New("this is a search on its own; to report or compare one, run it in a campaign")
	case either.Workload.Name == "":
		return nil, errors.New("these are not loadgen's results: they have no version")
	}
	entry := &Entry{Broker: "broker", Workload: either.Workload, Runs: []Run{{Result: either.Result}}}
	group := &Group{Name: "runs", Title: "Single runs", Cases: []*Case{{Name: either.Workload.Name, Entries: []*Entry{entry}}}}
	return &Results{Version: Version, Title: "loadgen", Groups: []*Group{group}}, nil
}

func (r *Results) check() error {
	for _, g := range r.Groups {
		if g == nil || slices.ContainsFunc(g.Cases, func(c *Case) bool { return c == nil || slices.Contains(c.Entries, nil) }) {
			return errors.New("a group, a case or an entry is null")
		}
	}
	return nil
}
