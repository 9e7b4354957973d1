package loadgen

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

// repollDelay is the pause before a queue that lacked its message is asked again.
const repollDelay = time.Millisecond

// A cycler is a blocking client that goes through one [Cycle] after another, on
// a queue of its own. It checks its own messages. One goroutine uses it.
type cycler struct {
	workload Workload
	addr     address
	patience time.Duration
	index    int
	queue    string
	exchange string // empty in a connection cycle

	client     *client // the lasting connection of a queue cycle
	reader     *bufio.Reader
	properties []byte
	body       []byte
	frames     []byte
	sequence   uint64
}

// newCycler readies cycler number index of w. The caller closes it.
func newCycler(ctx context.Context, addr address, w Workload, t *topology, index int, patience time.Duration) (*cycler, error) {
	properties := commonProperties(w, addr.user)
	c := &cycler{
		workload: w, addr: addr, patience: patience, index: index, queue: t.cyclerQueues[index],
		reader: bufio.NewReader(nil), properties: properties.Append(nil), body: make([]byte, w.Size),
	}
	rand.Read(c.body)
	client, err := dialChannel(ctx, addr)
	if err != nil {
		return nil, err
	}
	if w.Cycle == QueueCycle {
		c.client, c.exchange = client, t.exchanges[0].name
		return c, nil
	}
	defer client.abort()
	declare := &codec.QueueDeclare{Queue: []byte(c.queue), Durable: true, Arguments: queueArguments(w)}
	if err := client.Call(ctx, firstChannel, declare, &codec.QueueDeclareOk{}); err != nil {
		return nil, err
	}
	// A restart may have cut a cycle short.
	if err := client.Call(ctx, firstChannel, &codec.QueuePurge{Queue: declare.Queue}, &codec.QueuePurgeOk{}); err != nil {
		return nil, err
	}
	return c, client.close(ctx)
}

// close says goodbye if it can. The cycles have been checked by then.
func (c *cycler) close(ctx context.Context) {
	if c.client != nil {
		_ = c.client.close(ctx)
	}
}

func (c *cycler) cycle(ctx context.Context) error {
	if c.client != nil {
		return c.queueCycle(ctx)
	}
	client, err := dialChannel(ctx, c.addr)
	if err != nil {
		return err
	}
	defer client.abort()
	// Without TIME_WAIT, or the machine would soon run out of ports.
	if err := cmp.Or(client.tcp.SetLinger(0), c.roundTrip(client)); err != nil {
		return err
	}
	return client.close(ctx)
}

// queueCycle uses an exclusive queue, as such clients do, unless the workload
// calls for a durable one.
func (c *cycler) queueCycle(ctx context.Context) error {
	name, durable := []byte(c.queue), c.workload.Persistent || c.workload.QueueType != ""
	declare := &codec.QueueDeclare{Queue: name, Durable: durable, Exclusive: !durable, Arguments: queueArguments(c.workload)}
	if err := c.client.Call(ctx, firstChannel, declare, &codec.QueueDeclareOk{}); err != nil {
		return err
	}
	bind := &codec.QueueBind{Queue: name, Exchange: []byte(c.exchange), RoutingKey: name}
	if err := c.client.Call(ctx, firstChannel, bind, &codec.QueueBindOk{}); err != nil {
		return err
	}
	if err := c.roundTrip(c.client); err != nil {
		return err
	}
	return c.client.Call(ctx, firstChannel, &codec.QueueDelete{Queue: name}, &codec.QueueDeleteOk{})
}

// roundTrip publishes the next message, and gets it back.
func (c *cycler) roundTrip(client *client) error {
	sent := stamp{publisher: uint16(c.index), sequence: uint32(c.sequence)}
	sent.put(c.body, c.body[len(c.body)-stampTailBytes:])
	publish := codec.BasicPublish{Exchange: []byte(c.exchange), RoutingKey: []byte(c.queue)}
	c.frames = codec.AppendContentHeader(publish.Append(c.frames[:0], firstChannel), firstChannel, uint64(len(c.body)), c.properties)
	c.frames = codec.AppendBody(c.frames, firstChannel, c.body, client.MaxPayload)
	c.reader.Reset(client.conn())

	for start := time.Now(); time.Since(start) < c.patience; time.Sleep(repollDelay) {
		get := codec.BasicGet{Queue: publish.RoutingKey, NoAck: true}
		if err := client.send(get.Append(c.frames, firstChannel), c.patience); err != nil {
			return err
		}
		c.frames = c.frames[:0]
		switch id, err := awaitMethod(c.reader, codec.IDBasicGetOk, codec.IDBasicGetEmpty); {
		case err != nil:
			return err
		case id == codec.IDBasicGetOk:
			return c.checkContent(sent)
		}
	}
	return c.fault(Lost, fmt.Sprintf("its queue stayed empty for %v", c.patience))
}

// checkContent reads the message that follows a basic.get-ok.
func (c *cycler) checkContent(sent stamp) error {
	frame, err := amqpclient.ReadFrame(c.reader)
	if err != nil {
		return err
	}
	if size, _, err := codec.ParseContentHeader(frame.Payload); err != nil || size != uint64(len(c.body)) {
		return cmp.Or(err, c.fault(Damaged, fmt.Sprintf("its body has %d bytes, not %d", size, len(c.body))))
	}
	got := content{size: len(c.body)}
	for got.left() > 0 {
		if frame, err = amqpclient.ReadFrame(c.reader); err != nil {
			return err
		} else if frame.Type != codec.FrameBody || len(frame.Payload) > got.left() {
			return outOfPlace("a frame", firstChannel)
		}
		got.absorb(frame.Payload)
	}
	switch s, intact := readStamp(got.head[:], got.tail[:]); {
	case !intact:
		return c.fault(Damaged, "its first and last bytes do not agree")
	case s != sent:
		return c.fault(Reordered, fmt.Sprintf("message %d from publisher %d came in its place", s.sequence, s.publisher))
	}
	c.sequence++
	return nil
}

func (c *cycler) fault(kind FaultKind, detail string) error {
	return &Fault{Kind: kind, Publisher: c.index, Queue: c.queue, Sequence: c.sequence, Detail: detail}
}
