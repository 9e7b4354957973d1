package loadgen

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"
)

const (
	checkInterval    = 100 * time.Millisecond
	progressInterval = time.Second
)

// A schedule is the part of an engine that goes by time rather than by sockets:
// the phases, the measured window, progress reports and the stall timeout.
type schedule struct {
	phase     Phase
	nextCheck time.Duration

	windowStart reading
	result      Result
	busy        float64 // the share of the window in which the loop did not wait
	timeline    timeline
	overflow    overflowWatch

	reportedAt       time.Duration
	reportedReceived uint64

	movedAt time.Duration
	moves   uint64 // deliveries and confirms, as of movedAt
}

// A reading is the counters at one end of the measured window.
type reading struct {
	at                time.Duration
	received          uint64
	ownCPU, brokerCPU time.Duration
	idle, spun        time.Duration
}

// begin starts the clock, once every connection is open.
func (e *engine) begin() {
	if e.workload.awaitsConfirms() {
		for _, p := range e.publishers {
			p.timer.latency = &e.confirmLatency
		}
	}
	e.timeline = newTimeline(e.workload)
	e.resetLatencies() // It touches their pages, whose faults would make messages late.
	e.clock, e.phase = clock{time.Now()}, WarmingUp
}

func (e *engine) resetLatencies() {
	for _, r := range []*latencyRecorder{&e.latency, &e.confirmLatency, &e.sendLag, &e.ownLag} {
		r.reset()
	}
}

// check does what has come due by now, and sets the time of the next check.
func (e *engine) check(ctx context.Context, now time.Duration) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	e.nextCheck = now + checkInterval
	if err := e.advance(now); err != nil {
		return err
	}
	e.watchOverflow(now)
	e.sample(now, false)
	if now/progressInterval > e.reportedAt/progressInterval {
		e.report(now)
	}
	return cmp.Or(e.checkStall(now), e.checkLag(now))
}

// advance moves on to the phase that now falls in.
func (e *engine) advance(now time.Duration) (err error) {
	w, timed := &e.workload, e.workload.Messages == 0
	if e.phase == WarmingUp {
		if timed && now < w.Warmup {
			e.nextCheck = min(e.nextCheck, w.Warmup)
			return nil
		}
		e.phase = Measuring
		e.resetLatencies()
		if e.windowStart, err = e.takeReading(); err != nil {
			return err
		}
	}
	if e.phase == Measuring && timed {
		if left := w.Duration - (now - e.windowStart.at); left > 0 {
			e.nextCheck = now + min(checkInterval, left)
			return nil
		}
		e.recordUnsent(now)
		e.phase, e.quota = Draining, e.published
		return e.endWindow()
	}
	return nil
}

func (e *engine) takeReading() (r reading, err error) {
	r.at, r.received, r.idle, r.spun = e.clock.now(), e.ledger.delivered, e.idle, e.spun
	if r.ownCPU, err = ProcessCPU(os.Getpid()); err == nil && e.opts.BrokerPID != 0 {
		r.brokerCPU, err = ProcessCPU(e.opts.BrokerPID)
	}
	return r, err
}

// endWindow fills in the part of the result that describes the measured window.
func (e *engine) endWindow() error {
	end, err := e.takeReading()
	if err != nil {
		return err
	}
	start, r := e.windowStart, &e.result
	r.Elapsed, r.Received = end.at-start.at, end.received-start.received
	idle, spun := end.idle-start.idle, end.spun-start.spun
	ownCPU, brokerCPU := withoutSpinning(end.ownCPU-start.ownCPU, r.Elapsed-idle, spun), end.brokerCPU-start.brokerCPU
	share := func(d time.Duration) float64 { return float64(d) / float64(max(1, r.Elapsed)) }
	r.CPUShare, r.BrokerCPUShare, e.busy = share(ownCPU), share(brokerCPU), 1-share(idle)
	if r.Received > 0 {
		r.MessagesPerSecond = float64(r.Received) / r.Elapsed.Seconds()
		r.MegabytesPerSecond = r.MessagesPerSecond * float64(e.workload.Size) / 1e6
		r.CPUPerMessage = ownCPU / time.Duration(r.Received)
		r.BrokerCPUPerMessage = brokerCPU / time.Duration(r.Received)
	}
	return nil
}

// sumUp fills in the rest of the result, once all has been delivered. Latencies
// wait for that, since the messages that miss the window may be the slowest.
func (e *engine) sumUp() {
	e.sample(e.clock.now(), true)
	r := &e.result
	r.Workload, r.Published, r.Verified, r.Timeline = e.workload, e.published, e.ledger.delivered, e.timeline.intervals
	r.Latency, r.ConfirmLatency, r.SendLag = e.latency.summary(), e.confirmLatency.summary(), e.sendLag.summary()
	r.LoadgenLimit = loadgenLimit(*r, e.busy, e.ownLag.summary())
	if r.LatencyOverflow = e.overflow.overflowed; r.LatencyOverflow {
		r.Latency = Latency{}
	}
}

func (e *engine) report(now time.Duration) {
	received := e.ledger.delivered
	e.opts.Progress(Progress{
		Phase:             e.phase,
		Elapsed:           now,
		Received:          received,
		Outstanding:       e.ledger.outstanding(),
		MessagesPerSecond: float64(received-e.reportedReceived) / (now - e.reportedAt).Seconds(),
	})
	e.reportedAt, e.reportedReceived = now, received
}

// checkStall fails the run if the broker owes it something, and has given it
// nothing for the stall timeout.
func (e *engine) checkStall(now time.Duration) error {
	unconfirmed := e.unconfirmed()
	moves := e.ledger.delivered + e.published - unconfirmed
	idle := e.ledger.outstanding() == 0 && unconfirmed == 0 && e.published < e.quota
	if idle || moves != e.moves {
		e.movedAt, e.moves = now, moves
	}
	if now-e.movedAt < e.opts.StallTimeout {
		return nil
	}

	silence := fmt.Sprintf("nothing moved for %v", e.opts.StallTimeout)
	for _, s := range e.sockets {
		if s.blocked != "" {
			return fmt.Errorf("%s, as the broker has blocked %s: %s", silence, s.name, s.blocked)
		}
	}
	if missing := e.ledger.firstMissing(); missing != nil {
		missing.Detail += ", and " + silence
		return missing
	}
	for _, p := range e.publishers {
		if p.unconfirmed() > 0 {
			return p.fault(Unconfirmed, p.answered.next, silence)
		}
	}
	return fmt.Errorf("the broker did not answer connection.close within %v", e.opts.StallTimeout)
}
