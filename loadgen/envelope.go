package loadgen

import (
	"fmt"
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

const replyToQueue = "amq.rabbitmq.reply-to"

// envelopes holds what precedes a body, which in AMQP is the publish and the
// content header, for every route. Past the first, only the stretch in which they
// differ is kept.
type envelopes struct {
	native bool
	first  []byte
	lanes  []uint16 // by route

	patches             []byte // a patch for each route
	patchAt, patchBytes int
}

// mandatory reports whether a message that no queue takes at once is a fault. A
// delayed-message exchange may say so of every one, since it has no route for it yet.
func (w Workload) mandatory() bool { return !w.delaysBy(DelayByExchange) }

func newEnvelopes(w Workload, t *topology, addr address) *envelopes {
	publish := codec.BasicPublish{Mandatory: w.mandatory()}
	if len(t.exchanges) > 0 {
		publish.Exchange = []byte(t.exchanges[0].name)
	}
	common := commonProperties(w, addr.user)
	encode := func(r route) []byte {
		properties := common
		publish.RoutingKey, properties.Priority = []byte(r.key), r.priority
		properties.Headers = slices.Concat(r.headers, common.Headers)
		if addr.native {
			m := native.Message{Exchange: publish.Exchange, Key: publish.RoutingKey, Properties: properties.Append(nil)}
			return appendNativeEnvelope(nil, publishChannel, &m, w.Size)
		}
		return codec.AppendContentHeader(publish.Append(nil, publishChannel), publishChannel, uint64(w.Size), properties.Append(nil))
	}

	e := &envelopes{native: addr.native, first: encode(t.routes[0])}
	start, end := len(e.first), 0
	for _, r := range t.routes {
		for i, b := range encode(r) {
			if b != e.first[i] {
				start, end = min(start, i), max(end, i+1)
			}
		}
	}
	e.patchAt, e.patchBytes = start, max(0, end-start)
	for _, r := range t.routes {
		e.lanes = append(e.lanes, uint16(r.lane))
		e.patches = append(e.patches, encode(r)[start:][:e.patchBytes]...)
	}
	return e
}

// commonProperties are those that do not depend on the route.
func commonProperties(w Workload, user string) (p codec.PropertyValues) {
	for i := range w.Headers {
		if name := fmt.Sprintf("header-%d", i); i%2 == 0 {
			p.Headers = p.Headers.AppendString(name, "0123456789abcdef")
		} else {
			p.Headers = p.Headers.AppendInt(name, int64(i))
		}
	}
	if w.Persistent {
		p.DeliveryMode = codec.Persistent
	}
	if w.UserID {
		p.UserID = []byte(user)
	}
	if w.ReplyTo > 0 {
		p.ReplyTo = []byte(replyToQueue)
	}
	if w.delaysBy(DelayByExchange) {
		p.Headers = p.Headers.AppendInt("x-delay", w.Delay.Milliseconds())
	}
	if w.delaysBy(DelayByExpiration) {
		p.Expiration = fmt.Append(nil, w.Delay.Milliseconds())
	}
	return p
}

// patch turns the envelope at the start of frames into that of a route.
func (e *envelopes) patch(frames []byte, route int) {
	copy(frames[e.patchAt:], e.patches[route*e.patchBytes:][:e.patchBytes])
}
