package loadgen

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"
)

// A modelBroker takes at most capacity messages a second, and is slow above knee.
type modelBroker struct {
	capacity, knee int
	limit          string // reported when it is over capacity
	offered        []int
}

func (b *modelBroker) run(_ context.Context, rate int) (r Result, _ error) {
	b.offered = append(b.offered, rate)
	r.Workload = Workload{Routing: Fanout, Queues: 3}
	if r.Latency.P99 = time.Millisecond; rate > b.knee {
		r.Latency.P99++
		r.Latency.P50 = r.Latency.P99
	}
	if rate == 0 || rate > b.capacity {
		rate, r.LoadgenLimit = b.capacity, b.limit
	}
	r.MessagesPerSecond = 3 * float64(rate)
	return r, nil
}

func TestASearchFindsTheKnee(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		b := modelBroker{capacity: rapid.IntRange(1, 20_000_000).Draw(t, "capacity")}
		b.knee = rapid.IntRange(0, b.capacity).Draw(t, "knee")
		s, err := Search(context.Background(), SearchOptions{P99: time.Millisecond, MaxSteps: 25}, b.run)
		if err != nil || !s.Converged || s.Rate > b.knee || float64(s.Rate) < 0.97*float64(b.knee) {
			t.Fatalf("%v\n%v", err, s)
		}
		for i, step := range s.Steps {
			if step.Offered != b.offered[i+1] || step.Achieved != float64(min(step.Offered, b.capacity)) || step.Held != (step.Offered <= b.knee) {
				t.Fatalf("step %d is %+v", i, step)
			}
		}
	})
}

func TestASearchSaysWhatEndedIt(t *testing.T) {
	for want, test := range map[string]struct {
		opts   SearchOptions
		broker modelBroker
		runs   int
	}{
		"\nat least 1,025 msg/s .* 1ms\nthe limit was loadgen.*: busy\n$": {SearchOptions{}, modelBroker{capacity: 1000, knee: 1e6, limit: "busy"}, 10},
		"\n500 msg/s is the highest .* 1ms\n$":                            {SearchOptions{}, modelBroker{capacity: 1000, knee: 500, limit: "busy"}, 8},
		"\nat least 503 msg/s":                                            {SearchOptions{MaxRate: 503}, modelBroker{capacity: 1000, knee: 1000}, 5},
		"\nat least 400 msg/s":                                            {SearchOptions{MaxSteps: 2}, modelBroker{capacity: 1000, knee: 1000}, 3},
		"\nno rate":                                                       {SearchOptions{}, modelBroker{capacity: 1000}, 6},
	} {
		test.opts.P99 = time.Millisecond
		s, err := Search(t.Context(), test.opts, test.broker.run)
		if wantMatch(t, errors.New(s.String()), want); err != nil || len(test.broker.offered) != test.runs {
			t.Errorf("%s: offered %v: %v", want, test.broker.offered, err)
		}
	}
}

func TestOnePauseDoesNotCapASearch(t *testing.T) {
	b := modelBroker{capacity: 1000, knee: 1000}
	s, err := Search(t.Context(), SearchOptions{P99: time.Millisecond, MaxRate: 1000, MaxSteps: 5}, func(ctx context.Context, rate int) (Result, error) {
		r, err := b.run(ctx, rate)
		if len(b.offered) == 1 || rate == 1000 {
			r.Latency.P99 = time.Second
		}
		return r, err
	})
	if want := []int{200, 200, 400, 600, 800, 1000, 1000}; err != nil || s.Rate != 800 || !slices.Equal(b.offered, want) || len(s.Steps) != len(want) {
		t.Errorf("%v\n%v", err, s)
	}
}

func TestASearchStartsNoStepAfterItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := modelBroker{capacity: 1000, knee: 1000}
		s, err := Search(t.Context(), SearchOptions{P99: time.Second, MaxTime: time.Minute}, func(ctx context.Context, rate int) (Result, error) {
			time.Sleep(25 * time.Second)
			return b.run(ctx, rate)
		})
		if err != nil || len(s.Steps) != 2 || s.Converged {
			t.Errorf("%v\n%v", err, s)
		}
	})
}

func TestAFailedSearchKeepsItsSteps(t *testing.T) {
	b := modelBroker{capacity: 1000, knee: 1000}
	s, err := Search(t.Context(), SearchOptions{P99: time.Second}, func(ctx context.Context, rate int) (Result, error) {
		if rate > 500 {
			return Result{}, errors.New("lost")
		}
		return b.run(ctx, rate)
	})
	if wantMatch(t, err, "^at 600 messages a second: lost$"); len(s.Steps) != 2 {
		t.Errorf("got %v", s)
	}
	_, err = Search(t.Context(), SearchOptions{}, b.run)
	wantMatch(t, err, "p99 .* must be positive")
}
