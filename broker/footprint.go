package broker

import (
	"strings"

	"github.com/leveretmq/leveret/codec"
)

// About what the objects of the topology take, beyond their names and arguments.
const (
	queueBytes    = 2 << 10
	levelBytes    = 512 // the log of one priority
	exchangeBytes = 1536
	bindingBytes  = 384
	wordBytes     = 64 // of a key, in a topic exchange's trie
	// A headers exchange makes a node for each field, which can be a few bytes long.
	conditionBytesPerByte = 16
)

func queueFootprint(name string, arguments codec.Table) int64 {
	levels := min(max(intArgument(arguments, "x-max-priority"), 0), 1<<levelBits)
	return int64(queueBytes+len(name)+len(arguments)) + levels*levelBytes
}

func exchangeFootprint(name string, arguments codec.Table) int64 {
	return int64(exchangeBytes + len(name) + len(arguments))
}

func (bd binding) footprint() int64 {
	size := bindingBytes + len(bd.key) + len(bd.arguments)
	if bd.source.byTopic {
		size += wordBytes * strings.Count(bd.key, ".")
	} else if bd.source.byContent {
		size += conditionBytesPerByte * len(bd.arguments)
	}
	return int64(size)
}

// checkFootprint checks that the topology may grow by an object. A large one is
// refused first, which leaves room for ordinary ones. What was stored is restored
// without this check. The topology lock is held.
func (b *Broker) checkFootprint(object string, size int64) error {
	if sh := &b.budget.topology; !sh.admits(0, size) {
		return errorf(PreconditionFailed, "no memory for another %s: queues, exchanges and bindings take %d bytes of %d, "+
			"which is three quarters of the memory budget", object, sh.used.Load(), sh.limit)
	}
	return nil
}

func (b *Broker) chargeEndpoint(e *endpoint, size int64) {
	b.charge(&b.budget.topology, size-e.footprint)
	e.footprint = size
}

// chargeRemains charges for a deleted queue for as long as unacked deliveries keep
// it in memory. Its mutex is held.
func (q *Queue) chargeRemains() {
	if remains := q.deleted && q.unacked > 0; remains != q.remains {
		b, size := q.vhost.broker, queueFootprint(q.spec.Name, q.arguments)
		if q.remains = remains; !remains {
			size = -size
		}
		b.charge(&b.budget.topology, size)
	}
}
