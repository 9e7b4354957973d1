package loadgen

import (
	"errors"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

// A responder answers requests, each with a body of the same size and stamp.
type responder struct {
	native     bool
	maxPayload int
	request    codec.Properties
	body       []byte
}

// noProperties is a content header's flags, with none set.
var noProperties = new(codec.PropertyValues).Append(nil)

// noteAddress keeps the reply-to of the request that is arriving on ch.
func (r *responder) noteAddress(ch *channel, properties []byte) error {
	if err := r.request.Decode(properties); err != nil {
		return err
	}
	if ch.replyTo = append(ch.replyTo[:0], r.request.ReplyTo()...); len(ch.replyTo) == 0 {
		return errors.New("the broker delivered a request without its reply-to")
	}
	return nil
}

func (r *responder) appendReply(dst []byte, ch *channel, s stamp) []byte {
	s.put(r.body, r.body[len(r.body)-stampTailBytes:])
	if r.native {
		return native.AppendPublish(dst, ch.number, 0, &native.Message{Key: ch.replyTo, Body: r.body})
	}
	publish := codec.BasicPublish{RoutingKey: ch.replyTo}
	dst = codec.AppendContentHeader(publish.Append(dst, ch.number), ch.number, uint64(len(r.body)), noProperties)
	return codec.AppendBody(dst, ch.number, r.body, r.maxPayload)
}

// takeReply checks that a reply has come back to the publisher of its request,
// and points ch at the queue that the request went through.
func (c *connection) takeReply(ch *channel, s stamp) error {
	if int(s.lane) >= len(ch.cursors) {
		return nil // The ledger knows that it is not from this run.
	}
	if int(s.publisher) != c.publisher.index {
		return c.ledger.fault(Misrouted, c.ledger.placeOf(s), "its reply went to another publisher")
	}
	ch.cursor = ch.cursors[s.lane]
	c.publisher.answered.add(c.publisher.answered.next)
	return nil
}
