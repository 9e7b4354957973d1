package broker

import (
	"slices"
	"sync/atomic"

	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
)

// admission is a session's standing as a publisher. It is its loop's.
type admission struct {
	allowanceUsed int
	onAllowance   bool // its last publish was admitted in spite of congestion
	reservedBytes int
	extraBytes    int // those of them that are past the share for bodies

	blocked       atomic.Bool
	notifyBlocked func(reason string)
}

// Admit returns what the session must wait for before it starts on another
// publish, while memory, the disk or its loop's dead-lettering is behind.
func (s *Session) Admit() Wait {
	lp := s.loop
	if !lp.congested() {
		s.allowanceUsed, s.onAllowance = 0, false
		return nil
	}
	s.noteAlarms()
	if s.onAllowance = s.reservedBytes+s.unacked > 0 && s.allowanceCovers(0); s.onAllowance {
		return nil
	}
	return s.untilUncongested()
}

func (s *Session) untilUncongested() Wait {
	return s.notingAlarms(func() bool { return !s.loop.congested() })
}

// notingAlarms returns a wait, which may be nil, during which the session is told of an alarm.
func (s *Session) notingAlarms(over Wait) Wait {
	if over == nil {
		return nil
	}
	return func() bool {
		if over() {
			return true
		}
		s.noteAlarms()
		return false
	}
}

// keepsUp is what the publishers of a deep backlog wait for, so that its memory stays flat.
func (q *Queue) keepsUp() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return !slices.ContainsFunc(q.logs, func(log *segment.Log) bool { return log != nil && log.Lags() })
}

func (lp *Loop) congested() bool {
	return lp.broker.store.Congested() || lp.behind() || lp.turnedAwayBytes*32 > lp.broker.cfg.Storage.MemoryBudget
}

func (s *Session) allowanceCovers(size int) bool {
	b := s.loop.broker
	return s.allowanceUsed+size < allowanceBytes && b.alarms.allowed.Load()+int64(size) < diskAllowanceBytes
}

// spendAllowance counts a publish that was admitted in spite of congestion.
func (s *Session) spendAllowance(p *parcel) {
	size := len(p.Envelope) + len(p.Body) + deliveryOverheadBytes
	if s.allowanceUsed += size; s.loop.broker.store.LowOnSpace() {
		s.loop.broker.alarms.allowed.Add(int64(size * max(len(p.queues), 1)))
	}
}

// Reserve returns a buffer for a large body that is about to arrive, or what to
// wait for before asking again.
//
// Those bodies share half of the budget with the ones that wait to be written to
// consumers. One body at a time may go past that, so that any size gets its turn.
func (s *Session) Reserve(bodySize uint64) (*buffer.Buffer, Wait, error) {
	if bodySize > MaxBodyBytes {
		return nil, nil, errorf(PreconditionFailed, "message size %d is larger than configured max size %d", bodySize, MaxBodyBytes)
	}
	b, size := s.loop.broker, int64(bodySize)
	if b.store.LowOnSpace() && !s.allowanceCovers(int(size)) {
		if s.reservedBytes > 0 {
			return nil, nil, errorf(ResourceExhausted, "no disk space for a body of %d bytes while this connection is inside another", size)
		}
		return nil, s.untilUncongested(), nil
	}
	switch bu := &b.budget; {
	case claim(&bu.bodies.used, size, b.bodyFits):
	case claim(&bu.extraBodies, size, s.extraFits):
		s.extraBytes += int(size)
	case s.reservedBytes > 0:
		return nil, nil, errorf(ResourceExhausted, "no memory for a body of %d bytes while this connection is inside bodies of %d", size, s.reservedBytes)
	default:
		return nil, s.untilFits(size), nil
	}
	s.reservedBytes += int(size)
	return b.Pool().Get(int(size)), nil, nil
}

// claim adds to a sum, if that passes a test.
func claim(sum *atomic.Int64, size int64, fits func(sum, size int64) bool) bool {
	for before := sum.Load(); fits(before, size); before = sum.Load() {
		if sum.CompareAndSwap(before, before+size) {
			return true
		}
	}
	return false
}

// bodyFits lets a body take no more than it leaves, so that bodies of one size
// cannot keep out those of half that size.
func (b *Broker) bodyFits(receiving, size int64) bool {
	return 2*size <= b.budget.bodies.limit-receiving-b.Pool().PinnedBytes()
}

func (s *Session) extraFits(extra, size int64) bool {
	if s.reservedBytes > 0 {
		return extra+size <= overdraftBytes
	}
	return extra == 0 && !s.loop.broker.OverPinned()
}

func (s *Session) untilFits(size int64) Wait {
	b, bu := s.loop.broker, &s.loop.broker.budget
	return func() bool {
		if !bu.bodiesWanted.Load() {
			bu.bodiesWanted.Store(true)
		}
		return b.bodyFits(bu.bodies.used.Load(), size) || s.extraFits(bu.extraBodies.Load(), size)
	}
}

// Unreserve ends a reservation, when the body has arrived or never will.
func (s *Session) Unreserve(size int) {
	bu, extra := &s.loop.broker.budget, min(size, s.extraBytes)
	s.reservedBytes, s.extraBytes = s.reservedBytes-size, s.extraBytes-extra
	bu.extraBodies.Add(-int64(extra))
	bu.bodies.used.Add(-int64(size - extra))
	s.loop.broker.BodyReleased()
}

// BodyReleased wakes the sessions that wait for memory for a large body. Call it
// after unpinning one.
func (b *Broker) BodyReleased() {
	if b.budget.bodiesWanted.Load() && b.budget.bodiesWanted.Swap(false) {
		b.wakeWaiters()
	}
}

// BodiesWanted reports whether a session has had to wait for memory for a large
// body, since any was last released.
func (b *Broker) BodiesWanted() bool { return b.budget.bodiesWanted.Load() }

// OverPinned reports whether large bodies that wait to be written take over half
// of the share for bodies.
func (b *Broker) OverPinned() bool { return b.Pool().PinnedBytes() > b.budget.bodies.limit/2 }
