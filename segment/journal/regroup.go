package journal

import "time"

// Publishers that wait for their confirms send again just after a sync. If the next one
// has begun by then, they wait for two, and fall into two groups that take turns. So on a
// slow disk the writer lets as many messages gather as the last sync has confirmed, for
// less time than a sync takes. When they do not come, it tries ever more seldom.
const (
	slowSync       = 500 * time.Microsecond
	maxRegroupWait = 10 * time.Millisecond
	maxSkipped     = 1024
)

// A regrouping is the state of that, under the journal's lock. It reads no clock.
type regrouping struct {
	// fastest is the shortest sync so far, which is what a larger batch saves.
	fastest       time.Duration
	expected      int       // messages in the next batch, or 0 if it need not wait
	until         time.Time // they have to come
	waited        bool
	skip, backOff int // in syncs
}

// synced notes a sync of so many messages, during which so many others have gathered.
func (r *regrouping) synced(took time.Duration, messages, gathered int, now time.Time) {
	if r.fastest == 0 || took < r.fastest {
		r.fastest = max(took, 1)
	}
	r.expected, r.waited = 0, false
	if r.skip > 0 {
		r.skip--
	} else if r.fastest >= slowSync && messages > 0 {
		r.expected, r.until = messages+gathered, now.Add(min(r.fastest*3/4, maxRegroupWait))
	}
}

// wait returns how much longer a batch that is wanted should go on gathering.
func (r *regrouping) wait(gathered int, now time.Time) time.Duration {
	switch {
	case gathered >= r.expected:
		r.backOff /= 2
	case now.Before(r.until):
		r.waited = true
		return r.until.Sub(now)
	case r.waited:
		r.backOff = min(4*r.backOff+1, maxSkipped)
		r.skip = r.backOff
	}
	r.expected = 0
	return 0
}

// Regrouping reports whether Want should be called again after adding messages to a
// batch that is already wanted, since the writer may be waiting for them.
func (j *Journal) Regrouping() bool { return j.expecting.Load() }

// regroups reports whether the open batch should wait, and if so has the writer woken.
func (j *Journal) regroups() bool {
	if j.regrouping.expected == 0 {
		return false
	}
	wait := j.regrouping.wait(j.open.countMessages(), time.Now())
	if wait > 0 {
		j.regroupTimer.Reset(wait)
	}
	return wait > 0
}

func (j *Journal) wakeWriter() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.work.Signal()
}
