package broker

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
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

// A Queue is logs of messages, and the consumers that they are dealt to.
type Queue struct {
	endpoint
	// routable is false until a stored queue is committed: a message confirmed
	// before that could be lost together with its queue.
	routable atomic.Bool
	// ackTimeoutMs is the terms' consumerTimeoutMs, for channels, which take no lock.
	ackTimeoutMs atomic.Int64

	mu          sync.Mutex
	logs        []*segment.Log // by level, which is priority; nil until first used
	rings       rings          // of the consumers that have credit
	dispatchDue bool           // some loop will dispatch at the end of its batch
	deleted     bool
	remains     bool // it is deleted, and still charged for
	usage
	consumers     map[*Consumer]struct{}
	peakConsumers int
	exclusive     bool // one consumer has it to itself
	governors     governors
	terms
	singleActiveState
	quorumState
	timerState
	forwardState
	delays *delayHeap // only in the hidden queue of an x-delayed-message exchange

	spec QueueSpec
	settings
	id       uint64
	vhost    *vhost
	owner    *Session      // of an exclusive queue
	stored   bool          // it outlives the process
	services atomic.Uint64 // counts the times that it has gone on after a wait
}

func (q *Queue) name() objectName { return q.vhost.queueName(q.spec.Name) }
func (q *Queue) String() string   { return q.name().String() }

// addQueue adds a queue, which keeps the arguments. The topology lock is held.
func (v *vhost) addQueue(id uint64, spec QueueSpec, arguments codec.Table, owner *Session) *Queue {
	q := &Queue{spec: spec, settings: parseSettings(arguments), id: id, vhost: v, owner: owner, stored: spec.Durable && !spec.Exclusive}
	q.queue, q.meter.period = q, time.Now().UnixMilli()/periodMs
	v.broker.addEndpoint(&q.endpoint)
	v.broker.chargeEndpoint(&q.endpoint, queueFootprint(spec.Name, arguments))
	v.broker.queues++
	if exchange, hidden := strings.CutPrefix(spec.Name, delayPrefix); hidden {
		q.delays, v.exchanges[exchange].delayed = new(delayHeap), q
	} else {
		v.queues[spec.Name] = q
		v.byName.matcher.bind(binding{target: &q.endpoint, key: spec.Name})
	}
	if q.isReplyQueue() {
		v.replyQueues++
	}
	q.setTerms(v.policies.governing(spec.Name, q.target()))
	if owner != nil {
		owner.own(q)
	}
	return q
}

// createQueue adds a new queue, and stores it together with other changes.
func (v *vhost) createQueue(spec QueueSpec, arguments codec.Table, owner *Session, changes ...meta.Change) *Queue {
	b := v.broker
	b.lastQueueID++
	q := v.addQueue(b.lastQueueID, spec, arguments, owner)
	q.countChurn(QueuesCreated)
	if q.routable.Store(!q.stored); q.stored {
		changes = append(changes, meta.PutQueue(meta.Queue{
			ID: q.id, VHost: v.name, Name: spec.Name, AutoDelete: spec.AutoDelete, Arguments: arguments,
		}))
	}
	b.commit(func() {
		q.routable.Store(true)
		b.topologyVersion.Add(1)
	}, changes...)
	return q
}

// lockQueue finds a queue that the session may read, and locks it.
func (s *Session) lockQueue(name string) (*Queue, error) {
	if err := s.authorize(mayRead, s.vhost.queueName(name)); err != nil {
		return nil, err
	}
	return s.lockAnyQueue(name)
}

func (s *Session) lockAnyQueue(name string) (*Queue, error) {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	q := s.vhost.queues[name]
	if q == nil {
		return nil, s.vhost.queueName(name).notFound()
	} else if err := q.checkAccess(s); err != nil {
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

// Purge removes a queue's ready messages, and returns how many those were. They
// stay away after a crash once the wait is over.
func (s *Session) Purge(name string) (count int, _ Wait, _ error) {
	q, err := s.lockQueue(name)
	if err != nil {
		return 0, nil, err
	}
	q.stir(s.loop)
	q.admitAll()
	var batch uint64
	for _, log := range q.logs {
		if log != nil {
			count += log.Purge()
			batch = max(batch, log.LastBatch())
		}
	}
	q.mu.Unlock()
	return count, s.loop.broker.untilSynced(batch), nil
}

// untilSynced has a journal batch synced, and returns the wait for that.
func (b *Broker) untilSynced(batch uint64) Wait {
	if b.store.Synced() >= batch {
		return nil
	}
	b.store.Commit(batch)
	return func() bool { return b.store.Synced() >= batch }
}

// DeleteQueue deletes a queue, if it exists, and returns how many messages were ready.
func (s *Session) DeleteQueue(name string, ifUnused, ifEmpty bool) (int, error) {
	if err := s.authorize(mayConfigure, s.vhost.queueName(name)); err != nil {
		return 0, err
	}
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
	r := removal{loop: s.loop}
	defer r.commit()
	return r.queue(q, func() error { return q.checkDeletable(ifUnused, ifEmpty) })
}

func (q *Queue) checkDeletable(ifUnused, ifEmpty bool) error {
	const quorumRefusal = "cannot delete %s. queue.delete operations with %s flag set are not supported by quorum queues"
	switch {
	case q.quorum && ifUnused:
		return errorf(NotImplemented, quorumRefusal, q, "if-unused")
	case q.quorum && ifEmpty:
		return errorf(NotImplemented, quorumRefusal, q, "if-empty")
	case ifUnused && len(q.consumers) > 0:
		return errorf(PreconditionFailed, "%s in use", q)
	case ifEmpty && q.ready() > 0:
		return errorf(PreconditionFailed, "%s not empty", q)
	}
	return nil
}

// hidden reports whether the queue is only the broker's means to an end, which
// lists and totals leave out.
func (q *Queue) hidden() bool { return q.delays != nil || q.isReplyQueue() }
