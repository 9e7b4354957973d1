package broker

import (
	"cmp"
	"strings"

	"github.com/leveretmq/leveret/codec"
)

// redeclared counts as a use of the queue, whose mutex is held, and returns its status.
func (q *Queue) redeclared(lp *Loop) QueueStatus {
	q.vhost.tallies.of(lp).add(QueuesDeclared, 1, lp)
	q.use(lp)
	if q.prompt || q.timed() {
		q.dispatch(lp)
	}
	return QueueStatus{Name: q.spec.Name, Messages: q.ready(), Consumers: len(q.consumers)}
}

// FindQueue returns the status of an existing queue.
func (s *Session) FindQueue(name string) (QueueStatus, error) {
	if strings.HasPrefix(name, directReplyTo) {
		return s.findReplyQueue(name)
	}
	q, err := s.lockAnyQueue(name)
	if err != nil {
		return QueueStatus{}, err
	}
	defer q.mu.Unlock()
	return q.redeclared(s.loop), nil
}

// DeclareQueue creates a queue, or checks that the existing one is the same.
func (s *Session) DeclareQueue(spec QueueSpec, arguments codec.Table) (QueueStatus, error) {
	if strings.HasPrefix(spec.Name, directReplyTo) {
		return s.findReplyQueue(spec.Name)
	}
	b, v, name := s.loop.broker, s.vhost, s.vhost.queueName(spec.Name)
	if spec.Name == "" {
		name.name = generateName("gen-")
	} else if err := name.checkUnreserved(); err != nil {
		return QueueStatus{}, err
	}
	if err := s.authorize(mayConfigure, name); err != nil {
		return QueueStatus{}, err
	}
	b.lockTopology()
	defer b.unlockTopology()
	arguments = withQueueType(spec, arguments, v.defaultQueueType)
	q := v.queues[name.name]
	if q == nil {
		if err := cmp.Or(
			v.checkLive(), s.checkExchangeArgument(arguments, "x-dead-letter-exchange", name),
			checkNewQueue(spec, name, arguments), v.limits.checkQueues(name, v.queueCount()), checkCount("queues", b.queues, maxQueues),
			b.checkFootprint("queue", queueFootprint(name.name, arguments)),
		); err != nil {
			return QueueStatus{}, err
		}
		var owner *Session
		if spec.Name = name.name; spec.Exclusive {
			owner = s
		}
		q = v.createQueue(spec, arguments, owner)
	} else if err := q.checkEquivalent(s, spec, arguments); err != nil {
		return QueueStatus{}, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.redeclared(s.loop), nil
}

func (q *Queue) checkEquivalent(s *Session, spec QueueSpec, arguments codec.Table) error {
	if spec.Exclusive != q.spec.Exclusive || q.checkAccess(s) != nil {
		return q.errLocked()
	}
	return q.checkSame(spec, arguments)
}

func (q *Queue) checkSame(spec QueueSpec, arguments codec.Table) error {
	switch {
	case spec.Durable != q.spec.Durable && !spec.Exclusive:
		return inequivalent("durable", q, spec.Durable, q.spec.Durable)
	case spec.AutoDelete != q.spec.AutoDelete:
		return inequivalent("auto_delete", q, spec.AutoDelete, q.spec.AutoDelete)
	}
	return compareArguments(q, arguments, q.arguments, comparedArguments[q.quorum]...)
}
