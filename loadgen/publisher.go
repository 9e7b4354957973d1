package loadgen

import (
	"fmt"

	"github.com/leveretmq/leveret/codec"
)

// A publisher stamps messages and keeps track of their confirms.
type publisher struct {
	index    int
	topology *topology
	ledger   *ledger
	ring     ring

	firstRoute, route int
	sent              uint64

	window    uint64 // zero without confirms
	confirmed seqSet // by delivery tag, less one
}

func newPublisher(index int, w Workload, t *topology, l *ledger, maxPayload int) *publisher {
	// Publishers start evenly apart, so that they do not move over the queues as one.
	first := int(int64(index) * int64(len(t.targets)) / int64(w.Publishers))
	return &publisher{
		index: index, topology: t, ledger: l, ring: newRing(w, t, maxPayload),
		firstRoute: first, route: first, window: uint64(w.Confirms),
	}
}

func (p *publisher) unconfirmed() uint64 {
	if p.window == 0 {
		return 0
	}
	return p.sent - p.confirmed.len()
}

// credit is the most messages that the next batch can have.
func (p *publisher) credit() uint64 {
	if p.window == 0 {
		return uint64(p.ring.slots)
	}
	return min(uint64(p.ring.slots), p.window-p.unconfirmed())
}

// batch returns the frames of the next n messages, which count as published.
// They must all be written before the next call.
func (p *publisher) batch(n uint64, now tick) []byte {
	r, t := &p.ring, p.topology
	frames := r.take(int(n))
	for slot := frames; len(slot) > 0; slot = slot[r.slotBytes:] {
		queue := t.targets[p.route]
		if len(t.targets) > 1 {
			copy(slot[r.keyAt:], t.key(p.route))
			if p.route++; p.route == len(t.targets) {
				p.route = 0
			}
		}
		sequence := p.ledger.issue(p.index, int(queue))
		stamp{uint16(p.index), queue, uint32(sequence), now}.put(slot[r.headAt:], slot[r.tailAt:])
	}
	p.sent += n
	return frames
}

// confirm takes a basic.ack. Confirms may come in any order.
func (p *publisher) confirm(m codec.BasicAck) error {
	switch {
	case p.window == 0 || m.DeliveryTag == 0 || m.DeliveryTag > p.sent:
		return fmt.Errorf("the broker confirmed the unknown delivery tag %d", m.DeliveryTag)
	case m.Multiple:
		p.confirmed.addBelow(m.DeliveryTag)
	case !p.confirmed.add(m.DeliveryTag - 1):
		return fmt.Errorf("the broker confirmed delivery tag %d twice", m.DeliveryTag)
	}
	return nil
}

// nacked names the first message that a basic.nack covers.
func (p *publisher) nacked(m codec.BasicNack) *Fault {
	n := m.DeliveryTag - 1
	if m.Multiple {
		n = p.confirmed.next
	}
	return p.fault(Nacked, n, "the broker would not take it")
}

// fault names the message that was sent after n others.
func (p *publisher) fault(kind FaultKind, n uint64, detail string) *Fault {
	queue, sequence := p.topology.nthMessage(p.firstRoute, n)
	return p.ledger.fault(kind, p.index, queue, sequence, detail)
}
