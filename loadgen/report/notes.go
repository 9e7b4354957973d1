package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

const (
	unfinished  = "The campaign did not finish. These are the runs that did."
	unaccounted = "The messages of the runs that failed are NOT accounted for."
)

// remark is what a reader must know beside an entry's figures, in a few words.
func (e *Entry) remark() string {
	var failed, limited, behind, overflow string
	runs := e.passed()
	if n := len(e.Runs) - len(runs); n > 0 {
		failed = fmt.Sprintf("%d of %d FAILED", n, len(e.Runs))
	}
	if e.typical().limit() != "" {
		limited = "limited by loadgen"
	}
	if r := e.typical().Result; len(runs) > 0 && e.paced() && e.Workload.Backlog == 0 && !r.KeptRate(e.Workload.Rate) {
		behind = "fell behind, at " + figure(r.MessagesPerSecond) + " msg/s"
	}
	if e.typical().Result.LatencyOverflow {
		overflow = "latency too long to measure"
	}
	return join(", ", failed, e.Note, e.outcome(), behind, overflow, limited)
}

// outcome describes what the median run did besides moving messages.
func (e *Entry) outcome() string {
	run := e.typical()
	var recovered, backlog string
	if run.Result.Events.Restarts > 0 {
		recovered = count(run.Result.Recovered) + " recovered, none lost"
	}
	if run.Result.Backlog.Drain > 0 {
		backlog = run.Result.Backlog.String()
	}
	switch found := run.Search; {
	case found.P99 == 0:
		return join(", ", backlog, run.Result.Events.String(), recovered)
	case found.Rate == 0:
		return fmt.Sprintf("no rate held a p99 of %v", found.P99)
	case !found.Converged:
		return "the search met its bounds, so more may hold"
	}
	return ""
}

func (r Run) limit() string {
	if r.Search.P99 > 0 {
		return r.Search.LoadgenLimit
	}
	return r.Result.LoadgenLimit
}

// String is the run in one line.
func (r Run) String() string {
	switch {
	case r.Error != "":
		return "FAILED: " + r.Error
	case r.Result.Events.Restarts > 0:
		return fmt.Sprintf("%10s verified, of which %s were owed at the restart", count(r.Result.Verified), count(r.Result.Recovered))
	}
	return fmt.Sprintf("%10s msg/s, p50 %s µs, p99 %s µs", figure(rate(r)), figure(p50(r)), figure(p99(r)))
}

func count(n uint64) string { return humanize.Comma(int64(n)) }

// problems lists each distinct failure.
func (g *Group) problems() (lines []string) {
	for _, c := range g.Cases {
		for _, e := range c.Entries {
			for _, r := range e.Runs {
				if r.Error != "" {
					lines = appendNew(lines, fmt.Sprintf("%s failed on %s: %s", c.Name, e.Broker, r.Error))
				}
			}
		}
	}
	return lines
}

// notes are the sentences under a group's table: its method, and its accounts.
func (g *Group) notes() []string {
	var products, repeats, lengths, skipped []string
	var published, verified, restarts uint64
	heaps, brokers := false, g.brokers()
	for _, c := range g.Cases {
		for _, e := range c.Entries {
			if e.Skipped != "" {
				skipped = appendNew(skipped, fmt.Sprintf("%s is not run on %s: %s.", cmp.Or(c.Point.Sweep, c.Name), e.Broker, e.Skipped))
			}
			for _, r := range e.passed() {
				if r.Result.Broker != "" {
					products = appendNew(products, e.product(r, brokers))
				}
				repeats = appendNew(repeats, fmt.Sprint(len(e.Runs)))
				lengths = appendNew(lengths, e.length())
				heaps = heaps || heap(r) > 0
				published += r.Result.Published
				verified += r.Result.Verified
				restarts += r.Result.Events.Restarts
			}
		}
	}
	if len(repeats) == 0 && len(g.problems()) > 0 {
		return append([]string{unaccounted}, skipped...)
	} else if len(repeats) == 0 {
		return skipped
	}
	method := fmt.Sprintf("Medians of %s runs of %s.", strings.Join(repeats, " or "), strings.Join(lengths, ", or "))
	if slices.Equal(repeats, []string{"1"}) {
		method = fmt.Sprintf("Single runs of %s.", strings.Join(lengths, ", or "))
	}
	if heaps {
		method += " Heap is the peak of RssAnon, with what a broker has kept from earlier runs."
	}
	accounts := fmt.Sprintf("Every message was accounted for: %s were published, and %s deliveries verified.", count(published), count(verified))
	if restarts > 0 {
		accounts += fmt.Sprintf(" Restarts in mid-run: %d. Every confirmed message outlasted them; an unconfirmed one need not. The figures include the outage.", restarts)
	}
	if len(g.problems()) > 0 {
		accounts = unaccounted
	}
	return append([]string{join(". ", strings.Join(products, "; "), g.Setup, method), accounts}, skipped...)
}

// product says what a broker is, where its name does not.
func (e *Entry) product(r Run, brokers []string) string {
	// A broker with another's name in its own is likely to be the same product.
	kin := slices.ContainsFunc(brokers, func(b string) bool { return strings.HasPrefix(b, e.Broker+"-") })
	if strings.HasPrefix(r.Result.Broker, e.Broker+" ") && !kin {
		return r.Result.Broker
	}
	return e.Broker + " is " + r.Result.Broker
}

func (e *Entry) length() string {
	switch w := e.Workload; {
	case w.Messages > 0 || w.Backlog > 0:
		return count(uint64(max(w.Messages, w.Backlog))) + " messages"
	default:
		return fmt.Sprintf("%v after %v of warm-up", w.Duration, w.Warmup)
	}
}

func appendNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
