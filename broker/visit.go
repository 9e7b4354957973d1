package broker

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"

	"github.com/leveretmq/leveret/segment/buffer"
)

// A Visit is a session with one channel, for a goroutine that is not a loop and
// may block. It goes by the same rules and permissions as any client. One
// goroutine at a time may use it.
type Visit struct {
	loop   *Loop
	ctx    context.Context
	cancel context.CancelCauseFunc

	// stepping is held while the caller's code runs on the loop, so that none of
	// that runs after Do has returned.
	stepping sync.Mutex

	// The loop's:
	session *Session
	channel *Channel
	answers visitSink
}

// A Message is a copy of a delivery.
type Message struct {
	Tag                  uint64
	Exchange, RoutingKey string
	Properties, Body     []byte
	Redelivered          bool
	Remaining            int // messages that were ready behind it
}

type visitSink struct {
	got               *Message
	confirmed         uint64
	returned, refused bool
}

func (*visitSink) Deliver(string, uint64, []Record) {}
func (*visitSink) Cancelled(string)                 {}
func (s *visitSink) Return(*Record)                 { s.returned = true }

func (s *visitSink) Confirm(tag, _ uint64, refused bool) { s.confirmed, s.refused = tag, refused }

func (s *visitSink) Got(tag uint64, r *Record, remaining int) {
	exchange, key, properties := OpenEnvelope(new(Speller).Spell(r.Envelope))
	if body, ok := r.CopyBody(MaxBodyBytes); ok {
		s.got = &Message{tag, string(exchange), string(key), bytes.Clone(properties), body, r.Redelivered, remaining}
	}
}

// Visit opens a session as a user, passes it to use, and closes it. The loops must
// be running. The end of the context ends any wait, but undoes nothing.
func (b *Broker) Visit(ctx context.Context, user User, vhost string, use func(*Visit) error) error {
	v := &Visit{loop: b.loops[rand.IntN(len(b.loops))]}
	v.ctx, v.cancel = context.WithCancelCause(ctx)
	defer v.end(ctx)
	err := v.Do(func(*Session, *Channel) (_ Wait, err error) {
		evict := func(reason string) {
			v.cancel(errorf(NotAllowed, "%s", reason))
			v.close()
		}
		if v.session, err = v.loop.openSession(user, vhost, evict); err != nil {
			return nil, err
		}
		if v.channel, err = v.session.OpenChannel(&v.answers); err != nil {
			return nil, err
		}
		return nil, v.channel.SelectConfirms()
	})
	if err != nil {
		return err
	}
	return use(v)
}

func (v *Visit) end(ctx context.Context) {
	v.cancel(nil)
	closed := make(chan struct{})
	v.loop.Post(func() {
		v.close()
		close(closed)
	})
	select {
	case <-closed:
	case <-ctx.Done():
	}
}

func (v *Visit) close() {
	if v.channel != nil {
		v.channel.Close()
	}
	if v.session != nil {
		v.session.Close()
	}
	v.session, v.channel = nil, nil
}

// Do runs a step on the visit's loop, which the step must not block. It returns
// the step's error once the step's Wait is over.
func (v *Visit) Do(step func(*Session, *Channel) (Wait, error)) error {
	done := make(chan error, 1)
	v.loop.Post(func() {
		v.stepping.Lock()
		defer v.stepping.Unlock()
		if v.ctx.Err() != nil {
			return
		}
		v.loop.Deliver()
		wait, err := step(v.session, v.channel)
		v.loop.Await(func() bool { return wait == nil || v.ctx.Err() != nil || wait() }, func() {
			if v.ctx.Err() == nil {
				done <- err
			}
		})
	})
	select {
	case err := <-done:
		return err
	case <-v.ctx.Done():
		v.stepping.Lock()
		defer v.stepping.Unlock()
		return context.Cause(v.ctx)
	}
}

// Change runs a declare, a delete, a bind or an unbind, and returns once it is stored.
func (v *Visit) Change(change func(*Session) error) error {
	return v.Do(func(s *Session, _ *Channel) (Wait, error) {
		err := change(s)
		return s.Committed(), err
	})
}

// retry repeats a step for as long as it has had to wait.
func (v *Visit) retry(step func(*Session, *Channel) (Wait, error)) (err error) {
	for again := true; again && err == nil; {
		err = v.Do(func(s *Session, ch *Channel) (Wait, error) {
			wait, err := step(s, ch)
			again = wait != nil
			return wait, err
		})
	}
	return err
}

// ErrQueueFull is a negative confirm.
var ErrQueueFull = errorf(ResourceExhausted, "a queue is full, and has refused the message")

// Publish publishes a message, whose body may have any size, and waits for its
// confirm. It reports whether a mandatory one reached a queue. A queue that is too
// full for it gives ErrQueueFull.
func (v *Visit) Publish(m Publishing) (routed bool, err error) {
	var stored Wait
	if err := v.retry(func(s *Session, ch *Channel) (wait Wait, err error) {
		if wait = s.Admit(); wait != nil {
			return wait, nil
		}
		if len(m.Body) > LargeBodyBytes {
			var body *buffer.Buffer
			if body, wait, err = s.Reserve(uint64(len(m.Body))); body == nil {
				return wait, err
			}
			defer s.Unreserve(len(m.Body))
			defer body.Release()
			body.B = append(body.B, m.Body...)
			m.Body, m.Shared = body.B, body
		}
		v.answers.returned = false
		tag := ch.confirms.published + 1
		stored = func() bool { return v.answers.confirmed >= tag }
		_, err = ch.Publish(&m) // the confirm comes after any other wait
		return nil, err
	}); err != nil {
		return false, err
	}
	if err := v.Do(func(*Session, *Channel) (Wait, error) { return stored, nil }); err != nil {
		return false, err
	} else if v.answers.refused {
		return false, ErrQueueFull
	}
	return !v.answers.returned, nil
}

// Get takes a queue's next message, or returns nil if there is none. Unless it is
// acked, at once or by a later step, it is requeued when the visit ends.
func (v *Visit) Get(queue string, autoAck bool) (m *Message, err error) {
	err = v.retry(func(_ *Session, ch *Channel) (Wait, error) {
		_, wait, err := ch.Get(queue, autoAck)
		m, v.answers.got = v.answers.got, nil
		return wait, err
	})
	return m, err
}
