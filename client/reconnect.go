package client

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"
)

const firstBackoff = 50 * time.Millisecond

// errContended wraps a refusal that may pass when the broker notices that the old
// connection is gone.
var errContended = errors.New("leveret: waiting for the broker to drop the old connection")

// supervise replaces each link that is lost, until the Conn ends.
func (c *Conn) supervise(l *link) {
	for err := error(nil); ; {
		<-l.gone
		c.mu.Lock()
		closing, cause := c.closing, l.err
		c.mu.Unlock()
		if closing {
			return
		}
		if c.report(Disconnected, cause); c.NoReconnect {
			err = cause
		} else {
			l, err = c.reconnect()
		}
		if err != nil {
			c.mu.Lock()
			c.end(err)
			c.mu.Unlock()
			return
		}
		c.report(Reconnected, nil)
	}
}

func (c *Conn) reconnect() (*link, error) {
	var contendedSince time.Time
	for backoff := min(firstBackoff, c.MaxBackoff); ; backoff = min(2*backoff, c.MaxBackoff) {
		select {
		case <-c.life.Done():
			return nil, ErrClosed
		case <-time.After(backoff - rand.N(backoff/2+1)): // so that clients do not all come at once
		}
		l, err := c.connect(c.life, contendedSince.IsZero() || time.Since(contendedSince) < 3*c.Heartbeat)
		switch {
		case err == nil || c.life.Err() != nil:
			return l, err
		case errors.Is(err, errContended):
			if contendedSince.IsZero() {
				contendedSince = time.Now()
			}
		case errors.Is(err, ErrConnectionLost):
		case errors.Is(err, ErrAccessRefused) || errors.Is(err, ErrUnsupported):
			return nil, err
		}
		c.report(ReconnectFailed, err)
	}
}

// connect makes a link with all that the Conn had, and puts it to use. If it is
// patient, what another connection holds fails the attempt, instead of being given up.
func (c *Conn) connect(ctx context.Context, patient bool) (*link, error) {
	l, err := c.dial(ctx)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	refusals, err := c.restore(ctx, l, patient)
	if err == nil {
		c.link = l
		c.broadcast()
	} else {
		l.lose(err)
	}
	c.mu.Unlock()
	if err != nil {
		l.hangUp()
		return nil, err
	}
	for _, refused := range refusals {
		c.report(RestoreFailed, refused)
	}
	return l, nil
}

func (c *Conn) restore(ctx context.Context, l *link, patient bool) (refusals []error, _ error) {
	if err := c.control.attach(ctx, l); err != nil {
		return nil, err
	}
	for _, r := range c.topology.requests() {
		switch err := c.control.call(ctx, l, r.typ, r.fields, nil); {
		case err == nil:
		case l.err != nil || ctx.Err() != nil || errors.Is(err, ErrBusy):
			return nil, err
		case patient && errors.Is(err, ErrLocked):
			return nil, errors.Join(errContended, err)
		default:
			refusals = append(refusals, err)
		}
	}
	for _, n := range slices.Collect(maps.Values(c.lanes)) {
		if !n.established {
			continue
		}
		switch err := n.attach(ctx, l); {
		case err == nil:
		case l.err != nil || ctx.Err() != nil || errors.Is(err, ErrBusy):
			return nil, err
		case patient && n.contended(err):
			return nil, errors.Join(errContended, err)
		default:
			n.end(err)
		}
	}
	return refusals, l.err
}

// contended reports whether the old connection may be why the lane is refused: it still
// counts against the user's limit on channels or has the queue to itself, or it has just
// taken an auto-delete queue with it.
func (n *lane) contended(err error) bool {
	s := n.subscription
	if s == nil || errors.Is(err, ErrNotAllowed) {
		return errors.Is(err, ErrNotAllowed)
	}
	return s.request.Exclusive && errors.Is(err, ErrAccessRefused) ||
		n.conn.topology.autoDeletes(s.queue) && errors.Is(err, ErrNotFound)
}
