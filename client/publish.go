package client

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/leveretmq/leveret/codec/native"
)

const (
	// maxUnconfirmed of a channel's publishes may wait for an answer before the next one does.
	maxUnconfirmed = 16 << 10
	// Confirmations are allocated so many at a time.
	confirmationsAtOnce = 32
)

// A Confirmation is the broker's answer to a publish, which may be yet to come.
type Confirmation struct {
	conn          *Conn
	wake          chan struct{} // made by the first who waits
	err           error
	done          bool
	flushed       bool // its failure is for Flush to report too
	mayBeUnrouted bool
}

// confirms are a lane's publishes that wait for an answer.
type confirms struct {
	unconfirmed []*Confirmation // by id; the first is not done, and a later one may be nil
	firstID     uint32
	passed      uint64 // how many have left that list
	spare       []Confirmation
	failure     error // the first since the last Flush
	failures    int
}

// Publish sends a message and waits for its confirm. After that a persistent message
// in a durable queue is on disk. If the error matches [ErrFateUnknown], which it does
// when the context ends after the sending, the message may have been published.
func (ch *Channel) Publish(ctx context.Context, m Message) error {
	confirmation, err := ch.lane.publish(ctx, &m, false)
	if err != nil {
		return err
	}
	return confirmation.Wait(ctx)
}

// PublishAsync sends a copy of a message, and does not wait for its confirm. It does
// wait while the Conn reconnects or has too much on its way. After an error nothing was
// sent. Otherwise the outcome is in the Confirmation, and a failure also in Flush.
func (ch *Channel) PublishAsync(ctx context.Context, m Message) (*Confirmation, error) {
	return ch.lane.publish(ctx, &m, true)
}

func (n *lane) publish(ctx context.Context, m *Message, flushed bool) (*Confirmation, error) {
	var e encoder
	properties := e.properties(m)
	if e.err != nil {
		return nil, e.err
	}
	c := n.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	l, err := c.ready(ctx, n)
	if err != nil {
		return nil, err
	}
	if len(n.spare) == 0 {
		n.spare = make([]Confirmation, confirmationsAtOnce)
	}
	f := &n.spare[0]
	n.spare, f.conn, f.flushed, f.mayBeUnrouted = n.spare[1:], c, flushed, m.MayBeUnrouted
	l.send(native.AppendPublish(l.output, n.number, n.enlist(f), &native.Message{
		Exchange: []byte(m.Exchange), Key: []byte(m.Key), ID: []byte(m.ID), Properties: properties, Body: m.Body,
	}))
	return f, nil
}

// enlist returns the publish's id, which is never 0: that would get no answer.
func (s *confirms) enlist(f *Confirmation) uint32 {
	if len(s.unconfirmed) == 0 {
		s.firstID = max(s.firstID, 1)
	} else if s.firstID+uint32(len(s.unconfirmed)) == 0 {
		s.unconfirmed = append(s.unconfirmed, nil)
	}
	s.unconfirmed = append(s.unconfirmed, f)
	return s.firstID + uint32(len(s.unconfirmed)-1)
}

var errStrayConfirm = errors.New("the broker has answered a publish that was not waiting")

// confirm takes the response to one publish or several.
func (n *lane) confirm(id uint32, result []byte, refused error) error {
	answer := native.Published{Count: 1}
	if refused == nil {
		if err := answer.Decode(result); err != nil {
			return err
		}
	}
	first := uint64(id - n.firstID)
	end := first + uint64(answer.Count)
	if end > uint64(len(n.unconfirmed)) || slices.Contains(n.unconfirmed[first:end], nil) {
		return errStrayConfirm
	}
	for _, f := range n.unconfirmed[first:end] {
		if answer.Unrouted && !f.mayBeUnrouted {
			n.resolve(f, ErrUnroutable)
		} else {
			n.resolve(f, refused)
		}
	}
	clear(n.unconfirmed[first:end])
	n.pass()
	n.conn.broadcast()
	return nil
}

func (s *confirms) resolve(f *Confirmation, err error) {
	if f.done, f.err = true, err; f.wake != nil {
		close(f.wake)
	}
	if err != nil && f.flushed {
		if s.failures++; s.failure == nil {
			s.failure = err
		}
	}
}

// pass drops the answered publishes at the front.
func (s *confirms) pass() {
	for len(s.unconfirmed) > 0 && s.unconfirmed[0] == nil {
		s.unconfirmed = s.unconfirmed[1:]
		s.firstID++
		s.passed++
	}
}

// abandon fails the publishes that will get no answer.
func (s *confirms) abandon(cause error) {
	err := fateUnknown(cause)
	for _, f := range s.unconfirmed {
		if f != nil {
			s.resolve(f, err)
		}
	}
	clear(s.unconfirmed)
	s.pass()
}

func fateUnknown(cause error) error { return fmt.Errorf("%w: %w", ErrFateUnknown, cause) }

// Wait returns what Publish would have. It may be called more than once.
func (f *Confirmation) Wait(ctx context.Context) error {
	f.conn.mu.Lock()
	defer f.conn.mu.Unlock()
	if !f.done {
		if f.wake == nil {
			f.wake = make(chan struct{})
		}
		if err := f.conn.waitFor(ctx, f.wake); !f.done {
			return fateUnknown(err)
		}
	}
	return f.err
}

// Flush waits for the answers to all that the channel has published so far. It fails if
// any PublishAsync has failed since the last Flush, with an error that wraps the first
// of those failures. The Confirmations tell which messages they were.
func (ch *Channel) Flush(ctx context.Context) error {
	n := ch.lane
	n.conn.mu.Lock()
	defer n.conn.mu.Unlock()
	if err := n.drain(ctx); err != nil || n.failure == nil {
		return err
	}
	err := fmt.Errorf("%w (publishes that failed: %d)", n.failure, n.failures)
	n.failure, n.failures = nil, 0
	return err
}

func (n *lane) drain(ctx context.Context) error {
	for all := n.passed + uint64(len(n.unconfirmed)); n.passed < all; {
		if err := n.conn.wait(ctx); err != nil {
			return fateUnknown(err)
		}
	}
	return nil
}
