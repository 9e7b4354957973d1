package amqp

import (
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

func (ch *channel) qos(m *codec.BasicQos) error {
	if m.PrefetchSize != 0 {
		return codec.Errorf(codec.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	ch.broker.SetPrefetch(int(m.PrefetchCount), m.Global || ch.conn.client.globalQos)
	ch.reply(false, &codec.BasicQosOk{})
	return nil
}

func (ch *channel) consume(m *codec.BasicConsume) error {
	queue, err := ch.queueName(string(m.Queue))
	if err != nil {
		return err
	}
	spec := broker.ConsumerSpec{Queue: queue, Tag: string(m.ConsumerTag), AutoAck: m.NoAck, Exclusive: m.Exclusive}
	tag, err := ch.broker.Consume(spec, m.Arguments)
	if err == nil {
		ch.reply(m.NoWait, &codec.BasicConsumeOk{ConsumerTag: []byte(tag)})
	}
	return err
}

func (ch *channel) get(m *codec.BasicGet) error {
	queue, err := ch.queueName(string(m.Queue))
	if err != nil {
		return err
	}
	found, wait, err := ch.broker.Get(queue, m.NoAck)
	if wait != nil {
		return ch.conn.parkFrame(wait)
	}
	if err == nil && !found {
		ch.reply(false, &codec.BasicGetEmpty{})
	}
	return err
}

func (ch *channel) recover(requeue, noWait bool) error {
	if !requeue {
		return codec.Errorf(codec.NotImplemented, "requeue=false")
	}
	ch.broker.RequeueAll()
	ch.reply(noWait, &codec.BasicRecoverOk{})
	if wait := ch.broker.Settling(); wait != nil {
		ch.conn.conn.Park(wait, nil)
	}
	return nil
}
