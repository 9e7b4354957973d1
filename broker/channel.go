package broker

import "github.com/leveretmq/leveret/segment"

// unlimited is the size of a window that has no limit.
const unlimited = 1 << 50

// A Record is a message on its way to a consumer. OpenEnvelope reads its Envelope.
type Record = segment.Record

// A Sink sends a channel's messages and notices to its client. It is called on
// the channel's loop, and must not call the broker or keep what it is given.
type Sink interface {
	// Deliver sends messages to a consumer, with delivery tags from firstTag on.
	Deliver(consumerTag string, firstTag uint64, records []Record)
	// Got answers a Get that found a message.
	Got(tag uint64, record *Record, remaining int)
	// Return gives back a mandatory message that no queue took.
	Return(record *Record)
	// Confirm answers the last count publishes up to a tag: they are safe, or a
	// full queue has refused them.
	Confirm(tag, count uint64, refused bool)
	// Cancelled says that a consumer's queue has been deleted.
	Cancelled(consumerTag string)
}

// A Channel is a session's line of publishes and deliveries, each numbered in order.
type Channel struct {
	session *Session
	sink    Sink
	silent  bool
	counted bool // against its user's limit

	consumers     map[string]*Consumer
	peakConsumers int
	prefetch      int  // of the consumers to come
	window        gate // that its consumers share, in messages
	windowSize    int
	lastTag       uint64
	unacked       unackedList
	sweep         sweep
	getter        *Consumer // for the queue of its last Get

	deadlines []ackDeadline

	confirms *confirmState // nil unless it confirms
	tx       *transaction  // nil unless it is transactional

	replyConsumer *Consumer // of direct reply-to
	replyAddress  []byte

	registration
	number int
	meter  meter
}

// OpenChannel opens a channel, unless the user has all that it may.
func (s *Session) OpenChannel(sink Sink) (*Channel, error) {
	ch := &Channel{session: s, sink: sink, windowSize: unlimited}
	if err := s.checkState("channel", channelBytes); err != nil {
		return nil, err
	} else if err := ch.countChannel(); err != nil {
		return nil, err
	}
	s.hold(channelBytes)
	ch.window.free.Store(unlimited)
	return ch, nil
}

// SetPrefetch limits unacked deliveries; 0 means no limit. A global limit is for
// all the channel's consumers together, and holds at once. The other kind is for
// each consumer that starts later, and lifts the global one.
func (ch *Channel) SetPrefetch(count int, global bool) {
	size := unlimited
	if !global {
		ch.prefetch = count
	} else if count > 0 {
		size = count
	}
	ch.window.give(size-ch.windowSize, ch.session.loop)
	ch.windowSize = size
}

// Get sends a queue's next message to the sink, and reports whether there was
// one. If that message is on disk, it returns what to wait for before asking again.
func (ch *Channel) Get(queue string, autoAck bool) (bool, Wait, error) {
	if err := ch.session.checkGet(autoAck); err != nil {
		return false, nil, err
	}
	q, err := ch.session.lockQueue(queue)
	if err != nil {
		return false, nil, err
	}
	lp, batch := ch.session.loop, batches.Get().(*segment.Batch)
	defer releaseBatch(batch)
	wait, err := q.get(batch, autoAck, lp)
	remaining := q.ready()
	if len(batch.Records) > 0 {
		q.countSent(ch, Got, autoAck, batch.Records)
	} else if wait == nil && err == nil {
		q.countFor(ch, GotEmpty, 1)
	}
	q.mu.Unlock()
	if len(batch.Records) == 0 {
		return false, wait, err
	}
	if g := ch.getter; g == nil || g.queue != q || g.spec.AutoAck != autoAck {
		ch.getter = &Consumer{spec: ConsumerSpec{AutoAck: autoAck}, channel: ch, queue: q, timeoutMs: none, getter: true}
	}
	ch.sink.Got(ch.track(ch.getter, batch.Records), &batch.Records[0], remaining)
	if len(q.arguments) > channelBytes {
		ch.getter = nil // it would keep all that in memory, uncounted, once the queue is deleted
	}
	return true, nil, nil
}

func (q *Queue) get(into *segment.Batch, autoAck bool, lp *Loop) (Wait, error) {
	if q.quorum && q.singleActive {
		return nil, errorf(ResourceLocked, `cannot obtain access to locked %s. basic.get operations are not supported by <<"quorum">> `+
			"queues with single active consumer", q)
	}
	q.use(lp)
	q.stir(lp)
	defer q.dispatch(lp)
	q.trimUnwanted()
	q.expire(lp)
	before := len(into.Records)
	for level, ok := q.frontLevel(); ok; level, ok = q.frontLevel() {
		if status := q.take(level, into, lp); status == segment.Taken {
			break
		} else if status != segment.Empty {
			return q.untilServiced(), nil
		}
	}
	if autoAck {
		q.byLevel(into.Records[before:], lp, settleRun)
	} else {
		q.countUnacked(into.Records[before:], 1)
	}
	return nil, nil
}

// untilServiced returns the wait for a message that is cold or unsynced. The queue's mutex is held.
func (q *Queue) untilServiced() Wait {
	services := q.services.Load()
	q.awaited = true
	return func() bool { return q.services.Load() != services }
}

// Silence ends the channel's deliveries and confirms. It can still settle.
func (ch *Channel) Silence() {
	ch.silent = true
	for _, c := range ch.consumers {
		c.stop()
	}
}

// Close requeues the channel's unacked deliveries, and stops its consumers.
func (ch *Channel) Close() {
	_ = ch.Rollback() // if there is a transaction
	// In this order, other consumers get the older messages first.
	ch.abandonAll()
	ch.Silence()
	ch.session.hold(-channelBytes)
	ch.uncountChannel()
	ch.unregister()
}
