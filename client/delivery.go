package client

import "github.com/leveretmq/leveret/codec/native"

// A Delivery is a message that has come from a queue.
type Delivery struct {
	Message
	// Redelivered says that some subscriber may have seen it before.
	Redelivered bool

	settled      bool
	id           string // which the program cannot change
	subscription *Subscription
	link         *link
}

func (d *Delivery) decode(fields []byte) error {
	var m native.Delivery
	if err := m.Decode(fields); err != nil {
		return err
	}
	err := d.Message.decode(&m.Message)
	d.Redelivered, d.id = m.Redelivered, d.ID
	return err
}

// Ack tells the broker that the message is dealt with, and does not wait. If the
// connection is lost first, the message comes again.
func (d *Delivery) Ack() error { return d.lockAndSettle(native.TypeAck, false) }

// Reject has the message go back to its queue or, without requeue, be dead-lettered or dropped.
func (d *Delivery) Reject(requeue bool) error { return d.lockAndSettle(native.TypeReject, requeue) }

func (d *Delivery) lockAndSettle(typ native.Type, requeue bool) error {
	if d.link == nil {
		return ErrStale
	}
	d.link.conn.mu.Lock()
	defer d.link.conn.mu.Unlock()
	return d.settle(typ, requeue)
}

func (d *Delivery) settle(typ native.Type, requeue bool) error {
	s, l := d.subscription, d.link
	if d.settled {
		return ErrSettled
	} else if s.lane.link != l { // on a new link, its id would settle the redelivery
		return ErrStale
	}
	m := native.Settle{Queue: s.request.Queue, ID: []byte(d.id), Requeue: requeue}
	l.send(native.AppendSettle(l.output, native.Header{Type: typ, Channel: s.lane.number}, &m))
	d.settled = true
	s.unsettled--
	s.retire()
	return nil
}
