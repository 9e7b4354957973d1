package loadgen

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"
)

// A cycleEnd is a cycler's report of one cycle.
type cycleEnd struct {
	took time.Duration
	err  error
}

// runCycles is run for a workload of cycles. Those are made of blocking calls,
// so each cycler has a goroutine, and the engine only starts and counts them.
func (e *engine) runCycles(ctx context.Context, addr address, t *topology) error {
	n := e.workload.Publishers
	starts, ends := make(chan struct{}, n), make(chan cycleEnd, n)
	var cyclers sync.WaitGroup
	defer cyclers.Wait()
	defer close(starts)
	for i := range n {
		c, err := newCycler(ctx, addr, e.workload, t, i, e.opts.StallTimeout)
		if err != nil {
			return fmt.Errorf("publisher %d: %w", i, err)
		}
		cyclers.Go(func() {
			defer c.close(ctx)
			for range starts {
				began := time.Now()
				err := c.cycle(ctx)
				ends <- cycleEnd{time.Since(began), blame(fmt.Sprint("publisher ", i), err)}
			}
		})
	}
	e.begin()
	if err := e.countCycles(ctx, starts, ends); err != nil {
		return err
	}
	e.busy = e.result.CPUShare / float64(min(n, runtime.GOMAXPROCS(0)))
	e.sumUp()
	return nil
}

func (e *engine) countCycles(ctx context.Context, starts chan<- struct{}, ends <-chan cycleEnd) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	if err := e.check(ctx, e.clock.now()); err != nil {
		return err
	}
	for running := 0; ; {
		for ; running < cap(starts) && e.published+uint64(running) < e.quota; running++ {
			starts <- struct{}{}
		}
		if running == 0 {
			return e.endCountedWindow()
		}
		select {
		case <-timer.C:
			if err := e.check(ctx, e.clock.now()); err != nil {
				return err
			}
			timer.Reset(e.nextCheck - e.clock.now())
		case end := <-ends:
			if end.err != nil {
				return end.err
			}
			running--
			e.published++
			e.ledger.delivered++
			e.latency.record(tickAt(end.took))
		}
	}
}
