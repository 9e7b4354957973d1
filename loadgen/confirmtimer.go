package loadgen

// A confirmTimer times one publisher's confirms or commits. Messages go by how
// many were sent before them.
type confirmTimer struct {
	latency *latencyRecorder // nil if nothing is timed
	sent    []tick           // at a message's number modulo the length, a power of two
}

// awaitsConfirms reports whether publishers wait for confirms or commits.
func (w Workload) awaitsConfirms() bool { return w.Confirms > 0 || w.Tx > 0 }

// start notes the messages from first on, which were sent at those times. None
// before oldest is still unconfirmed.
func (t *confirmTimer) start(oldest, first, n uint64, times sendTimes) {
	if t.latency == nil {
		return
	}
	for first+n-oldest > uint64(len(t.sent)) {
		t.grow(oldest, first)
	}
	for i := first; i < first+n; i++ {
		*t.at(i) = times.next()
	}
}

// stop times those messages from first up to end that were not yet answered.
func (t *confirmTimer) stop(answered *seqSet, first, end uint64, now tick) {
	if t.latency == nil {
		return
	}
	for i := max(first, answered.next); i < end; i++ {
		if answered.above == 0 || !answered.has(i) {
			t.latency.record(now - *t.at(i))
		}
	}
}

func (t *confirmTimer) at(n uint64) *tick { return &t.sent[n&uint64(len(t.sent)-1)] }

func (t *confirmTimer) grow(oldest, end uint64) {
	old := *t
	t.sent = make([]tick, max(1, 2*len(old.sent)))
	for i := oldest; i < end; i++ {
		*t.at(i) = *old.at(i)
	}
}
