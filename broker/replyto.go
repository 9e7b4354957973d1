package broker

import (
	"bytes"
	"strings"
)

// directReplyTo is the pseudo-queue through which a channel gets replies without
// declaring a queue. Behind it is an ordinary exclusive, auto-delete queue, whose
// name starts the same and replaces it in the reply-to of the channel's requests.
const directReplyTo = "amq.rabbitmq.reply-to"

func isReplyAddress(exchange, key []byte) bool {
	return len(exchange) == 0 && bytes.HasPrefix(key, []byte(directReplyTo+"."))
}

// lockReplyQueue makes the queue for a channel's replies, and locks it.
func (ch *Channel) lockReplyQueue(spec ConsumerSpec) (*Queue, error) {
	s := ch.session
	b, v := s.loop.broker, s.vhost
	if ch.replyQueue() != nil {
		return nil, errorf(PreconditionFailed, "reply consumer already set")
	} else if !spec.AutoAck {
		return nil, errorf(PreconditionFailed, "reply consumer cannot acknowledge")
	}
	b.lockTopology()
	defer b.unlockTopology()
	if err := v.checkLive(); err != nil {
		return nil, err
	} else if err := checkCount("queues", b.queues, maxQueues); err != nil {
		return nil, err
	} else if err := b.checkFootprint("queue", queueBytes); err != nil {
		return nil, err
	}
	name := generateName(strings.TrimPrefix(directReplyTo, reservedPrefix) + ".")
	q := v.createQueue(QueueSpec{Name: name, Exclusive: true, AutoDelete: true}, nil, s)
	ch.replyAddress = []byte(name)
	q.mu.Lock()
	return q, nil
}

func (ch *Channel) replyQueue() *Queue {
	if c := ch.replyConsumer; c != nil && !c.stopped {
		return c.queue
	}
	return nil
}

func (ch *Channel) addressReply(d *draft) error {
	if ch.replyQueue() == nil {
		return errorf(PreconditionFailed, "fast reply consumer does not exist")
	}
	values := d.decoded.Values()
	values.ReplyTo = ch.replyAddress
	d.edit(&values)
	return nil
}

// findReplyQueue answers a declare of the pseudo-queue, by which clients learn
// that it is there, or of a reply address, by which they learn that its consumer is.
func (s *Session) findReplyQueue(name string) (QueueStatus, error) {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	if name != directReplyTo && s.vhost.queues[name] == nil {
		return QueueStatus{}, s.vhost.queueName(name).notFound()
	}
	return QueueStatus{Name: name, Consumers: 1}, nil
}

func (q *Queue) isReplyQueue() bool { return strings.HasPrefix(q.spec.Name, directReplyTo) }
