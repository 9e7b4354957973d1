package migrate

import (
	"context"
	"errors"
	"net"
	"slices"

	"github.com/leveretmq/leveret/codec"
)

// A batch takes messages from the source, passes their frames to the target as
// they come, and acks those that are confirmed. No more than a frame of it is held.
type batch struct {
	*transfer
	size         int64
	taken, bytes int64

	tags     []uint64      // at the source, of the messages that were published
	sent     chan struct{} // gets a value for each of them
	obstacle *obstacle     // met by a message, which stays with all after it

	exchange, key []byte // of the message in hand
	properties    codec.Properties
}

// move returns how many messages it has acked.
func (b *batch) move(ctx context.Context) (int64, error) {
	b.sent = make(chan struct{}, b.size)
	var confirmed int
	var confirmErr error
	done := make(chan struct{})
	go func() {
		defer close(done)
		// The target may return whole messages, and stop reading until they are read.
		if confirmed, confirmErr = awaitConfirms(b.to, b.published, b.sent); confirmErr != nil {
			b.to.conn.Close()
		}
	}()
	err := b.take(ctx)
	if err == nil {
		err = b.to.flush()
	}
	if err != nil {
		b.to.conn.Close() // it may be in the middle of a message
	}
	close(b.sent)
	<-done
	confirmed = min(confirmed, len(b.tags)) // a write that failed may yet have arrived
	b.published += uint64(len(b.tags))

	// Each goroutine ends the other by closing the link, which is not the cause.
	if err == nil || confirmErr != nil && !errors.Is(confirmErr, net.ErrClosed) {
		err = confirmErr
	}
	if err != nil {
		// Deliveries may still be coming, so only the goodbye can follow the ack.
		if b.ack(confirmed); b.from.flush() != nil {
			confirmed = 0
		}
		return int64(confirmed), err
	}
	// An alternate exchange could have taken the messages of a queue that is gone.
	if b.room.length, _, err = b.to.count(ctx, b.queue.name); err != nil {
		return 0, err
	}
	b.ack(confirmed)
	if _, _, err := b.from.count(ctx, b.queue.name); err != nil {
		return 0, err
	}
	if b.obstacle != nil {
		return int64(confirmed), b.obstacle
	}
	return int64(confirmed), nil
}

func (b *batch) ack(messages int) {
	if messages > 0 {
		b.from.send(&codec.BasicAck{DeliveryTag: b.tags[messages-1], Multiple: true})
	}
}

// relay passes on the message whose method has just been read.
func (b *batch) relay(ctx context.Context, tag uint64, redelivered bool, exchange, key []byte) error {
	b.taken++
	b.exchange, b.key = append(b.exchange[:0], exchange...), append(b.key[:0], key...)
	header, err := b.from.readPayload(codec.FrameHeader)
	if err != nil {
		return err
	}
	size, raw, err := codec.ParseContentHeader(header)
	if err != nil {
		return b.from.blame(err)
	}
	if b.obstacle == nil {
		b.obstacle = b.admit(int64(size), raw)
	}
	if b.obstacle != nil {
		return b.readBody(size, func([]byte) error { return nil })
	}

	via, err := b.exchangeFor(ctx, b.exchange, b.key, b.properties.Headers())
	if err != nil {
		return err
	}
	if redelivered && b.queue.quorum() {
		raw = withoutDeliveryCount(&b.properties)
	}
	b.to.send(&codec.BasicPublish{Exchange: via, RoutingKey: b.key, Mandatory: true})
	b.to.out = codec.AppendContentHeader(b.to.out, channel, size, raw)
	err = b.readBody(size, func(part []byte) error {
		b.to.out = codec.AppendBody(b.to.out, channel, part, b.to.client.MaxPayload)
		return b.flushIfFull()
	})
	if err != nil {
		return err
	}
	b.bytes += int64(size)
	b.tags = append(b.tags, tag)
	b.sent <- struct{}{}
	return b.flushIfFull()
}

func (b *batch) flushIfFull() error {
	if len(b.to.out) < bufferBytes {
		return nil
	}
	return b.to.flush()
}

func (b *batch) readBody(size uint64, use func(part []byte) error) error {
	for read := uint64(0); read < size; {
		part, err := b.from.readPayload(codec.FrameBody)
		if err != nil {
			return err
		}
		read += uint64(len(part))
		if err := use(part); err != nil {
			return err
		}
	}
	return nil
}

// admit decodes a message's properties, and finds what the target would refuse.
// Its refusal would cost the confirms of the messages before.
func (b *batch) admit(size int64, properties []byte) *obstacle {
	if err := b.properties.Decode(properties); err != nil {
		return lasting("the properties of its next message cannot be read: %v", err)
	}
	user, login := string(b.properties.UserID()), b.target.API.User
	if b.properties.Has(codec.FlagUserID) && user != login && !slices.Contains(b.target.tags, "impersonator") {
		return lasting("its next message has the user-id %q, so %q needs the tag impersonator at the target (see leveret users tags)", user, login)
	}
	if size > b.room.bytes {
		return errFull()
	}
	b.room.bytes -= size
	return nil
}

// withoutDeliveryCount encodes properties without the header that a quorum queue
// adds to what it delivers again, as it does after an interrupted migration.
func withoutDeliveryCount(p *codec.Properties) []byte {
	const name = "x-delivery-count"
	if _, ok := p.Headers().Get(name); !ok {
		return p.Raw()
	}
	values := p.Values()
	values.Headers = nil
	for field, value := range p.Headers().All() {
		if string(field) != name {
			values.Headers = values.Headers.AppendValue(string(field), value)
		}
	}
	return values.Append(nil)
}
