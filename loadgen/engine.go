package loadgen

import (
	"cmp"
	"context"
	"math"
	"time"

	"golang.org/x/sys/unix"
)

// refillSteps is the fewest batches in which the ahead window is filled. Fewer
// would leave the broker idle while it drains; more would mean smaller writes.
const refillSteps = 4

// A clock tells the time since the first publish.
type clock struct{ epoch time.Time }

func (c clock) now() time.Duration { return time.Since(c.epoch) }

// An engine is the loop that runs every connection of a workload. One goroutine
// uses it, and all that it points to.
type engine struct {
	workload Workload
	opts     Options
	clock    clock
	poller   *poller
	scratch  []byte

	sockets    []*socket // by id
	open       int       // how many of them are not closed
	publishers []*publisher
	line       []*socket // publishers with credit and an empty socket, next first

	aheadLimit uint64 // in deliveries
	step       uint64 // the longest batch that the ahead window allows
	quota      uint64 // how many messages the run publishes in all
	published  uint64

	declared  bool // the topology is on the broker, and outlasts a restart
	nextChore time.Duration
	rebinder  rebinder

	ledger                  *ledger
	latency, confirmLatency latencyRecorder
	punctuality
	schedule
}

func newEngine(w Workload, opts Options, t *topology) (*engine, error) {
	p, err := newPoller(opts.Dedicated)
	if err != nil {
		return nil, err
	}
	e := &engine{
		workload:   w,
		opts:       opts,
		poller:     p,
		scratch:    make([]byte, scratchBytes),
		aheadLimit: uint64(w.aheadLimit()),
		step:       uint64(w.step()),
		quota:      cmp.Or(uint64(w.Messages), math.MaxUint64),
		ledger:     newLedger(w, t.queues),
		latency:    newTimelineRecorder(),

		confirmLatency: newLatencyRecorder(),
		punctuality:    newPunctuality(),
	}
	return e, nil
}

func (e *engine) close() {
	e.hangUp()
	e.poller.close()
}

func (e *engine) hangUp() {
	for _, s := range e.sockets {
		if !s.closed {
			_ = e.poller.remove(s.fd, s.id) // It fails only for a socket that was never added.
		}
		unix.Close(s.fd)
	}
	e.sockets, e.line, e.open = nil, nil, 0
}

// run publishes, drains and says goodbye, or after a restart does what is left of
// that. Consumers are checked until the broker has answered, so that a repeat of
// the very last message is caught too.
func (e *engine) run(ctx context.Context) error {
	if e.clock.epoch.IsZero() {
		e.begin()
	} else {
		e.resume(e.clock.now())
	}
	e.movedAt = e.clock.now()
	if e.workload.Backlog > 0 && e.result.Backlog.Drain == 0 {
		if err := e.workOffBacklog(ctx); err != nil {
			return err
		}
	}
	if err := e.startConsumers(); err != nil {
		return err
	}
	if err := e.loopUntil(ctx, e.drained); err != nil {
		return err
	}
	if err := e.endCountedWindow(); err != nil {
		return err
	}
	e.sumUp()
	for _, s := range e.sockets {
		s.sayGoodbye()
		if err := s.flush(e.poller); err != nil {
			return s.blame(err)
		}
	}
	return e.loopUntil(ctx, func() bool { return e.open == 0 })
}

// endCountedWindow ends the measured window, unless time has done so.
func (e *engine) endCountedWindow() error {
	if e.workload.Messages == 0 {
		return nil
	}
	return e.endWindow()
}

func (e *engine) drained() bool {
	return e.published == e.quota && e.ledger.outstanding() == 0 && e.unconfirmed() == 0 && !e.rebinder.waiting
}

func (e *engine) unconfirmed() (n uint64) {
	for _, p := range e.publishers {
		n += p.unconfirmed()
	}
	return n
}

func (e *engine) loopUntil(ctx context.Context, done func() bool) error {
	for {
		now := e.clock.now()
		if now >= e.nextCheck {
			if err := e.check(ctx, now); err != nil {
				return err
			}
		}
		if now >= e.nextChore {
			if err := e.doChores(now); err != nil {
				return err
			}
		}
		if done() {
			return nil
		}
		if err := e.publish(); err != nil {
			return err
		}
		ready, err := e.wait()
		if err != nil {
			return err
		}
		for _, r := range ready {
			if err := e.serve(e.sockets[r.id], r); err != nil {
				return e.sockets[r.id].blame(err)
			}
		}
	}
}

// deadline is when the loop next has work, if no socket brings any.
func (e *engine) deadline(now time.Duration) time.Duration {
	if len(e.line) > 0 && e.batchSize(e.line[0].publisher, now) > 0 {
		return now
	}
	if e.workload.Rate > 0 && e.published < e.quota {
		if due := pacer(e.workload.Rate).dueAt(e.published); due > now {
			return min(due, e.nextCheck, e.nextChore)
		}
	}
	return min(e.nextCheck, e.nextChore)
}

// publish gives each publisher in line one write, for as long as there is room.
func (e *engine) publish() error {
	served := 0
	for _, s := range e.line {
		now := e.clock.now()
		n := e.batchSize(s.publisher, now)
		if n == 0 {
			break
		}
		s.publishes = s.publisher.batch(n, e.departure(n, now))
		if err := s.flush(e.poller); err != nil {
			return s.blame(err)
		}
		e.published += n
		served++
		s.enlisted = false
		e.enlist(s)
	}
	e.line = e.line[:copy(e.line, e.line[served:])]
	return nil
}

// batchSize is how many messages p should write now. It waits for the ahead
// window to have room for all that it could send, rather than trickle them in.
func (e *engine) batchSize(p *publisher, now time.Duration) uint64 {
	n := min(p.credit(), e.step, e.quota-e.published)
	if e.workload.Rate > 0 {
		n = min(n, pacer(e.workload.Rate).dueBy(now)-e.published)
	}
	if e.ledger.outstanding()+n*e.ledger.copies > e.aheadLimit {
		return 0
	}
	return n
}

// enlist puts a socket in line, if it is a publisher's that can publish.
func (e *engine) enlist(s *socket) {
	if s.publisher != nil && !s.enlisted && !s.full && s.publisher.credit() > 0 {
		s.enlisted = true
		e.line = append(e.line, s)
	}
}

func (e *engine) serve(s *socket, r readiness) error {
	if r.input {
		if err := s.read(e.scratch, e.clock); err != nil {
			return err
		}
	}
	if s.closed {
		e.open--
		return e.poller.remove(s.fd, s.id)
	}
	if r.output || !s.full {
		if err := s.flush(e.poller); err != nil {
			return err
		}
	}
	e.enlist(s)
	return nil
}
