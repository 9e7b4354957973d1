package client

import (
	"context"
	"fmt"
	"math"

	"github.com/leveretmq/leveret/codec/native"
)

// A lane is a channel of the protocol, which is opened again on each link. A Channel
// has one, and so has each Subscription: closing that requeues exactly what its
// handler has not seen.
type lane struct {
	conn        *Conn
	number      uint16
	link        *link // on which it is open, or being opened
	established bool  // it has been open, so a new link must have it too
	err         error // why it has ended

	subscription *Subscription // nil unless it is one's
	confirms
}

// addLane takes numbers in turn, so that frames for a closed lane are long gone
// before its number comes again.
func (c *Conn) addLane() (*lane, error) {
	switch {
	case c.err != nil:
		return nil, c.err
	case c.closing:
		return nil, ErrClosed
	case len(c.lanes) == math.MaxUint16:
		return nil, fmt.Errorf("%w: the connection has %d channels and subscriptions", ErrInvalid, len(c.lanes))
	}
	for c.lastNumber++; c.lastNumber == 0 || c.lanes[c.lastNumber] != nil; {
		c.lastNumber++
	}
	n := &lane{conn: c, number: c.lastNumber}
	c.lanes[n.number] = n
	return n, nil
}

// establish opens a new lane, or ends it.
func (n *lane) establish(ctx context.Context) error {
	err := n.conn.persist(ctx, n, func(l *link) error { return n.attach(ctx, l) })
	if n.established = err == nil; err != nil {
		n.end(err)
	}
	return err
}

// attach opens the lane on a link.
func (n *lane) attach(ctx context.Context, l *link) error {
	if n.err != nil {
		return n.err
	} else if l.err != nil {
		return l.err
	}
	n.link = l
	err := n.call(ctx, l, native.TypeOpen, &n.conn.open, nil)
	if s := n.subscription; err == nil && s != nil && s.err == nil {
		err = n.call(ctx, l, native.TypeSubscribe, &s.request, nil)
	}
	if err == nil {
		err = l.err // a new link would not know of the lane
	}
	return err
}

func (n *lane) call(ctx context.Context, l *link, typ native.Type, fields native.Fields, accept func([]byte) error) error {
	if n.err != nil {
		return n.err
	}
	return n.conn.await(ctx, l.request(n.number, typ, fields, accept))
}

// detach says that the broker no longer has the channel.
func (n *lane) detach(cause error) {
	n.link = nil
	n.abandon(cause)
	if n.subscription != nil {
		n.subscription.detach()
	}
}

// end closes the lane for good.
func (n *lane) end(cause error) {
	if n.err != nil {
		return
	}
	if n.err = cause; n.link != nil {
		n.link.tell(n.number, native.TypeClose, nil)
	}
	if n.subscription != nil {
		n.subscription.stop(cause)
	}
	n.detach(cause)
	delete(n.conn.lanes, n.number)
	n.conn.broadcast()
}
