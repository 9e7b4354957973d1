package loadgen

// A paced run is an open loop: a message's latency starts when it is due, however
// long TCP, the confirm window or the ahead window then holds it back. So would
// any lateness of loadgen's own, which this file keeps small and accounts for.

import (
	"fmt"
	"time"
)

const (
	// maxSendLag keeps latencies well within the range of a tick.
	maxSendLag = 5 * time.Minute
	// unsentGrace is how long a message must have been due to count as held back.
	unsentGrace = time.Millisecond
	// unsentGroups is the most values that stand for the unsent in a histogram.
	unsentGroups = 1000
)

// punctuality is the part of an engine that knows where its time went.
type punctuality struct {
	sendLag latencyRecorder
	// ownLag leaves out the time up to heldUntil, when a due message last had to
	// wait for the broker.
	ownLag    latencyRecorder
	heldUntil time.Duration

	idle time.Duration // waiting, asleep or not
	spun time.Duration // the part of idle that was not asleep
	// waitedAt is when the loop last came to a wait.
	waitedAt time.Duration
}

func newPunctuality() punctuality {
	return punctuality{sendLag: newLatencyRecorder(), ownLag: newLatencyRecorder()}
}

// departure is when the latency of the next n messages starts, if they are
// written now. It is that of the first.
func (e *engine) departure(n uint64, now time.Duration) tick {
	rate := pacer(e.workload.Rate)
	if rate == 0 {
		return tickAt(now)
	}
	first, written := tickAt(rate.dueAt(e.published)), tickAt(now)
	free := tickAt(min(now-e.heldUntil, maxSendLag))
	times := rate.timesFrom(first)
	for range n {
		lag := written - times.next()
		e.sendLag.record(lag)
		e.ownLag.record(min(lag, free))
	}
	return first
}

// wait returns the sockets that are ready, or none once the loop has other work.
func (e *engine) wait() (ready []readiness, err error) {
	start := e.clock.now()
	e.waitedAt = start
	deadline := e.deadline(start)
	if deadline <= start {
		return e.poller.wait(start, start)
	}
	pacing := e.workload.Rate > 0 && e.published < e.quota
	held := pacing && pacer(e.workload.Rate).dueAt(e.published) <= start
	wake := deadline
	if pacing && !held && e.opts.Dedicated {
		wake -= spinTime
	}

	now := start
	if wake > start {
		ready, err = e.poller.wait(start, wake)
		now = e.clock.now()
	} else {
		for ; now < deadline && len(ready) == 0 && err == nil; now = e.clock.now() {
			ready, err = e.poller.wait(now, now)
		}
		e.spun += now - start
	}
	if e.idle += now - start; held {
		e.heldUntil = now
	}
	return ready, err
}

// withoutSpinning is the CPU time of a loop that worked and spun for so long, less
// the spinning. Those two go by the clock, so if the loop did not have the
// processor throughout, each gets its share.
func withoutSpinning(cpu, worked, spun time.Duration) time.Duration {
	if awake := worked + spun; cpu < awake {
		return time.Duration(float64(cpu) * float64(worked) / float64(awake))
	}
	return cpu - spun
}

// resume puts the time since the loop stopped down to the broker, which was restarting.
func (p *punctuality) resume(now time.Duration) {
	p.idle += now - p.waitedAt
	p.heldUntil = now
}

// checkLag fails a run whose latencies would soon be too long to tell.
func (e *engine) checkLag(now time.Duration) error {
	if rate := pacer(e.workload.Rate); rate > 0 && e.published < e.quota && now-rate.dueAt(e.published) > maxSendLag {
		return fmt.Errorf("publishers are over %v behind a rate of %d a second: lower the rate, or shorten the run", maxSendLag, rate)
	}
	return nil
}

// recordUnsent counts the messages that are overdue when publishing ends, with
// the time that they have waited. Leaving them out would hide the worst of all.
func (e *engine) recordUnsent(now time.Duration) {
	rate := pacer(e.workload.Rate)
	if rate == 0 || now < unsentGrace {
		return
	}
	end := max(rate.dueBy(now-unsentGrace), e.published)
	e.result.Unsent = end - e.published
	group := e.result.Unsent/unsentGroups + 1
	for next := e.published; next < end; next += group {
		n := min(group, end-next)
		waited := tickAt(now - rate.dueAt(next+n-1))
		e.latency.recordMany(waited, n*e.ledger.copies)
		e.sendLag.recordMany(waited, n)
		if e.workload.awaitsConfirms() {
			e.confirmLatency.recordMany(waited, n)
		}
	}
}
