package loadgen

import (
	"context"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

// A session prepares a connection for the load, in one of the two protocols.
// Channels are numbered from 1, as they are opened.
type session interface {
	// maxPayload is the most of a body that one frame can hold.
	maxPayload() int
	openPublisher(ctx context.Context) error
	openConsumerChannel(ctx context.Context) error
	consume(ctx context.Context, channel uint16, consume *codec.BasicConsume) error
	// appendConsume is consume for the loop to send.
	appendConsume(dst []byte, channel uint16, consume codec.BasicConsume) []byte
}

// dialSession logs in with the address's protocol.
func dialSession(ctx context.Context, addr address, w *Workload) (*client, session, error) {
	if addr.relay {
		return addr.pairs.dial(ctx, addr)
	}
	if addr.native {
		c, err := dialSocket(ctx, addr)
		if err != nil {
			return nil, nil, err
		}
		return c, &nativeSession{conn: c.conn(), addr: addr, workload: w}, nil
	}
	c, err := dial(ctx, addr)
	if err != nil {
		return nil, nil, err
	}
	return c, amqpSession{c.Client, w}, nil
}

// consumeReplies is how a publisher gets its replies.
var consumeReplies = codec.BasicConsume{Queue: []byte(replyToQueue), ConsumerTag: []byte(consumerTag), NoAck: true}

type amqpSession struct {
	*amqpclient.Client
	workload *Workload
}

func (s amqpSession) maxPayload() int { return s.MaxPayload }

func (s amqpSession) openPublisher(ctx context.Context) error {
	switch _, err := s.OpenChannel(ctx); {
	case err != nil:
		return err
	case s.workload.Confirms > 0:
		return s.Call(ctx, publishChannel, &codec.ConfirmSelect{}, &codec.ConfirmSelectOk{})
	case s.workload.Tx > 0:
		return s.Call(ctx, publishChannel, &codec.TxSelect{}, &codec.TxSelectOk{})
	case s.workload.ReplyTo > 0:
		return s.consume(ctx, publishChannel, &consumeReplies)
	}
	return nil
}

func (s amqpSession) openConsumerChannel(ctx context.Context) error {
	number, err := s.OpenChannel(ctx)
	if w := s.workload; err == nil && w.Ack != AckAuto {
		err = s.Call(ctx, number, &codec.BasicQos{PrefetchCount: uint16(w.Prefetch), Global: w.GlobalPrefetch}, &codec.BasicQosOk{})
	}
	return err
}

func (s amqpSession) consume(ctx context.Context, channel uint16, consume *codec.BasicConsume) error {
	return s.Call(ctx, channel, consume, &codec.BasicConsumeOk{})
}

func (amqpSession) appendConsume(dst []byte, channel uint16, consume codec.BasicConsume) []byte {
	consume.NoWait = true
	return consume.Append(dst, channel)
}
