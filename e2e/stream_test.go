package e2e

import (
	"github.com/leveretmq/leveret/codec"
)

const (
	streamBatchBytes = 256 * kib
	// streamWindow is how many messages a stream leaves unconfirmed before it waits.
	streamWindow = 5000
)

// A confirmLedger checks that each publish is confirmed, and only once.
type confirmLedger struct {
	through uint64          // every tag up to this one is confirmed
	ahead   map[uint64]bool // confirmed tags beyond it
}

// await reads confirms until all tags up to through have one. None may exceed published.
func (l *confirmLedger) await(r *raw, through, published uint64) {
	if l.ahead == nil {
		l.ahead = map[uint64]bool{}
	}
	for l.through < through {
		ack := expect[*codec.BasicAck](r)
		tag := ack.DeliveryTag
		if tag <= l.through || l.ahead[tag] || tag > published {
			r.t.Fatalf("got a confirm for %d, with %d published and all to %d confirmed", tag, published, l.through)
		}
		l.ahead[tag] = true
		for l.ahead[l.through+1] || ack.Multiple && l.through < tag {
			l.through++
			delete(l.ahead, l.through)
		}
	}
}

// A stream publishes persistent payloads with the ids 0, 1, 2 and so on, in
// large writes, which lets millions pass in seconds.
type stream struct {
	r         *raw
	target    *codec.BasicPublish
	size      int
	published uint64
	confirms  confirmLedger
	// properties gives those of the message with that id.
	properties func(id uint64) []byte
}

func (r *raw) stream(target *codec.BasicPublish, size int) *stream {
	r.t.Helper()
	r.call(&codec.ConfirmSelect{})
	return &stream{r: r, target: target, size: size, properties: func(uint64) []byte { return persistentProperties }}
}

// publish sends the next count messages, and waits until all are confirmed.
func (s *stream) publish(count int) {
	s.r.t.Helper()
	var batch, body []byte
	for end := s.published + uint64(count); s.published < end; {
		for batch = batch[:0]; s.published < end && len(batch) < streamBatchBytes; s.published++ {
			body = appendPayload(body[:0], s.published, s.size)
			batch = s.r.appendMessage(batch, s.target, s.properties(s.published), body)
		}
		s.r.write(batch)
		s.confirms.await(s.r, max(s.published, streamWindow)-streamWindow, s.published)
	}
	s.confirms.await(s.r, s.published, s.published)
}

// A drain consumes what a stream published, and insists on each message in turn.
type drain struct {
	r        *raw
	size     int
	received uint64
	// holdEvery, unless zero, leaves the ids that it divides unacked.
	holdEvery uint64
}

func (r *raw) drain(queue string, size int) *drain {
	r.t.Helper()
	r.call(&codec.BasicConsume{Queue: []byte(queue)})
	return &drain{r: r, size: size}
}

// consume takes the next count messages, and acks them one by one.
func (d *drain) consume(count int) {
	d.r.t.Helper()
	const ackBatchBytes = 16 * kib
	var acks []byte
	for range count {
		delivery, body := d.r.delivery()
		if err := checkPayload(body, d.received, d.size); err != nil {
			d.r.t.Fatal(err)
		}
		if d.holdEvery == 0 || d.received%d.holdEvery != 0 {
			acks = (&codec.BasicAck{DeliveryTag: delivery.DeliveryTag}).Append(acks, 1)
		}
		d.received++
		if len(acks) >= ackBatchBytes {
			d.r.write(acks)
			acks = acks[:0]
		}
	}
	d.r.write(acks)
}
