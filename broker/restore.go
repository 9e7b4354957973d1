package broker

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/segment"
)

// restoreEach restores stored rows. It takes those that fail out of the list, and
// notes why. Only damage makes such rows: SQLite does not notice a changed value.
func restoreEach[Row any](b *Broker, rows *[]Row, restore func(Row) error) {
	*rows = slices.DeleteFunc(*rows, func(row Row) bool {
		err := restore(row)
		if err != nil {
			b.faults = append(b.faults, err)
		}
		return err != nil
	})
}

// restoreTopology builds the topology that was stored, and returns its queues by id.
func (b *Broker) restoreTopology(t *meta.Topology) map[uint64]*Queue {
	b.lastQueueID = t.LastQueueID
	b.restoreAccess(t)
	restoreEach(b, &t.Exchanges, func(e meta.Exchange) error {
		v := b.vhosts[e.VHost]
		if v == nil || codec.Table(e.Arguments).Validate() != nil || matchers[matchingType(e.Type, e.Arguments)] == nil {
			return fmt.Errorf("exchange %q has an unknown virtual host or type, or malformed arguments", e.Name)
		}
		v.addExchange(ExchangeSpec{Name: e.Name, Type: e.Type, Durable: true, AutoDelete: e.AutoDelete, Internal: e.Internal}, e.Arguments)
		return nil
	})
	queues := make(map[uint64]*Queue, len(t.Queues))
	restoreEach(b, &t.Queues, func(q meta.Queue) error {
		v := b.vhosts[q.VHost]
		if exchange, hidden := strings.CutPrefix(q.Name, delayPrefix); v == nil || hidden && v.exchanges[exchange] == nil {
			return fmt.Errorf("queue %q has lost its virtual host or its exchange", q.Name)
		} else if codec.Table(q.Arguments).Validate() != nil || v.queues[q.Name] != nil || queues[q.ID] != nil {
			return fmt.Errorf("queue %q has malformed arguments, or is there twice", q.Name)
		}
		queues[q.ID] = v.addQueue(q.ID, QueueSpec{Name: q.Name, Durable: true, AutoDelete: q.AutoDelete}, q.Arguments, nil)
		queues[q.ID].routable.Store(true)
		return nil
	})
	b.restoreBindings(t, queues)
	restoreEach(b, &t.Tombstones, func(id uint64) error {
		if queues[id] != nil {
			return fmt.Errorf("queue %d is both there and deleted", id)
		}
		return nil
	})
	return queues
}

func (b *Broker) restoreBindings(t *meta.Topology, queues map[uint64]*Queue) {
	const lost = "a binding of exchange %q has lost one of its ends, or has malformed arguments"
	restoreEach(b, &t.Bindings, func(row meta.Binding) error {
		q := queues[row.QueueID]
		if q == nil || q.vhost.exchanges[row.Source] == nil || codec.Table(row.Arguments).Validate() != nil {
			return fmt.Errorf(lost, row.Source)
		}
		binding{q.vhost.exchanges[row.Source], &q.endpoint, row.Key, string(row.Arguments)}.add()
		return nil
	})
	restoreEach(b, &t.ExchangeBindings, func(row meta.ExchangeBinding) error {
		v := b.vhosts[row.VHost]
		if v == nil || v.exchanges[row.Source] == nil || v.exchanges[row.Destination] == nil || codec.Table(row.Arguments).Validate() != nil {
			return fmt.Errorf(lost, row.Source)
		}
		binding{v.exchanges[row.Source], &v.exchanges[row.Destination].endpoint, row.Key, string(row.Arguments)}.add()
		return nil
	})
}

// tombstoned returns the test for the logs of deleted queues.
func tombstoned(t *meta.Topology) func(log uint64) bool {
	tombstones := slices.Sorted(slices.Values(t.Tombstones))
	return func(log uint64) bool {
		_, found := slices.BinarySearch(tombstones, log>>levelBits)
		return found
	}
}

// restoreMessages gives the queues their logs.
func (b *Broker) restoreMessages(queues map[uint64]*Queue, tombstones []uint64) {
	b.claimLogs(queues, tombstones)
	for _, q := range queues {
		if q.prompt || q.timed() || q.expiresMs != none {
			q.wake()
		}
	}
}

func (b *Broker) claimLogs(queues map[uint64]*Queue, tombstones []uint64) {
	deleted, mu := make(map[uint64][]*segment.Log), new(sync.Mutex)
	for _, id := range tombstones {
		deleted[id] = nil
	}
	for _, logID := range b.store.Recovered() {
		id := logID >> levelBits
		if q := queues[id]; q != nil {
			q.log(uint8(logID))
		} else if logs, ok := deleted[id]; ok {
			deleted[id] = append(logs, b.store.Log(logID, segment.Owner{Mutex: mu, Durable: true}))
		} else {
			b.logger.Warn("stored messages belong to no queue, and are left alone; leveret check --salvage gives them one", "log", logID)
			b.lastQueueID = max(b.lastQueueID, id)
		}
	}
	for id, logs := range deleted {
		b.deleteLogs(id, mu, logs)
	}
}
