package loadgen

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"
)

// A Backlog is the two halves of a run whose consumers start late.
type Backlog struct {
	// Fill is from the first publish to the backlog's last confirm, and Drain
	// from then to its last delivery.
	Fill  time.Duration `json:"fill_ns"`
	Drain time.Duration `json:"drain_ns"`
	// FillPerSecond counts publishes, and DrainPerSecond deliveries.
	FillPerSecond  float64 `json:"fill_per_second"`
	DrainPerSecond float64 `json:"drain_per_second"`
}

// String gives each half's rate and time.
func (b Backlog) String() string {
	return fmt.Sprintf("filled at %s msg/s in %v, drained at %s msg/s in %v",
		humanize.Comma(int64(b.FillPerSecond)), rounded(b.Fill), humanize.Comma(int64(b.DrainPerSecond)), rounded(b.Drain))
}

// workOffBacklog builds the backlog, starts the consumers and waits for them to
// catch up. After a restart it goes on with what is left of that.
func (e *engine) workOffBacklog(ctx context.Context) error {
	quota, aheadLimit := e.quota, e.aheadLimit
	defer func() { e.quota, e.aheadLimit = quota, aheadLimit }()
	e.quota, e.aheadLimit = min(quota, uint64(e.workload.Backlog)), math.MaxUint64

	b := &e.result.Backlog
	if b.Fill == 0 {
		if err := e.loopUntil(ctx, func() bool { return e.published == e.quota && e.unconfirmed() == 0 }); err != nil {
			return err
		}
		b.Fill = e.clock.now()
		b.FillPerSecond = float64(e.published) / b.Fill.Seconds()
	}
	if err := e.startConsumers(); err != nil {
		return err
	}
	if err := e.loopUntil(ctx, e.drained); err != nil {
		return err
	}
	b.Drain = e.clock.now() - b.Fill
	b.DrainPerSecond = float64(e.ledger.delivered) / b.Drain.Seconds()
	return nil
}
