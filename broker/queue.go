package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/router"
	"github.com/leveretmq/leveret/segment"
)

// A QueueSpec describes a queue. With an empty name, the broker picks one.
type QueueSpec struct {
	Name                           string
	Durable, Exclusive, AutoDelete bool
}

// A QueueStatus is a queue at one moment. Messages counts those that are ready.
type QueueStatus struct {
	Name                string
	Messages, Consumers int
}

// A Queue is a log of messages, and the consumers that they are dealt to.
type Queue struct {
	spec   QueueSpec
	id     uint64
	dest   router.Dest
	vhost  *vhost
	owner  *Session // of an exclusive queue
	stored bool     // it outlives the process
	// routable is false until a stored queue is committed: a message confirmed
	// before that could be lost together with its queue.
	routable atomic.Bool
	loads    atomic.Uint64 // counts the times that cold messages became readable

	bindings map[binding]struct{} // under the topology lock

	mu          sync.Mutex
	log         *segment.Log
	consumers   map[*Consumer]struct{}
	turn        *Consumer // the next in the ring of those that have credit
	exclusive   bool      // one consumer has it to itself
	dispatchDue bool      // some loop will dispatch at the end of its batch
	deleted     bool
}

func (q *Queue) String() string { return q.vhost.queueName(q.spec.Name).String() }

func (v *vhost) addQueue(id uint64, spec QueueSpec, owner *Session) *Queue {
	b := v.broker
	q := &Queue{spec: spec, id: id, vhost: v, owner: owner, stored: spec.Durable && !spec.Exclusive}
	q.log = b.store.Log(id, q.stored, &q.mu, q.loaded)
	if n := len(b.freeDests); n > 0 {
		q.dest, b.freeDests = b.freeDests[n-1], b.freeDests[:n-1]
		b.queues[q.dest] = q
	} else {
		q.dest, b.queues = router.Dest(len(b.queues)), append(b.queues, q)
	}
	v.queues[spec.Name] = q
	v.byName.router.Bind(spec.Name, q.dest)
	return q
}

// queue finds a queue that the session may use. The topology lock is held.
func (s *Session) queue(name string) (*Queue, error) {
	q := s.vhost.queues[name]
	if q == nil {
		return nil, s.vhost.missingQueue(name)
	}
	return q, q.checkAccess(s)
}

// lockQueue finds a queue that the session may use, and locks it.
func (s *Session) lockQueue(name string) (*Queue, error) {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	q, err := s.queue(name)
	if err != nil {
		return nil, err
	}
	q.mu.Lock()
	return q, nil
}

func (q *Queue) checkAccess(s *Session) error {
	if q.owner != nil && q.owner != s {
		return q.errLocked()
	}
	return nil
}

func (q *Queue) errLocked() error {
	return errorf(ResourceLocked, "cannot obtain exclusive access to locked %s. It could be originally declared on "+
		"another connection or the exclusive property value does not match that of the original declaration.", q)
}

func (q *Queue) status() QueueStatus {
	return QueueStatus{Name: q.spec.Name, Messages: q.log.Ready(), Consumers: len(q.consumers)}
}

// FindQueue returns the status of an existing queue.
func (s *Session) FindQueue(name string) (QueueStatus, error) {
	q, err := s.lockQueue(name)
	if err != nil {
		return QueueStatus{}, err
	}
	defer q.mu.Unlock()
	return q.status(), nil
}

// DeclareQueue creates a queue, or checks that the existing one is the same.
func (s *Session) DeclareQueue(spec QueueSpec, arguments codec.Table) (QueueStatus, error) {
	b, v := s.loop.broker, s.vhost
	if spec.Name == directReplyTo {
		return QueueStatus{}, errDirectReplyTo
	} else if spec.Name == "" {
		spec.Name = generateName("gen-")
	} else if err := v.queueName(spec.Name).checkUnreserved(); err != nil {
		return QueueStatus{}, err
	}
	if err := checkQueueArguments(v.queueName(spec.Name), arguments); err != nil {
		return QueueStatus{}, err
	}
	b.lockTopology()
	defer b.unlockTopology()
	if q := v.queues[spec.Name]; q != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		return q.status(), q.checkEquivalent(s, spec)
	}
	if err := checkCount("queues", len(b.queues)-len(b.freeDests), maxQueues); err != nil {
		return QueueStatus{}, err
	}
	var owner *Session
	if spec.Exclusive {
		owner = s
	}
	b.lastQueueID++
	q := v.addQueue(b.lastQueueID, spec, owner)
	if owner != nil {
		s.own(q)
	}
	if q.routable.Store(!q.stored); q.stored {
		b.commit(func() { q.routable.Store(true) }, meta.PutQueue(meta.Queue{
			ID: q.id, VHost: v.name, Name: spec.Name, AutoDelete: spec.AutoDelete, Arguments: slices.Clone(arguments),
		}))
	}
	return QueueStatus{Name: spec.Name}, nil
}

func (q *Queue) checkEquivalent(s *Session, spec QueueSpec) error {
	switch {
	case spec.Exclusive != q.spec.Exclusive || q.checkAccess(s) != nil:
		return q.errLocked()
	case spec.Durable != q.spec.Durable && !spec.Exclusive:
		return inequivalent("durable", q, spec.Durable, q.spec.Durable)
	case spec.AutoDelete != q.spec.AutoDelete:
		return inequivalent("auto_delete", q, spec.AutoDelete, q.spec.AutoDelete)
	}
	return nil
}

// Purge removes a queue's ready messages, and returns how many those were. They
// stay away after a crash once the wait is over.
func (s *Session) Purge(name string) (int, Wait, error) {
	q, err := s.lockQueue(name)
	if err != nil {
		return 0, nil, err
	}
	count, batch := q.log.Purge(), q.log.LastBatch()
	q.mu.Unlock()
	store := s.loop.broker.store
	if store.Synced() >= batch {
		return count, nil, nil
	}
	store.Commit(batch)
	return count, func() bool { return store.Synced() >= batch }, nil
}

// DeleteQueue deletes a queue, if it exists, and returns how many messages were ready.
func (s *Session) DeleteQueue(name string, ifUnused, ifEmpty bool) (int, error) {
	b := s.loop.broker
	b.lockTopology()
	defer b.unlockTopology()
	q := s.vhost.queues[name]
	if q == nil {
		return 0, nil
	}
	if err := q.checkAccess(s); err != nil {
		return 0, err
	}
	return q.remove(s.loop, ifUnused, ifEmpty)
}

// remove deletes a queue, with its bindings, and cancels its consumers. The
// topology lock is held.
func (q *Queue) remove(lp *Loop, ifUnused, ifEmpty bool) (int, error) {
	count, err := q.close(lp, ifUnused, ifEmpty)
	if err != nil {
		return 0, err
	}
	lp.announce()

	b, v := lp.broker, q.vhost
	var changes []meta.Change
	for bd := range q.bindings {
		bd.remove()
		changes = bd.exchange.removeIfUnused(changes)
	}
	v.byName.router.Unbind(q.spec.Name, q.dest)
	delete(v.queues, q.spec.Name)
	b.queues[q.dest], b.freeDests = nil, append(b.freeDests, q.dest)
	if q.owner != nil {
		delete(q.owner.owned, q)
	}
	if q.stored {
		b.commit(func() { b.deleteLog(q.id, &q.mu, q.log) }, append(changes, meta.DeleteQueue(q.id))...)
	} else {
		b.commit(nil, changes...)
	}
	return count, nil
}

func (q *Queue) close(lp *Loop, ifUnused, ifEmpty bool) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := q.log.Ready()
	switch {
	case ifUnused && len(q.consumers) > 0:
		return 0, errorf(PreconditionFailed, "%s in use", q)
	case ifEmpty && count > 0:
		return 0, errorf(PreconditionFailed, "%s not empty", q)
	}
	q.deleted = true
	for c := range q.consumers {
		q.detach(c)
		lp.called = c.call(lp.called)
	}
	if !q.stored {
		q.log.Delete(nil)
	}
	return count, nil
}

// deleteLog drops the log of a stored queue whose tombstone is committed.
func (b *Broker) deleteLog(id uint64, mu *sync.Mutex, log *segment.Log) {
	mu.Lock()
	defer mu.Unlock()
	log.Delete(func() {
		b.meta.Submit(func(err error) { b.metaFailed(err) }, meta.ClearTombstone(id))
	})
}
