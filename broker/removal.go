package broker

import (
	"sync"
	"sync/atomic"

	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/segment"
)

// A removal takes objects out of the topology, with all that goes when they do,
// and stores that as one change. The topology lock is held.
type removal struct {
	loop    *Loop
	changes []meta.Change
	stored  []*Queue    // whose files go after the commit
	unused  []*exchange // auto-delete exchanges that have lost their last binding
}

func (r *removal) binding(bd binding) {
	bd.remove()
	if x := bd.source; x.AutoDelete && len(x.bindings) == 0 {
		r.unused = append(r.unused, x)
	}
}

func (r *removal) endpoint(e *endpoint) {
	for bd := range e.inbound {
		r.binding(bd)
	}
	b := r.loop.broker
	b.chargeEndpoint(e, 0)
	b.endpoints[e.dest], b.freeDests = nil, append(b.freeDests, e.dest)
}

func (r *removal) exchange(x *exchange) {
	v := x.vhost
	if v.exchanges[x.Name] != x {
		return
	}
	delete(v.exchanges, x.Name)
	v.broker.exchanges--
	for bd := range x.bindings {
		bd.remove()
	}
	r.endpoint(&x.endpoint)
	if x.delayed != nil {
		_, _ = r.queue(x.delayed, nil)
	}
	if x.Durable {
		r.changes = append(r.changes, meta.DeleteExchange(v.name, x.Name))
	}
}

// queue removes a queue and cancels its consumers, unless a test, which may be
// nil and runs under its mutex, objects. It returns how many messages were ready.
func (r *removal) queue(q *Queue, object func() error) (int, error) {
	q.mu.Lock()
	var err error
	if object != nil {
		err = object()
	}
	count, deleted := q.ready(), q.deleted
	if err == nil && !deleted {
		q.close(r.loop)
	}
	q.mu.Unlock()
	if err != nil || deleted {
		return 0, err
	}

	v := q.vhost
	r.endpoint(&q.endpoint)
	v.broker.queues--
	q.countChurn(QueuesDeleted)
	if q.delays == nil {
		v.byName.matcher.unbind(binding{target: &q.endpoint, key: q.spec.Name})
		delete(v.queues, q.spec.Name)
	}
	if q.isReplyQueue() {
		v.replyQueues--
	}
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	if q.stored {
		r.changes, r.stored = append(r.changes, meta.DeleteQueue(q.id)), append(r.stored, q)
	}
	return count, nil
}

func (q *Queue) close(lp *Loop) {
	q.deleted, q.doomed, q.undelivered, q.quorumState = true, nil, nil, quorumState{}
	q.stopTimer()
	q.chargeRemains()
	q.serviceSoon(lp) // for a Get that is waiting
	for c := range q.consumers {
		q.detach(c, lp)
		c.call(lp)
	}
	for _, log := range q.logs {
		if log != nil && !q.stored {
			log.Delete(nil)
		}
	}
}

func (r *removal) commit() {
	for len(r.unused) > 0 {
		x := r.unused[len(r.unused)-1]
		r.unused = r.unused[:len(r.unused)-1]
		r.exchange(x)
	}
	b, stored := r.loop.broker, r.stored
	b.commit(func() {
		for _, q := range stored {
			b.deleteLogs(q.id, &q.mu, q.logs)
		}
	}, r.changes...)
}

// removeQueue is a removal of one queue. It takes the topology lock.
func (lp *Loop) removeQueue(q *Queue, object func() error) {
	lp.broker.lockTopology()
	defer lp.broker.unlockTopology()
	r := removal{loop: lp}
	_, _ = r.queue(q, object)
	r.commit()
}

// deleteLogs drops the logs of a stored queue whose tombstone is committed, and
// clears that when all are gone.
func (b *Broker) deleteLogs(id uint64, mu *sync.Mutex, logs []*segment.Log) {
	var left atomic.Int32
	gone := func() {
		if left.Add(-1) == 0 {
			b.meta.Submit(func(err error) { b.metaFailed(err) }, meta.ClearTombstone(id))
		}
	}
	left.Add(1)
	defer gone()
	mu.Lock()
	defer mu.Unlock()
	for _, log := range logs {
		if log != nil {
			left.Add(1)
			log.Delete(gone)
		}
	}
}
