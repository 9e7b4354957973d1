package broker

import (
	"fmt"

	"github.com/leveretmq/leveret/meta"
)

// commit stores a change that has been made in memory, and then calls done, which
// may be nil. The topology lock is held, so commits are in the order of the changes.
func (b *Broker) commit(done func(), changes ...meta.Change) {
	if len(changes) == 0 {
		return
	} else if g := b.gathered; g != nil {
		if g.changes = append(g.changes, changes...); done != nil {
			g.done = append(g.done, done)
		}
		return
	}
	b.submitted.Add(1)
	b.meta.Submit(func(err error) {
		if b.metaFailed(err) {
			return
		}
		if done != nil {
			done()
		}
		b.committed.Add(1)
		b.wakeWaiters()
	}, changes...)
}

// A gathering is commits that are to be stored as one.
type gathering struct {
	changes []meta.Change
	done    []func()
}

// commitTogether stores all that work commits, or none of it. The topology lock is held.
func (b *Broker) commitTogether(work func()) {
	g := new(gathering)
	b.gathered = g
	work()
	b.gathered = nil
	b.commit(func() {
		for _, done := range g.done {
			done()
		}
	}, g.changes...)
}

func (b *Broker) metaFailed(err error) bool {
	if err != nil {
		b.cfg.OnFailure(fmt.Errorf("storage has failed: %w", err))
	}
	return err != nil
}

// flushMeta blocks until all that has been submitted is committed.
func (b *Broker) flushMeta() error {
	done := make(chan error)
	b.meta.Submit(func(err error) { done <- err })
	return <-done
}

// Committed returns what to wait for before answering a declare, a delete, a
// bind or an unbind. The answer may rest on another session's change, so that
// is every change so far.
func (s *Session) Committed() Wait {
	b := s.loop.broker
	submitted := b.submitted.Load()
	if b.committed.Load() >= submitted {
		return nil
	}
	return func() bool { return b.committed.Load() >= submitted }
}
