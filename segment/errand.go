package segment

import "sync"

// maxErrands run at once; each may hold a descriptor.
const maxErrands = 4

// An errandQueue runs file work that a caller must not wait for. It has no
// goroutine while it is idle.
type errandQueue struct {
	mu      sync.Mutex
	idle    sync.Cond
	waiting []func()
	runners int
}

func (q *errandQueue) add(work func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.waiting = append(q.waiting, work); q.runners < maxErrands {
		q.runners++
		go q.run()
	}
}

func (q *errandQueue) run() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.waiting) > 0 {
		work := q.waiting[0]
		q.waiting[0], q.waiting = nil, q.waiting[1:]
		q.mu.Unlock()
		work()
		q.mu.Lock()
	}
	q.waiting = nil
	q.runners--
	q.idle.Broadcast()
}

// wait returns when no errand is left, of those that errands add either.
func (q *errandQueue) wait() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for q.idle.L = &q.mu; q.runners > 0; {
		q.idle.Wait()
	}
}
