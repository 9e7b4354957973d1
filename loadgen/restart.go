package loadgen

import (
	"context"
	"errors"
	"fmt"
)

// maxFruitlessRestarts is how often in a row a run takes the broker back and
// loses it again with no delivery between.
const maxFruitlessRestarts = 10

// CheckRestart reports why [Run] would refuse w with [Options.Restarted]: its
// confirmed messages cannot all be asked for.
func (w Workload) CheckRestart() error {
	if w.MaxLength > 0 || w.ReplyTo > 0 || w.Routing == ConsistentHash || w.Cycle != "" || w.Persistent && w.Ack == AckAuto {
		return errors.New("a run with a length limit, replies, a consistent hash, cycles, or persistent messages and no acks cannot outlast a restart")
	}
	return nil
}

// interrupts reports whether a restart of the broker could have caused err.
func interrupts(ctx context.Context, err error) bool {
	_, mishandled := errors.AsType[*Fault](err)
	return err != nil && !mishandled && ctx.Err() == nil
}

// throughRestarts calls do, and calls it again at the broker's new address each
// time that a restart interrupts it.
func (e *engine) throughRestarts(ctx context.Context, addr *address, do func() error) error {
	for fruitless := 0; ; fruitless++ {
		delivered := e.ledger.delivered
		cause := do()
		if e.opts.Restarted == nil || !interrupts(ctx, cause) {
			return cause
		}
		if e.ledger.delivered > delivered {
			fruitless = 0
		} else if fruitless >= maxFruitlessRestarts {
			return fmt.Errorf("after %d restarts without a delivery: %w", fruitless, cause)
		}
		hostPort, err := e.opts.Restarted(cause)
		if err != nil {
			return err
		}
		addr.hostPort = hostPort
		e.noteRestart()
	}
}

func (e *engine) noteRestart() {
	e.result.Events.Restarts++
	e.ledger.openAudit(e.publishers)
	e.opts.BrokerPID, e.windowStart.brokerCPU = 0, 0 // That process is gone.
	if e.opts.EndAtRestart {
		e.phase, e.quota = Draining, e.published
	}
}
