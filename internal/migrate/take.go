package migrate

import (
	"context"
	"strconv"
	"time"

	"github.com/leveretmq/leveret/codec"
)

// idleTime is how long a consumer waits before it asks whether more is coming.
const idleTime = 250 * time.Millisecond

// take relays up to a batch's size of messages, and fewer if the queue runs out.
//
// A consumer is the quickest way. But the end of its last consumer deletes an
// auto-delete queue, and a consumer that is there can shut others out, so those
// classic queues are read with basic.get. That will not do for a quorum queue,
// where RabbitMQ syncs each get, and requeues unacked ones out of order.
func (b *batch) take(ctx context.Context) error {
	q := b.queue
	if !q.quorum() && (q.listed["auto_delete"] == true || q.singleActive() || q.consumers > 0) {
		return b.get(ctx)
	}
	return b.consume(ctx)
}

func (b *batch) get(ctx context.Context) error {
	for range b.size {
		b.from.send(&codec.BasicGet{Queue: []byte(b.queue.name)})
	}
	err := b.from.flush()
	for i := int64(0); err == nil && i < b.size; i++ {
		_, err = b.receive(ctx)
	}
	return err
}

// consume starts a consumer whose prefetch is the batch, and cancels it before the
// ack. So nothing more is delivered, and none has to be given back.
func (b *batch) consume(ctx context.Context) error {
	b.consumed++
	tag := strconv.AppendUint([]byte(scratchPrefix), b.consumed, 10)
	b.from.send(&codec.BasicQos{PrefetchCount: uint16(b.size)})
	b.from.send(&codec.BasicConsume{Queue: []byte(b.queue.name), ConsumerTag: tag})
	if err := b.from.flush(); err != nil {
		return err
	}
	var idle time.Duration
	for more := true; more && b.taken < b.size && idle < stallTimeout; {
		arrived, err := b.from.await(idleTime)
		if arrived {
			idle = 0
			_, err = b.receive(ctx)
		} else if err == nil {
			idle += idleTime
			more, err = b.moreIsComing(ctx)
		}
		if err != nil {
			return err
		}
	}
	_, err := b.ask(ctx, &codec.BasicCancel{ConsumerTag: tag}, codec.IDBasicCancelOk)
	return err
}

// moreIsComing reports whether an idle consumer has reason to wait. Other
// consumers or expiry may have taken what the survey counted.
func (b *batch) moreIsComing(ctx context.Context) (bool, error) {
	if err := b.to.flush(); err != nil {
		return false, err
	}
	before := b.taken
	args, err := b.ask(ctx, &codec.QueueDeclare{Queue: []byte(b.queue.name), Passive: true}, codec.IDQueueDeclareOk)
	if err != nil {
		return false, err
	}
	var ok codec.QueueDeclareOk
	if err := ok.Decode(args); err != nil {
		return false, b.from.blame(err)
	}
	// Another consumer can keep this one from ever being served.
	return b.taken > before || ok.MessageCount > 0 && ok.ConsumerCount <= 1 && ctx.Err() == nil, nil
}

// ask sends a request, and relays what is delivered before its reply.
func (b *batch) ask(ctx context.Context, request codec.Method, reply codec.MethodID) (args []byte, err error) {
	b.from.send(request)
	if err := b.from.flush(); err != nil {
		return nil, err
	}
	for {
		if m, err := b.receive(ctx); err != nil || m.id == reply {
			return m.args, err
		}
	}
}

type method struct {
	id   codec.MethodID
	args []byte // of a method without content
}

// receive reads a method from the source, and relays the message if it brings one.
func (b *batch) receive(ctx context.Context) (method, error) {
	id, args, err := b.from.readMethod()
	if err != nil {
		return method{}, err
	}
	switch id {
	case codec.IDBasicDeliver:
		var m codec.BasicDeliver
		if err = b.from.blame(m.Decode(args)); err == nil {
			err = b.relay(ctx, m.DeliveryTag, m.Redelivered, m.Exchange, m.RoutingKey)
		}
	case codec.IDBasicGetOk:
		var m codec.BasicGetOk
		if err = b.from.blame(m.Decode(args)); err == nil {
			err = b.relay(ctx, m.DeliveryTag, m.Redelivered, m.Exchange, m.RoutingKey)
		}
	case codec.IDBasicGetEmpty, codec.IDBasicQosOk, codec.IDBasicConsumeOk, codec.IDBasicCancelOk, codec.IDQueueDeclareOk:
		return method{id, args}, nil
	default:
		err = b.from.interruption(id, args)
	}
	return method{id: id}, err
}
