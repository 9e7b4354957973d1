package loadgen

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Limits of a search.
const (
	// DefaultSearchSteps is the default for [SearchOptions.MaxSteps].
	DefaultSearchSteps = 12
	// MaxSearchSteps is the most that it can be.
	MaxSearchSteps = 100
	// DefaultSearchTime is the default for [SearchOptions.MaxTime].
	DefaultSearchTime = 10 * time.Minute

	// A search ends when the rates that held and failed are within this share of each other.
	searchPrecision = 0.03
	// A search climbs to the full rate in so many even steps, which gives a chart its points.
	searchRungs = 5
)

// SearchOptions are the goal and the bounds of a [Search]. Only P99 must be set.
type SearchOptions struct {
	// P99 is the latency that 99% of deliveries must keep to.
	P99 time.Duration `json:"p99_ns"`
	// MaxRate is the highest rate to offer. If it is zero, a first run at full
	// speed finds the scale. That run is not a step.
	MaxRate int `json:"max_rate,omitempty"`
	// MaxSteps is the most rates to try.
	MaxSteps int `json:"max_steps,omitempty"`
	// MaxTime is when the last step may start.
	MaxTime time.Duration `json:"max_time_ns,omitempty"`
}

// Validate reports the first field that is out of range.
func (o SearchOptions) Validate() error {
	switch {
	case o.P99 <= 0:
		return fmt.Errorf("the p99 to search for must be positive, not %v", o.P99)
	case o.MaxRate < 0 || o.MaxRate > maxRatePerSec:
		return fmt.Errorf("a search's highest rate must be from 0 to %d, not %d", maxRatePerSec, o.MaxRate)
	case o.MaxSteps < 0 || o.MaxSteps > MaxSearchSteps:
		return fmt.Errorf("a search's steps must be from 0 to %d, not %d", MaxSearchSteps, o.MaxSteps)
	case o.MaxTime < 0:
		return fmt.Errorf("a search's time must not be negative, but is %v", o.MaxTime)
	}
	return nil
}

// A SearchStep is one paced run. Its rates count publishes a second.
type SearchStep struct {
	Offered  int     `json:"offered"`
	Achieved float64 `json:"achieved"`
	Latency  Latency `json:"latency"`
	// Held says that the step kept both its rate and the p99.
	Held bool `json:"held"`
	// LoadgenLimit is the run's [Result.LoadgenLimit].
	LoadgenLimit string `json:"loadgen_limit,omitempty"`
}

// A SearchResult is the outcome of a [Search].
type SearchResult struct {
	P99 time.Duration `json:"p99_ns"`
	// Rate is the highest that held, or zero if none did.
	Rate int `json:"rate"`
	// Converged says that a rate just above it failed. Otherwise the search met
	// one of its bounds first.
	Converged bool `json:"converged"`
	// LoadgenLimit is that of the lowest rate that failed. If it is set, the
	// broker may hold more than Rate.
	LoadgenLimit string `json:"loadgen_limit,omitempty"`
	// Steps are in the order that they ran.
	Steps []SearchStep `json:"steps"`
}

// Search finds the highest rate that holds a p99. It climbs until a rate fails,
// and then halves the gap. run makes one run with that [Workload.Rate].
//
// If a run fails, Search returns its error along with the steps before it.
func Search(ctx context.Context, opts SearchOptions, run func(ctx context.Context, rate int) (Result, error)) (SearchResult, error) {
	found := SearchResult{P99: opts.P99}
	if err := opts.Validate(); err != nil {
		return found, err
	}
	end := time.Now().Add(cmp.Or(opts.MaxTime, DefaultSearchTime))
	scale, ceiling := opts.MaxRate, cmp.Or(opts.MaxRate, maxRatePerSec)
	if scale == 0 {
		full, err := run(ctx, 0)
		if err != nil {
			return found, fmt.Errorf("at full speed: %w", err)
		}
		scale = int(full.publishRate())
	}
	rung := max(1, (scale+searchRungs-1)/searchRungs)

	failed := 0 // the lowest rate that has
	for range cmp.Or(opts.MaxSteps, DefaultSearchSteps) {
		rate := min(nextRate(found.Rate, failed, rung), ceiling)
		if err := found.try(ctx, rate, run); err != nil {
			return found, fmt.Errorf("at %d messages a second: %w", rate, err)
		}
		if last := found.Steps[len(found.Steps)-1]; last.Held {
			found.Rate = rate
		} else {
			failed, found.LoadgenLimit = rate, last.LoadgenLimit
		}
		found.Converged = failed > 0 && failed-found.Rate <= max(1, int(searchPrecision*float64(failed)))
		if found.Converged || found.Rate == ceiling || !time.Now().Before(end) {
			break
		}
	}
	return found, nil
}

// try adds the steps at one rate. If only the tail was too slow, the rate gets a
// second run: one pause of the machine would otherwise cap the whole search.
func (s *SearchResult) try(ctx context.Context, rate int, run func(context.Context, int) (Result, error)) error {
	for range 2 {
		r, err := run(ctx, rate)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		mostly := r.KeptRate(rate) && r.Latency.P50 <= s.P99 && !r.LatencyOverflow
		held := mostly && r.Latency.P99 <= s.P99
		s.Steps = append(s.Steps, SearchStep{rate, r.publishRate(), r.Latency, held, r.LoadgenLimit})
		if held || !mostly {
			break
		}
	}
	return nil
}

// nextRate takes the highest rate that held and the lowest that failed, or zeros.
func nextRate(held, failed, rung int) int {
	switch {
	case failed == 0:
		return held + rung
	case held == 0:
		return max(1, failed/4) // The answer may be orders of magnitude lower.
	}
	return (held + failed) / 2
}

// String is a table of the steps and the answer, for people.
func (s SearchResult) String() string {
	var b strings.Builder
	const row = "%12s %12s %9v %9v  %s\n"
	fmt.Fprintf(&b, row, "offered/s", "achieved/s", "p50", "p99", "outcome")
	for _, step := range s.Steps {
		outcome := "failed"
		if step.Held {
			outcome = "held"
		}
		fmt.Fprintf(&b, row, humanize.Comma(int64(step.Offered)), humanize.Comma(int64(step.Achieved+0.5)),
			rounded(step.Latency.P50), rounded(step.Latency.P99), outcome)
	}
	switch rate := humanize.Comma(int64(s.Rate)); {
	case s.Rate == 0:
		fmt.Fprintf(&b, "no rate that was tried holds a p99 of %v\n", s.P99)
	case s.Converged && s.LoadgenLimit != "":
		fmt.Fprintf(&b, "at least %s msg/s hold a p99 of %v\n", rate, s.P99)
	case s.Converged:
		fmt.Fprintf(&b, "%s msg/s is the highest rate that holds a p99 of %v\n", rate, s.P99)
	default:
		fmt.Fprintf(&b, "at least %s msg/s hold a p99 of %v; the search met its bounds\n", rate, s.P99)
	}
	if s.LoadgenLimit != "" {
		fmt.Fprintf(&b, "the limit was loadgen, not the broker: %s\n", s.LoadgenLimit)
	}
	return b.String()
}
