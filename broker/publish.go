package broker

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
)

// LargeBodyBytes is the size above which a body must arrive in a buffer from
// Session.Reserve, which queues and consumers then share.
const LargeBodyBytes = segment.SharedBytes

// A Publishing is a message as it arrives. The broker keeps none of its views.
type Publishing struct {
	Exchange, RoutingKey []byte
	Properties           []byte // as they are in an AMQP content header
	Body                 []byte
	Shared               *buffer.Buffer // holds Body, if that is large
	Mandatory            bool
}

// An envelope is what a log keeps beside a body: the exchange and the routing
// key, each after a length byte, and then the properties as they arrived.
func appendEnvelope(b []byte, p *Publishing) []byte {
	b = append(append(b, byte(len(p.Exchange))), p.Exchange...)
	b = append(append(b, byte(len(p.RoutingKey))), p.RoutingKey...)
	return append(b, p.Properties...)
}

// OpenEnvelope returns the parts of a record's envelope.
func OpenEnvelope(envelope []byte) (exchange, routingKey, properties []byte) {
	keyAt := 1 + int(envelope[0])
	propertiesAt := keyAt + 1 + int(envelope[keyAt])
	return envelope[1:keyAt], envelope[keyAt+1 : propertiesAt], envelope[propertiesAt:]
}

// Publish routes a message to its queues. If it returns a Wait, the message is on
// its way to disk, and the session must send nothing more until that is over.
// Malformed properties give a *codec.Error.
func (ch *Channel) Publish(p *Publishing) (Wait, error) {
	s, lp := ch.session, ch.session.loop
	if err := lp.properties.Decode(p.Properties); err != nil {
		return nil, err
	}
	if err := s.checkProperties(&lp.properties); err != nil {
		return nil, err
	}
	if err := s.route(p); err != nil {
		return nil, err
	}
	if len(lp.routed) == 0 && p.Mandatory {
		ch.sink.Return(p)
	}
	lp.envelope = appendEnvelope(lp.envelope[:0], p)
	s.allowanceUsed += len(lp.envelope) + len(p.Body)
	m := &lp.message
	m.Set(lp.nowMs, lp.properties.DeliveryMode() == codec.Persistent, lp.envelope, p.Body, p.Shared)
	if p.Shared != nil && slices.ContainsFunc(lp.routed, func(q *Queue) bool { return q.log.NeedsBlob(m) }) {
		return ch.enqueueAfterBlob(*m, slices.Clone(lp.routed)), nil
	}
	ch.enqueue(m, lp.routed)
	return nil, nil
}

// route leaves the queues that a message goes to in the loop's routed.
func (s *Session) route(p *Publishing) error {
	lp, x := s.loop, s.vhost.byName
	lp.topology.Lock()
	defer lp.topology.Unlock()
	if len(p.Exchange) > 0 {
		if x = s.vhost.exchanges[string(p.Exchange)]; x == nil {
			return s.vhost.missingExchange(string(p.Exchange))
		} else if x.Internal {
			return errorf(AccessRefused, "cannot publish to internal %s", x)
		}
	}
	lp.matches.Reset()
	x.router.Route(p.RoutingKey, &lp.matches)
	lp.routed = lp.routed[:0]
	for _, dest := range lp.matches.List() {
		if q := lp.broker.queues[dest]; q.routable.Load() {
			lp.routed = append(lp.routed, q)
		}
	}
	return nil
}

func (ch *Channel) enqueue(m *segment.Message, queues []*Queue) {
	lp := ch.session.loop
	var batch uint64
	for _, q := range queues {
		q.mu.Lock()
		if !q.deleted {
			batch = max(batch, q.log.Append(m))
			q.touch(lp)
		}
		q.mu.Unlock()
	}
	if ch.confirms != nil {
		lp.confirms.add(ch, batch)
	}
}

// enqueueAfterBlob has a body written and synced off the loop, and enqueues its
// message after that, even if the channel has closed meanwhile.
func (ch *Channel) enqueueAfterBlob(m segment.Message, queues []*Queue) Wait {
	lp, b := ch.session.loop, ch.session.loop.broker
	m.Envelope = slices.Clone(m.Envelope)
	m.Shared.Retain()
	logs := make([]*segment.Log, len(queues))
	for i, q := range queues {
		logs[i] = q.log
	}
	var done bool
	lp.blobWrites++
	b.blobWrites.Go(func() {
		if b.store.WriteBlob(&m, logs) != nil {
			return // the broker has failed, and the message stays unconfirmed
		}
		lp.Post(func() {
			ch.enqueue(&m, queues)
			m.Shared.Release()
			done = true
			lp.blobWrites--
		})
	})
	return func() bool { return done }
}
