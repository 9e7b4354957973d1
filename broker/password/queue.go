package password

import (
	"errors"
	"net/netip"
	"sync"
	"time"
)

const (
	// Hashes that may wait for a worker: in all, and for one client address.
	maxWaiting          = 1024
	maxWaitingPerSource = 128
	// After maxWait a job's client has given up, so it is not worth the work.
	maxWait = 10 * time.Second
)

// ErrBusy is the outcome of work that found no worker in time.
var ErrBusy = errors.New("too many passwords are waiting to be hashed; try again")

// A job is run once: with nil by a worker, or with ErrBusy if it is turned away.
type job struct {
	run   func(error)
	added time.Time
}

// A queue runs jobs on a few goroutines, which exist only while there is work.
// Sources take turns, so a flood from one delays another by one job at a time.
type queue struct {
	maxWorkers int
	running    sync.WaitGroup

	mu       sync.Mutex
	bySource map[netip.Addr][]job
	turns    []netip.Addr // the sources that have jobs
	waiting  int
	workers  int
	closed   bool
}

func (q *queue) add(source netip.Addr, run func(error)) {
	q.mu.Lock()
	jobs := q.bySource[source]
	if q.closed || q.waiting == maxWaiting || len(jobs) == maxWaitingPerSource {
		q.mu.Unlock()
		run(ErrBusy)
		return
	}
	defer q.mu.Unlock()
	if len(jobs) == 0 {
		q.turns = append(q.turns, source)
	}
	q.bySource[source] = append(jobs, job{run, time.Now()})
	q.waiting++
	if q.workers < q.maxWorkers {
		q.workers++
		q.running.Go(q.work)
	}
}

func (q *queue) work() {
	for {
		run, err := q.next()
		if run == nil {
			return
		}
		run(err)
	}
}

// next returns a job and what to run it with, or nil when the worker must end.
func (q *queue) next() (func(error), error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting == 0 {
		q.workers--
		return nil, nil
	}
	source := q.turns[0]
	jobs := q.bySource[source]
	q.turns = q.turns[1:]
	q.waiting--
	if len(jobs) == 1 {
		delete(q.bySource, source)
	} else {
		q.bySource[source], q.turns = jobs[1:], append(q.turns, source)
	}
	if q.closed || time.Since(jobs[0].added) > maxWait {
		return jobs[0].run, ErrBusy
	}
	return jobs[0].run, nil
}

func (q *queue) close() {
	q.mu.Lock()
	q.closed = true
	q.mu.Unlock()
	q.running.Wait()
}
