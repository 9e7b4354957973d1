package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/plain"
)

const (
	// DefaultTolerance is the share by which a rate or a CPU time may worsen.
	DefaultTolerance = 0.05
	// Latency and memory vary more from run to run, and get so many times that.
	unsteady = 5
	// A small heap moves by this much with the timing of the garbage collector.
	heapSlackMiB = 16
)

// A Comparison sets new results beside old ones.
type Comparison struct {
	// Failures counts the regressions, and the entries that could not be compared.
	Failures int

	tolerance float64
	compared  int
	table     table
	notes     []string
}

// Compare judges each entry of old that is of one of the brokers, or of any if
// none is named. A figure has regressed if its median is worse by more than the
// tolerance, and each new run is worse than each old one.
func Compare(old, latest *Results, brokers []string, tolerance float64) *Comparison {
	c := &Comparison{tolerance: tolerance, table: table{Columns: []column{
		{"workload", true}, {"broker", true}, {"figure", true}, {Heading: "old"}, {}, {Heading: "new"}, {}, {Heading: "change"}, {Text: true},
	}}}
	type key struct{ workload, broker string }
	chosen := func(e *Entry) bool {
		return len(e.Runs) > 0 && (len(brokers) == 0 || slices.ContainsFunc(brokers, func(b string) bool { return strings.EqualFold(b, e.Broker) }))
	}
	unmatched, setups := map[key]*Entry{}, map[string]string{}
	latest.each(func(g *Group, in *Case, e *Entry) {
		if setups[g.Name] = g.Setup; chosen(e) {
			unmatched[key{g.Name + "/" + in.Name, e.Broker}] = e
		}
	})
	old.each(func(g *Group, in *Case, e *Entry) {
		if !chosen(e) {
			return
		}
		k := key{g.Name + "/" + in.Name, e.Broker}
		if setup, ok := setups[g.Name]; ok && setup != g.Setup {
			c.notes = appendNew(c.notes, fmt.Sprintf("The setups differ: %q, and then %q.", g.Setup, setup))
		}
		c.judge(k.workload, e, unmatched[k])
		delete(unmatched, k)
	})
	latest.each(func(g *Group, in *Case, e *Entry) {
		if name := g.Name + "/" + in.Name; unmatched[key{name, e.Broker}] != nil {
			c.judge(name, &Entry{Broker: e.Broker}, e)
		}
	})
	for _, name := range brokers {
		has := func(g *Group) bool {
			return slices.ContainsFunc(g.brokers(), func(b string) bool { return strings.EqualFold(b, name) })
		}
		if !slices.ContainsFunc(old.Groups, has) && !slices.ContainsFunc(latest.Groups, has) {
			c.Failures++
			c.notes = append(c.notes, fmt.Sprintf("Neither result has a broker %q.", name))
		}
	}
	if latest.Unfinished {
		c.Failures++
		c.notes = append(c.notes, "The new campaign did not finish.")
	}
	if c.compared == 0 {
		c.Failures = max(1, c.Failures)
		c.notes = append(c.notes, "Nothing could be compared.")
	}
	return c
}

func (c *Comparison) judge(name string, old, latest *Entry) {
	verdict := func(bad bool, text string) {
		c.add(row{[]string{name, old.Broker, "", "", "", "", "", "", text}, true, bad})
	}
	switch {
	case latest == nil:
		verdict(true, "MISSING from the new results")
	case len(latest.passed()) < len(latest.Runs):
		verdict(true, "FAILED: "+latest.Runs[slices.IndexFunc(latest.Runs, func(r Run) bool { return r.Error != "" })].Error)
	case len(old.passed()) == 0:
		verdict(false, "no old figures")
	case len(differences(old, latest)) > 0:
		verdict(true, "NOT COMPARABLE: "+strings.Join(differences(old, latest), ", "))
	case old.Restart != "":
		c.compared++
		verdict(false, "nothing lost")
	default:
		c.compared++
		c.judgeFigures(name, old, latest)
	}
}

func (c *Comparison) judgeFigures(name string, old, latest *Entry) {
	if min(len(old.passed()), len(latest.Runs)) < 3 {
		c.notes = appendNew(c.notes, "Some figures have under three runs, which say little of the noise.")
	}
	if old.typical().limit()+latest.typical().limit() != "" {
		c.notes = append(c.notes, fmt.Sprintf("%s on %s was limited by loadgen, so its rate and latency say little of the broker.", name, old.Broker))
	}
	broker := old.Broker
	for _, f := range []struct {
		name             string
		metric           metric
		tolerance, slack float64
		judged, higher   bool // is better
	}{
		{"msg/s", rate, c.tolerance, 0, true, true},
		// At full speed, latency is only the time behind other messages.
		{"p50 µs", p50, unsteady * c.tolerance, 0, old.paced(), false},
		{"p99 µs", p99, unsteady * c.tolerance, 0, old.paced(), false},
		{"CPU µs/msg", brokerCost, c.tolerance, 0, old.Search.P99 == 0, false},
		{"heap MiB", heap, unsteady * c.tolerance, heapSlackMiB, old.Search.P99 == 0, false},
	} {
		a, b := old.sample(f.metric), latest.sample(f.metric)
		if a.median <= 0 {
			continue
		}
		margin := max(f.tolerance*a.median, f.slack)
		rose, fell := b.median > a.median+margin && b.low > a.high, b.median < a.median-margin && b.high < a.low
		verdict, bad := "", false
		switch {
		case !f.judged:
			verdict = "not judged"
		case b.median <= 0 && !f.higher:
			verdict, bad = "MISSING from the new results", true
		case rose && !f.higher || fell && f.higher:
			verdict, bad = "REGRESSION", true
		case rose || fell:
			verdict = "better"
		}
		change := fmt.Sprintf("%+.1f%%", 100*(b.median/a.median-1))
		c.add(row{[]string{name, broker, f.name, figure(a.median), a.spread(), figure(b.median), b.spread(), change, verdict}, name != "", bad})
		name, broker = "", ""
	}
}

func (c *Comparison) add(r row) {
	if c.table.Rows = append(c.table.Rows, r); r.Bad {
		c.Failures++
	}
}

// differences names the settings in which two entries differ, but for the length of a run.
func differences(old, latest *Entry) (found []string) {
	a, b := old.shape(), latest.shape()
	all := maps.Clone(a)
	maps.Copy(all, b)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if !reflect.DeepEqual(a[key], b[key]) {
			found = append(found, fmt.Sprintf("%s was %v and is %v", key, orUnset(a[key]), orUnset(b[key])))
		}
	}
	return found
}

func orUnset(value any) any {
	if value == nil {
		return "unset"
	}
	return value
}

// shape goes by way of JSON, so that it has every field that a workload has.
func (e *Entry) shape() map[string]any {
	w := e.Workload
	w.Name, w.Warmup, w.Duration = "", 0, 0
	shape := map[string]any{"search's p99": e.Search.P99, "restart": e.Restart, "native": e.typical().Result.Native}
	if e.Search.P99 > 0 {
		delete(shape, "native") // A search in which nothing held has no result to say.
	}
	text, _ := json.Marshal(w) // It has only plain fields.
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	_ = decoder.Decode(&shape)
	return shape
}

// Write writes the comparison for a terminal, with the rule that it was judged by.
func (c *Comparison) Write(w io.Writer) error {
	text := c.table.String() + "\n"
	for _, note := range c.notes {
		text += plain.Text(note) + "\n"
	}
	_, err := fmt.Fprintf(w, "%sA regression is a median that is worse by over %.3g%%, with each new run worse than each old one.\n"+
		"Latency is allowed %.3g%%, and the heap that or %d MiB.\n", text, 100*c.tolerance, 100*unsteady*c.tolerance, heapSlackMiB)
	return err
}
