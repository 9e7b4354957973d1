package loadgen

import (
	"encoding/binary"
	"fmt"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

// A publisher stamps messages and keeps track of their confirms, commits or replies.
type publisher struct {
	index     int
	topology  *topology
	envelopes *envelopes
	ledger    *ledger
	ring      ring

	firstRoute, route int
	sent              uint64

	window      uint64 // zero if it waits for nothing
	answered    seqSet // messages, by how many were sent before them
	timer       confirmTimer
	transaction []byte // a batch and its commit
}

func newPublisher(index int, t *topology, e *envelopes, l *ledger, maxPayload int) *publisher {
	// Publishers start evenly apart, so that they do not move over the queues as
	// one, but each at a queue's highest priority.
	w := l.workload
	first := int(int64(index) * int64(len(t.routes)) / int64(w.Publishers))
	first -= first % max(1, w.Priorities)
	return &publisher{
		index: index, topology: t, envelopes: e, ledger: l, ring: newRing(w, e, maxPayload),
		firstRoute: first, route: first, window: uint64(max(w.Confirms, w.Tx, w.ReplyTo)),
	}
}

func (p *publisher) transacts() bool { return p.ledger.workload.Tx > 0 }

// unconfirmed is how many messages await a confirm, a commit or a reply.
func (p *publisher) unconfirmed() uint64 {
	if p.window == 0 {
		return 0
	}
	return p.sent - p.answered.len()
}

// credit is the most messages that the next batch can have.
func (p *publisher) credit() uint64 {
	switch {
	case p.window == 0:
		return uint64(p.ring.slots)
	case p.transacts() && p.unconfirmed() > 0:
		return 0
	}
	return min(uint64(p.ring.slots), p.window-p.unconfirmed())
}

// batch returns the frames of the next n messages, which count as published.
// They must all be written before the next call. The first was sent at that
// time, and the others with it, or at a rate when they were due.
func (p *publisher) batch(n uint64, first tick) []byte {
	r, e := &p.ring, p.envelopes
	times := pacer(p.ledger.workload.Rate).timesFrom(first)
	p.timer.start(p.answered.next, p.sent, n, times)
	frames := r.take(int(n))
	for slot := frames; len(slot) > 0; slot = slot[r.slotBytes:] {
		lane := e.lanes[p.route]
		if len(e.lanes) > 1 {
			e.patch(slot, p.route)
			if p.route++; p.route == len(e.lanes) {
				p.route = 0
			}
		}
		sequence := p.ledger.issue(p.index, int(lane))
		stamp{uint16(p.index), lane, uint32(sequence), times.next()}.put(slot[r.headAt:], slot[r.tailAt:])
	}
	if e.native && p.ledger.workload.Confirms > 0 {
		for i := range n {
			binary.BigEndian.PutUint32(frames[int(i)*r.slotBytes+publishIDAt:], uint32((p.sent+i)&publishIDMask+1))
		}
	}
	p.sent += n
	if p.transacts() {
		p.transaction = new(codec.TxCommit).Append(append(p.transaction[:0], frames...), publishChannel)
		return p.transaction
	}
	return frames
}

// committed takes a tx.commit-ok.
func (p *publisher) committed(now tick) error {
	if !p.transacts() || p.unconfirmed() == 0 {
		return amqpclient.Interruption(codec.IDTxCommitOk, nil)
	}
	p.timer.stop(&p.answered, 0, p.sent, now)
	p.answered.addBelow(p.sent)
	return nil
}

// confirm takes a basic.ack. Confirms may come in any order.
func (p *publisher) confirm(m codec.BasicAck, now tick) error {
	switch {
	case p.ledger.workload.Confirms == 0 || m.DeliveryTag == 0 || m.DeliveryTag > p.sent:
		return fmt.Errorf("the broker confirmed the unknown delivery tag %d", m.DeliveryTag)
	case m.Multiple:
		p.timer.stop(&p.answered, 0, m.DeliveryTag, now)
		p.answered.addBelow(m.DeliveryTag)
	case !p.confirmRun(m.DeliveryTag-1, 1, now):
		return fmt.Errorf("the broker confirmed delivery tag %d twice", m.DeliveryTag)
	}
	return nil
}

// confirmRun takes count confirms from message first on, and reports false if it
// has had one of them.
func (p *publisher) confirmRun(first, count uint64, now tick) bool {
	p.timer.stop(&p.answered, first, first+count, now)
	return p.answered.addRun(first, count)
}

// nacked names the first message that a basic.nack covers.
func (p *publisher) nacked(m codec.BasicNack) *Fault {
	n := m.DeliveryTag - 1
	if m.Multiple {
		n = p.answered.next
	}
	return p.fault(Nacked, n, "the broker would not take it")
}

// fault names the message that was sent after n others.
func (p *publisher) fault(kind FaultKind, n uint64, detail string) *Fault {
	lane, sequence := p.topology.nthMessage(p.firstRoute, n)
	return p.ledger.fault(kind, place{p.index, p.ledger.lanes[lane], sequence}, detail)
}
