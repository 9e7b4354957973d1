package loadgen

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
	"github.com/leveretmq/leveret/loadgen/relay"
)

// CheckRelay reports the first feature that means nothing to the wire-limit
// relay, which takes each publisher's bytes to a consumer and does no more.
func (w Workload) CheckRelay() error {
	for _, feature := range []struct {
		name string
		used bool
	}{
		{string(w.Routing) + " routing", w.Routing != Direct},
		{"confirms", w.Confirms > 0},
		{"tx", w.Tx > 0},
		{"reply-to", w.ReplyTo > 0},
		{"persistence", w.Persistent},
		{"priorities", w.Priorities > 0},
		{"user-id", w.UserID},
		{"TLS", w.TLS},
		{"delay", w.Delay > 0},
		{"max length", w.MaxLength > 0},
		{"reject", w.Reject},
		{"queue type", w.QueueType != ""},
		{"basic.get", w.Get},
		{"requeues", w.Requeues > 0},
		{"consume time", w.ConsumeTime > 0},
		{"backlog", w.Backlog > 0},
		{"cycles", w.Cycle != ""},
		{"churn", w.BindingChurn+w.ConsumerChurn+w.ConnectionChurn > 0},
		{"acks", w.Ack != AckAuto},
		{"second queue", w.Queues > 1},
		{"second consumer", w.Consumers > 1},
	} {
		if feature.used {
			return fmt.Errorf("the relay only copies bytes: it has no %s", feature.name)
		}
	}
	if w.Publishers > relay.MaxPairs {
		return fmt.Errorf("the relay takes at most %d publishers, not %d", relay.MaxPairs, w.Publishers)
	}
	return nil
}

// runRelayed is [Run] for a relay, where nothing is declared. Each publisher has
// a consumer of its own, which takes its publishes for deliveries.
func runRelayed(ctx context.Context, addr address, w Workload, opts Options) (Result, error) {
	paired := w
	paired.Consumers, paired.ConsumerConnections = w.Publishers, w.Publishers
	t := newTopology(paired, "loadgen-relayed0") // as long as a broker's, so that the bytes are as many
	e, err := newEngine(paired, opts, t)
	if err != nil {
		return Result{}, err
	}
	defer e.close()
	addr.pairs = &relayPairs{firstKey: rand.Uint64(), count: w.Publishers}
	if err := e.connect(ctx, addr, t); err != nil {
		return Result{}, err
	}
	for _, s := range e.sockets {
		s.relayed = true
	}
	if err := e.run(ctx); err != nil {
		return Result{}, err
	}
	e.result.Workload, e.result.Broker = w, "the wire-limit relay"
	return e.result, nil
}

// relayPairs gives the nth consumer and the nth publisher the same key, as all
// of the one kind connect before the other.
type relayPairs struct {
	firstKey      uint64
	count, dialed int
}

// A relaySession has nothing to set up after its hello.
type relaySession struct{}

func (p *relayPairs) dial(ctx context.Context, addr address) (*client, session, error) {
	c, err := dialSocket(ctx, addr)
	if err != nil {
		return nil, nil, err
	}
	if _, err := c.tcp.Write(relay.Hello(p.firstKey + uint64(p.dialed%p.count))); err != nil {
		c.abort()
		return nil, nil, err
	}
	p.dialed++
	return c, relaySession{}, nil
}

func (relaySession) maxPayload() int { return maxFrameBytes - codec.FrameOverhead }

func (relaySession) openPublisher(context.Context) error { return nil }

func (relaySession) openConsumerChannel(context.Context) error { return nil }

func (relaySession) consume(context.Context, uint16, *codec.BasicConsume) error { return nil }

func (relaySession) appendConsume(dst []byte, _ uint16, _ codec.BasicConsume) []byte { return dst }

// relayedMethod takes a method from the other end of a pair. That one's goodbye
// follows all its messages, so it answers this one's.
func (c *connection) relayedMethod(number uint16, id codec.MethodID, args []byte) error {
	switch ch := c.channelAwaiting(number, codec.FrameMethod); {
	case id == codec.IDBasicPublish && ch != nil && c.publisher == nil:
		ch.awaits = codec.FrameHeader
	case id == codec.IDConnectionClose:
		c.closed = true
	default:
		return amqpclient.Interruption(id, args)
	}
	return nil
}
