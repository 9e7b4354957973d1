package broker

import "sync/atomic"

// A budget divides the memory that clients can tie up into shares. Queues' tails
// get what those leave unused, since all of it counts in the pool, and tails
// spill as that fills.
type budget struct {
	bodies       share // large ones, that are on their way in
	transactions share
	sessions     share // channels, consumers and unacked deliveries
	topology     share // queues, exchanges and bindings

	extraBodies  atomic.Int64 // the bytes of large bodies that were let in past their share
	bodiesWanted atomic.Bool  // a session waits for that share
	consuming    atomic.Int64 // the sessions that have consumers
}

func (bu *budget) divide(bytes int64) {
	bu.bodies.limit, bu.transactions.limit, bu.sessions.limit, bu.topology.limit = bytes/2, bytes/2, bytes/4, bytes/4*3
}

// A share is a part of the budget, in bytes.
type share struct {
	used  atomic.Int64
	limit int64
}

// admits reports whether one holder may have that much, after adding more to the
// share. It may have no more than is then left for all others, so that greedy
// holders get less and less, and modest ones find room beside them.
func (sh *share) admits(held, more int64) bool { return held+more <= sh.limit-sh.used.Load()-more }

// scarce reports whether the share is nearly used up.
func (sh *share) scarce() bool { return sh.used.Load() > sh.limit/8*7 }

// charge counts memory that is not in buffers, or with a negative size frees it.
func (b *Broker) charge(sh *share, size int64) {
	sh.used.Add(size)
	b.Pool().Charge(size)
}

// MemoryUse is how many bytes of the memory budget are in use, and by what.
type MemoryUse struct {
	// Total includes the rest, and also queues' tails and connections' buffers.
	Budget, Total int64
	// Bodies are large ones on their way in. Pinned are those that wait to be written.
	Bodies, Pinned int64
	Transactions   int64
	// Sessions is channels, consumers and unacked deliveries.
	Sessions int64
	// Topology is queues, exchanges and bindings.
	Topology int64
}

// MemoryUse returns the use of the memory budget. Any goroutine may call it.
func (b *Broker) MemoryUse() MemoryUse {
	bu := &b.budget
	return MemoryUse{
		Budget: b.cfg.Storage.MemoryBudget, Total: b.Pool().UsedBytes(),
		Bodies: bu.bodies.used.Load() + bu.extraBodies.Load(), Pinned: b.Pool().PinnedBytes(),
		Transactions: bu.transactions.used.Load(), Sessions: bu.sessions.used.Load(), Topology: bu.topology.used.Load(),
	}
}
