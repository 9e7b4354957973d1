package loadgen

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

const nativeCallTimeout = time.Minute

// CheckNative reports the first feature that the native protocol cannot express.
func (w Workload) CheckNative() error {
	switch {
	case w.Tx > 0:
		return errors.New("tx needs an amqp:// URL: the native protocol has no transactions")
	case w.GlobalPrefetch:
		return errors.New("global-prefetch needs an amqp:// URL: the native protocol has a prefetch for each subscription only")
	case w.Get:
		return errors.New("get needs an amqp:// URL: loadgen polls by AMQP only")
	case w.Cycle != "":
		return fmt.Errorf("%s-churn needs an amqp:// URL: loadgen goes through cycles by AMQP only", w.Cycle)
	}
	return nil
}

// A nativeSession asks for no heartbeats, and never reads past the response that it waits for.
type nativeSession struct {
	conn     net.Conn
	addr     address
	workload *Workload
	channels uint16
}

func (*nativeSession) maxPayload() int { return MaxSize }

func (s *nativeSession) openPublisher(ctx context.Context) error {
	if err := s.openConsumerChannel(ctx); err != nil || s.workload.ReplyTo == 0 {
		return err
	}
	return s.consume(ctx, publishChannel, &consumeReplies)
}

func (s *nativeSession) openConsumerChannel(ctx context.Context) error {
	s.channels++
	a := &s.addr
	return s.call(ctx, native.TypeOpen, s.channels,
		&native.Open{VHost: []byte(a.vhost), User: []byte(a.user), Password: []byte(a.password), Name: []byte(consumerTag)})
}

func (s *nativeSession) consume(ctx context.Context, channel uint16, consume *codec.BasicConsume) error {
	return s.call(ctx, native.TypeSubscribe, channel, s.subscription(consume))
}

func (s *nativeSession) appendConsume(dst []byte, channel uint16, consume codec.BasicConsume) []byte {
	return native.AppendRequest(dst, native.Header{Type: native.TypeSubscribe, Channel: channel, ID: 1}, s.subscription(&consume))
}

func (s *nativeSession) subscription(consume *codec.BasicConsume) *native.Subscribe {
	return &native.Subscribe{
		Queue: consume.Queue, AutoAck: consume.NoAck, Prefetch: uint16(s.workload.Prefetch), Arguments: consume.Arguments,
	}
}

func (s *nativeSession) call(ctx context.Context, typ native.Type, channel uint16, request native.Fields) error {
	h := native.Header{Type: typ, Channel: channel, ID: 1}
	err := cmp.Or(ctx.Err(), s.conn.SetDeadline(time.Now().Add(nativeCallTimeout)))
	if err == nil {
		_, err = s.conn.Write(native.AppendRequest(nil, h, request))
	}
	for answered := (native.Header{}); err == nil && answered != h; {
		answered, err = s.read()
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = amqpclient.ErrHungUp
	}
	return cmp.Or(ctx.Err(), err)
}

// read takes a response or a notice.
func (s *nativeSession) read() (h native.Header, err error) {
	head := make([]byte, native.HeaderSize)
	if _, err := io.ReadFull(s.conn, head); err != nil {
		return h, err
	}
	h, size, err := native.ParseHeader(head)
	if err != nil || size > maxFrameBytes {
		return h, errors.New("the answer is not in the native protocol")
	}
	fields := make([]byte, size-native.HeaderSize)
	if _, err := io.ReadFull(s.conn, fields); err != nil {
		return h, err
	}
	status, text, err := native.ParseStatus(fields)
	if status != 0 && h.Type != native.TypeBlocked {
		err = nativeRefusal(h, status, text)
	}
	return h, err
}

// nativeRefusal is the error for a response or a notice whose status is not 0.
func nativeRefusal(h native.Header, status codec.ReplyCode, text []byte) error {
	switch h.Type {
	case native.TypeClosed:
		return &amqpclient.Refusal{OfChannel: h.Channel != 0, Code: status, Text: string(text)}
	case native.TypeCancelled:
		return fmt.Errorf("the broker cancelled a consumer: %s", text)
	}
	return fmt.Errorf("the broker refused a request of type %#02x: %d %s", h.Type, status, text)
}
