package broker

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/leveretmq/leveret/router"
	"github.com/leveretmq/leveret/segment"
)

// A Wait reports whether something that a session is waiting for has happened.
// It is called on the session's loop; see Loop.Await. A nil Wait is over.
type Wait func() bool

// A Loop is the broker's side of one event loop. It gathers the work that
// requests leave behind, so that Flush can do it once per batch of them.
//
// Only Post may be called from other goroutines.
type Loop struct {
	broker *Broker
	// topology is this loop's share of the topology lock.
	topology sync.Mutex
	lane     segment.Lane
	nowMs    int64
	period   int64 // of meters
	index    int   // among the broker's loops

	touched         []*Queue    // to dispatch
	called          []*Consumer // to announce
	collecting      []*Consumer // its own, to collect
	gates           []*gate     // with credit, and consumers that wait for it
	forwarding      []*Queue    // that have doomed messages
	turnedAway      []turnedAway
	turnedAwayBytes int64
	forwarded       int      // in this turn
	later           []*Queue // to service at the next Flush
	settling        settlement
	confirms        confirmQueue
	waiters         waiters
	blobWrites      int

	sessions         register[*Session]
	largestRoomBytes int      // no less than any of theirs
	tallies          []*tally // that have counted in this batch
	flows            []*flow  // the same
	totals           lockedMeter

	// Scratch space:
	matches   router.Matches
	draft     draft
	lastRoute lastRoute
	parcel    parcel
	death     deathSpace
	round     []doomed
	counted   []byte // envelopes with their delivery counts
	speller   Speller
	ranges    segment.Ranges
	tasks     []func()

	watching atomic.Bool // it has confirms or waiters that the disk will release
	mailbox  mailbox
}

// A mailbox is how other goroutines reach a loop.
type mailbox struct {
	_         cpu.CacheLinePad // keeps other loops' writes off the cache lines above
	mu        sync.Mutex
	wake      func()
	woken     atomic.Bool
	consumers []*Consumer
	tasks     []func()
}

// OnWake sets how the loop is asked to call Flush soon. wake is called from any
// goroutine, and not again until Flush has run.
func (lp *Loop) OnWake(wake func()) {
	lp.mailbox.mu.Lock()
	lp.mailbox.wake = wake
	lp.mailbox.woken.Store(false)
	lp.mailbox.ring() // for what was posted before
}

// SetTime sets the clock for the batch that follows.
func (lp *Loop) SetTime(now time.Time) {
	lp.nowMs = now.UnixMilli()
	lp.period = lp.nowMs / periodMs
}

// Post has the loop's next Flush run a task.
func (lp *Loop) Post(task func()) {
	lp.mailbox.mu.Lock()
	lp.mailbox.tasks = append(lp.mailbox.tasks, task)
	lp.mailbox.ring()
}

func (lp *Loop) postConsumers(consumers []*Consumer) {
	lp.mailbox.mu.Lock()
	lp.mailbox.consumers = append(lp.mailbox.consumers, consumers...)
	lp.mailbox.ring()
}

// ring unlocks the mailbox, and wakes its loop unless that has been done.
func (m *mailbox) ring() {
	wake, woken := m.wake, m.woken.Swap(true)
	m.mu.Unlock()
	if !woken && wake != nil {
		wake()
	}
}

// wakeWaiters wakes the loops that are waiting for storage.
func (b *Broker) wakeWaiters() {
	for _, lp := range b.loops {
		if lp.watching.Load() {
			lp.mailbox.mu.Lock()
			lp.mailbox.ring()
		}
	}
}

// Flush ends a batch. It runs what has been posted or is no longer waiting,
// makes the deliveries that are due, and sends confirms.
func (lp *Loop) Flush() {
	lp.forwarded = 0
	lp.readMailbox()
	n := len(lp.later)
	for _, q := range lp.later[:n] {
		q.service(lp)
	}
	lp.later = slices.Delete(lp.later, 0, n)
	for {
		lp.Deliver()
		// Whoever changes what is tested below looks at watching afterwards.
		if watch := lp.waiters.any() || lp.confirms.pending(); watch != lp.watching.Load() {
			lp.watching.Store(watch)
		}
		lp.confirms.send(lp.broker.store)
		if !lp.resumeWaiters() {
			break
		}
	}
	lp.showTallies()
	lp.showFlows()
	if !lp.waiters.any() && !lp.confirms.pending() && lp.watching.Load() {
		lp.watching.Store(false)
	}
}

func (lp *Loop) readMailbox() {
	m := &lp.mailbox
	if !m.woken.Load() {
		return
	}
	m.mu.Lock()
	m.woken.Store(false)
	lp.collecting = append(lp.collecting, m.consumers...)
	m.consumers = emptied(m.consumers)
	lp.tasks, m.tasks = m.tasks, lp.tasks
	m.mu.Unlock()
	for _, task := range lp.tasks {
		task()
	}
	lp.tasks = emptied(lp.tasks)
}

// Deliver applies the acks and makes the deliveries that the batch has led to so
// far. A protocol calls it before a request whose answer should reflect them.
func (lp *Loop) Deliver() {
	lp.settling.apply(lp)
	for lp.due() {
		for _, g := range lp.gates {
			g.admit(lp)
		}
		lp.gates = emptied(lp.gates)
		for _, q := range lp.touched {
			q.mu.Lock()
			q.dispatch(lp)
			q.mu.Unlock()
		}
		lp.touched = emptied(lp.touched)
		lp.announce()
		drain(&lp.collecting, lp, (*Consumer).collect)
		drain(&lp.forwarding, lp, (*Queue).forward)
		lp.forwardTurnedAway()
	}
}

// drain empties a list, to which the work may add.
func drain[T any](list *[]T, lp *Loop, work func(T, *Loop)) {
	for i := 0; ; i++ {
		if i == len(*list) {
			*list = emptied(*list)
			return
		}
		work((*list)[i], lp)
	}
}

func (lp *Loop) due() bool {
	return len(lp.gates)+len(lp.touched)+len(lp.called)+len(lp.collecting)+len(lp.forwarding) > 0 ||
		len(lp.turnedAway) > 0 && !lp.behind()
}

// Busy reports whether the loop has work to do without any further input.
func (lp *Loop) Busy() bool { return lp.due() || len(lp.later) > 0 || lp.behind() }

// announce passes the consumers that have been called to their own loops, in one
// turn of each loop's mailbox.
func (lp *Loop) announce() {
	away := lp.called[:0]
	for _, c := range lp.called {
		if c.home() == lp {
			lp.collecting = append(lp.collecting, c)
		} else {
			away = append(away, c)
		}
	}
	slices.SortStableFunc(away, func(a, b *Consumer) int { return a.home().index - b.home().index })
	for len(away) > 0 {
		home, n := away[0].home(), 1
		for n < len(away) && away[n].home() == home {
			n++
		}
		home.postConsumers(away[:n])
		away = away[n:]
	}
	lp.called = emptied(lp.called)
}

func (c *Consumer) home() *Loop { return c.channel.session.loop }

// emptied returns a list for reuse, without the references that it held.
func emptied[T any](list []T) []T {
	clear(list)
	return list[:0]
}
