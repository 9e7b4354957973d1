package loadgen

import "time"

// maxIntervals bounds a timeline. It is even, so that a full one can be halved.
const maxIntervals = 240

// An Interval is one point of a run's timeline.
type Interval struct {
	// End counts from the first publish. An interval starts where the last one ended.
	End time.Duration `json:"end_ns"`
	// Phase is the one that it started in.
	Phase             Phase         `json:"phase"`
	MessagesPerSecond float64       `json:"messages_per_second"`
	P50               time.Duration `json:"p50_ns"`
	P99               time.Duration `json:"p99_ns"`
	// Backlog is the deliveries that were outstanding at its end.
	Backlog uint64 `json:"backlog"`
	// BrokerMemory is the highest in the interval. It needs [Options.BrokerPID].
	BrokerMemory Memory `json:"broker_memory,omitzero"`
}

// A timeline cuts a run into intervals of about the same length.
type timeline struct {
	length    time.Duration
	intervals []Interval
	ended     bool // the result has it

	// Of the interval under way.
	start    time.Duration
	phase    Phase
	received uint64 // before its start
	memory   Memory
}

// newTimeline leaves room for a timed run to drain without a halving.
func newTimeline(w Workload) timeline {
	t := timeline{length: checkInterval, phase: Measuring, intervals: make([]Interval, 0, maxIntervals)}
	if w.Messages == 0 {
		t.length *= 1 + (w.Warmup+w.Duration)/(checkInterval*maxIntervals*9/10)
		if w.Warmup > 0 {
			t.phase = WarmingUp
		}
	}
	return t
}

// due allows for checks that come a little early or late.
func (t *timeline) due(now time.Duration) bool { return now-t.start >= t.length-checkInterval/2 }

// add ends the interval under way, of which the caller knows End, the latencies
// and Backlog. received counts from the start of the run.
func (t *timeline) add(i Interval, received uint64, next Phase) {
	if i.End <= t.start {
		return
	}
	i.Phase, i.BrokerMemory = t.phase, t.memory
	i.MessagesPerSecond = float64(received-t.received) / (i.End - t.start).Seconds()
	t.start, t.phase, t.received, t.memory = i.End, next, received, Memory{}
	if t.intervals = append(t.intervals, i); len(t.intervals) == maxIntervals {
		t.halve()
	}
}

// halve joins the intervals in pairs. Each keeps the higher of its percentiles,
// which is never below the true one.
func (t *timeline) halve() {
	var start time.Duration
	for i := range len(t.intervals) / 2 {
		a, b := t.intervals[2*i], t.intervals[2*i+1]
		received := a.MessagesPerSecond*(a.End-start).Seconds() + b.MessagesPerSecond*(b.End-a.End).Seconds()
		t.intervals[i] = Interval{
			End: b.End, Phase: a.Phase, MessagesPerSecond: received / (b.End - start).Seconds(),
			P50: max(a.P50, b.P50), P99: max(a.P99, b.P99), Backlog: b.Backlog, BrokerMemory: a.BrokerMemory.max(b.BrokerMemory),
		}
		start = b.End
	}
	t.intervals, t.length = t.intervals[:len(t.intervals)/2], 2*t.length
}

// sample reads the broker's memory, and adds to the timeline if an interval is
// over or this is the last.
func (e *engine) sample(now time.Duration, last bool) {
	if e.timeline.ended {
		return
	}
	e.timeline.ended = last
	if e.opts.BrokerPID != 0 {
		memory, _ := ProcessMemory(e.opts.BrokerPID) // If the broker has ended, its sockets say so.
		e.timeline.memory = e.timeline.memory.max(memory)
		e.result.BrokerPeakMemory = e.result.BrokerPeakMemory.max(memory)
	}
	if last || e.timeline.due(now) {
		p50, p99 := e.latency.takeRecent()
		if e.overflow.overflowed {
			p50, p99 = 0, 0
		}
		e.timeline.add(Interval{End: now, P50: p50, P99: p99, Backlog: e.ledger.outstanding()}, e.ledger.delivered, e.phase)
	}
}
