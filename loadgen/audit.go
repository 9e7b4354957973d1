package loadgen

import (
	"context"
	"errors"
	"fmt"
)

// An audit is what is left to prove after the broker has been restarted in the
// middle of a run: that each confirmed message has arrived, or still does. Repeats
// are no fault then, and the ledger checks nothing else.
type audit struct {
	owed map[place]struct{}
}

// auditable reports why a workload's confirmed messages cannot all be asked for.
func (w Workload) auditable() error {
	if w.MaxLength > 0 || w.ReplyTo > 0 || w.Routing == ConsistentHash || w.Persistent && w.Ack == AckAuto {
		return errors.New("a run with a length limit, replies, a consistent hash, or persistent messages and no acks cannot outlast a restart")
	}
	return nil
}

// interrupts reports whether a restart of the broker could have caused err.
func interrupts(ctx context.Context, err error) bool {
	_, mishandled := errors.AsType[*Fault](err)
	return err != nil && !mishandled && ctx.Err() == nil
}

// newAudit lists the persistent messages that were confirmed and not delivered.
func (e *engine) newAudit() *audit {
	a, l := &audit{owed: map[place]struct{}{}}, e.ledger
	for i := 0; i < len(e.publishers) && e.workload.Persistent; i++ {
		p := e.publishers[i]
		for n := range p.sent {
			if !p.answered.has(n) {
				continue
			}
			lane, sequence := p.topology.nthMessage(p.firstRoute, n)
			at := place{p.index, l.lanes[lane], sequence}
			for range l.copies {
				if !l.seen[l.stream(at)].has(sequence) {
					a.owed[at] = struct{}{}
				}
				at.queue++
			}
		}
	}
	return a
}

// audit consumes from the restarted broker until the audit is complete.
func (e *engine) audit(ctx context.Context, addr address, t *topology) (Result, error) {
	a := e.newAudit()
	result := Result{Workload: e.workload, Published: e.published, Verified: e.ledger.delivered, Recovered: uint64(len(a.owed))}
	if len(a.owed) == 0 {
		return result, nil
	}
	next, err := newEngine(e.workload, e.opts, t)
	if err != nil {
		return Result{}, err
	}
	defer next.close()
	next.clock, next.ledger, next.quota, next.phase = e.clock, e.ledger, 0, Draining
	next.ledger.audit, next.movedAt = a, e.clock.now()
	if err := next.connectConsumers(ctx, addr, t); err != nil {
		return Result{}, fmt.Errorf("after the restart: %w", err)
	}
	return result, next.loopUntil(ctx, func() bool { return len(a.owed) == 0 })
}

// arrived takes a delivery during an audit.
func (l *ledger) arrived(c *cursor, p place) {
	if _, owed := l.audit.owed[p]; owed && !c.relays {
		delete(l.audit.owed, p)
		l.delivered++
	}
}

// firstOwed names a message that the audit still waits for.
func (l *ledger) firstOwed() (missing *Fault) {
	for p := range l.audit.owed {
		if missing == nil || p.sequence < missing.Sequence {
			missing = l.fault(Lost, p, fmt.Sprintf("%d confirmed messages did not outlast the restart", len(l.audit.owed)))
		}
	}
	return missing
}
