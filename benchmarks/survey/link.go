//go:build linux

package main

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"net"
	"net/url"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
	"github.com/leveretmq/leveret/internal/rig"
)

const (
	bufferBytes = 256 << 10
	// window is how many messages may be unconfirmed, or unacked.
	window = 5000
)

var persistent = (&codec.PropertyValues{DeliveryMode: codec.Persistent}).Append(nil)

// A link is a connection with one channel, that moves messages in bulk.
type link struct {
	*bench
	socket               net.Conn
	client               *amqpclient.Client
	input                *bufio.Reader
	output               []byte
	published, confirmed uint64
}

func (b *bench) connect(broker *rig.Broker) *link { return b.connectBeating(broker, 0) }

// connectBeating agrees on heartbeats, which the caller must send.
func (b *bench) connectBeating(broker *rig.Broker, interval time.Duration) *link {
	l := &link{bench: b, socket: must(new(net.Dialer).DialContext(b.ctx, "tcp", must(url.Parse(broker.URL)).Host))}
	b.links = append(b.links, l)
	l.client = must(amqpclient.Open(b.ctx, l.socket, amqpclient.Login{Product: "survey", User: "guest", Password: "guest", VHost: "/", Heartbeat: interval}))
	must(l.client.OpenChannel(b.ctx))
	return l
}

// call must come before any message on the link, since it reads around the buffer.
func (l *link) call(request, reply codec.Method) { check(l.client.Call(l.ctx, 1, request, reply)) }

func (l *link) declare(queue, kind string) {
	l.call(&codec.QueueDeclare{Queue: []byte(queue), Durable: true, Arguments: codec.Table{}.AppendString("x-queue-type", kind)}, &codec.QueueDeclareOk{})
}

func (l *link) confirming() *link {
	l.call(&codec.ConfirmSelect{}, &codec.ConfirmSelectOk{})
	return l
}

func (l *link) flush() {
	if len(l.output) > 0 {
		must(l.socket.Write(l.output))
		l.output = l.output[:0]
	}
}

// frame returns a view that lasts until the next call. It writes before it waits.
func (l *link) frame() codec.Frame {
	if l.input == nil {
		l.input = bufio.NewReaderSize(l.socket, bufferBytes)
	}
	for {
		data, _ := l.input.Peek(l.input.Buffered())
		f, size, err := codec.ParseFrame(data, amqpclient.MaxFrameBytes)
		if check(err); size <= len(data) {
			_, _ = l.input.Discard(size)
			return f
		}
		check(l.ctx.Err())
		check(l.socket.SetDeadline(time.Now().Add(5 * time.Minute)))
		l.flush()
		must(l.input.Peek(size))
	}
}

// expect reads up to the next method of a kind.
func (l *link) expect(m codec.Method) {
	for {
		id, args, err := codec.SplitMethod(l.frame().Payload)
		if check(err); id == m.ID() {
			check(m.Decode(args))
			return
		} else if id != codec.IDConnectionBlocked && id != codec.IDConnectionUnblocked {
			check(amqpclient.Interruption(id, args))
		}
	}
}

// A bodyMaker appends the body with a number, which is its first eight bytes.
type bodyMaker func(dst []byte, number uint64) []byte

// publish sends persistent messages to queues in turn, and waits for their confirms.
func (l *link) publish(count int, makeBody bodyMaker, queues ...string) {
	var body []byte
	var m codec.BasicPublish
	for i := range count {
		m.RoutingKey, body = append(m.RoutingKey[:0], queues[i%len(queues)]...), makeBody(body[:0], l.published)
		l.output = codec.AppendContentHeader(m.Append(l.output, 1), 1, uint64(len(body)), persistent)
		l.output = codec.AppendBody(l.output, 1, body, l.client.MaxPayload)
		if l.published++; len(l.output) >= bufferBytes {
			l.flush()
			l.awaitConfirms(window)
		}
	}
	l.awaitConfirms(0)
}

func (l *link) awaitConfirms(outstanding uint64) {
	for ack := new(codec.BasicAck); l.published-l.confirmed > outstanding; l.confirmed = max(l.confirmed, ack.DeliveryTag) {
		l.expect(ack)
	}
}

// subscribe does not wait for replies, since deliveries may come between those.
func (l *link) subscribe(prefetch uint16, queues ...string) *link {
	l.call(&codec.BasicQos{PrefetchCount: prefetch}, &codec.BasicQosOk{})
	for _, queue := range queues {
		l.output = (&codec.BasicConsume{Queue: []byte(queue), NoWait: true}).Append(l.output, 1)
	}
	return l
}

// consume acks messages one by one. If ordered, their numbers must follow one another.
func (l *link) consume(count int, ordered bool) {
	var deliver codec.BasicDeliver
	var next uint64
	for i := range count {
		l.expect(&deliver)
		l.frame()
		number := binary.BigEndian.Uint64(l.frame().Payload)
		if ordered && i > 0 && number != next {
			check(fmt.Errorf("got message %d after %d", number, next-1))
		}
		next, l.output = number+1, (&codec.BasicAck{DeliveryTag: deliver.DeliveryTag}).Append(l.output, 1)
		if i%(window/5) == 0 {
			l.flush()
		}
	}
	l.flush()
}
