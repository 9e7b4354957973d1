package broker

import (
	"fmt"
	"strings"
	"sync"

	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/segment"
)

// restore builds the topology that was stored, and gives its queues their logs.
func (b *Broker) restore(t *meta.Topology) error {
	b.lastQueueID = t.LastQueueID
	if err := b.restoreAccess(t); err != nil {
		return err
	}
	for _, e := range t.Exchanges {
		v := b.vhosts[e.VHost]
		if v == nil || matchers[matchingType(e.Type, e.Arguments)] == nil {
			return fmt.Errorf("%s: exchange %q has an unknown virtual host or type", metaFile, e.Name)
		}
		v.addExchange(ExchangeSpec{Name: e.Name, Type: e.Type, Durable: true, AutoDelete: e.AutoDelete, Internal: e.Internal}, e.Arguments)
	}
	queues := make(map[uint64]*Queue, len(t.Queues))
	for _, q := range t.Queues {
		v := b.vhosts[q.VHost]
		if exchange, hidden := strings.CutPrefix(q.Name, delayPrefix); v == nil || hidden && v.exchanges[exchange] == nil {
			return fmt.Errorf("%s: queue %q has lost its virtual host or its exchange", metaFile, q.Name)
		}
		queues[q.ID] = v.addQueue(q.ID, QueueSpec{Name: q.Name, Durable: true, AutoDelete: q.AutoDelete}, q.Arguments, nil)
		queues[q.ID].routable.Store(true)
	}
	if err := b.restoreBindings(t, queues); err != nil {
		return err
	}
	b.claimLogs(queues, t.Tombstones)
	for _, q := range queues {
		if q.prompt || q.timed() || q.expiresMs != none {
			q.wake()
		}
	}
	return nil
}

func (b *Broker) restoreBindings(t *meta.Topology, queues map[uint64]*Queue) error {
	const lost = "%s: a binding of exchange %q has lost one of its ends"
	for _, row := range t.Bindings {
		q := queues[row.QueueID]
		if q == nil || q.vhost.exchanges[row.Source] == nil {
			return fmt.Errorf(lost, metaFile, row.Source)
		}
		binding{q.vhost.exchanges[row.Source], &q.endpoint, row.Key, string(row.Arguments)}.add()
	}
	for _, row := range t.ExchangeBindings {
		v := b.vhosts[row.VHost]
		if v == nil || v.exchanges[row.Source] == nil || v.exchanges[row.Destination] == nil {
			return fmt.Errorf(lost, metaFile, row.Source)
		}
		binding{v.exchanges[row.Source], &v.exchanges[row.Destination].endpoint, row.Key, string(row.Arguments)}.add()
	}
	return nil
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
			b.logger.Warn("stored messages belong to no queue, and are left alone", "log", logID)
			b.lastQueueID = max(b.lastQueueID, id)
		}
	}
	for id, logs := range deleted {
		b.deleteLogs(id, mu, logs)
	}
}
