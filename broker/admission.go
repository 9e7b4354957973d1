package broker

import "github.com/leveretmq/leveret/segment/buffer"

// Admit returns what the session must wait for before it starts on another
// publish, while memory, the disk or its loop's dead-lettering is behind.
func (s *Session) Admit() Wait {
	lp := s.loop
	if !lp.congested() {
		s.allowanceUsed = 0
		return nil
	}
	if s.reservedBytes+s.unacked > 0 && s.allowanceUsed < allowanceBytes {
		return nil
	}
	return func() bool { return !lp.congested() }
}

func (lp *Loop) congested() bool {
	return lp.broker.store.Congested() || lp.behind() || lp.turnedAwayBytes*32 > lp.broker.cfg.Storage.MemoryBudget
}

// Reserve returns a buffer for a large body that is about to arrive, or what to
// wait for before asking again. Those bodies get half of the memory budget, so
// that small messages still pass; one alone may be larger.
func (s *Session) Reserve(bodySize uint64) (*buffer.Buffer, Wait, error) {
	if bodySize > MaxBodyBytes {
		return nil, nil, errorf(PreconditionFailed, "message size %d is larger than configured max size %d", bodySize, MaxBodyBytes)
	}
	b, size := s.loop.broker, int(bodySize)
	share := b.cfg.Storage.MemoryBudget / 2
	if s.reservedBytes > 0 {
		share += overdraftBytes
	}
	for receiving := b.receivingBytes.Load(); fits(size, receiving, share); receiving = b.receivingBytes.Load() {
		if b.receivingBytes.CompareAndSwap(receiving, receiving+int64(size)) {
			s.reservedBytes += size
			return b.Pool().Get(size), nil, nil
		}
	}
	if s.reservedBytes > 0 {
		return nil, nil, errorf(ResourceExhausted, "no memory for a body of %d bytes while this connection is inside bodies of %d", size, s.reservedBytes)
	}
	return nil, b.untilFits(size, share), nil
}

func fits(size int, receiving, share int64) bool {
	return receiving == 0 || receiving+int64(size) <= share
}

func (b *Broker) untilFits(size int, share int64) Wait {
	return func() bool {
		b.reserveWanted.Store(true)
		return fits(size, b.receivingBytes.Load(), share)
	}
}

// Unreserve ends a reservation, when the body has arrived or never will.
func (s *Session) Unreserve(size int) {
	b := s.loop.broker
	s.reservedBytes -= size
	b.receivingBytes.Add(-int64(size))
	if b.reserveWanted.Swap(false) {
		b.wakeWaiters()
	}
}
