package broker

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// A loop asks up to crowdSize waiters at each Flush whether they can go on. More
	// would slow its other sessions, so at a Tick they become its crowd, which it asks
	// once in crowdIntervalMs, or when the first or the last of them can go on.
	crowdSize       = 256
	crowdIntervalMs = 20
)

type waiter struct {
	over Wait
	then func()
}

// waiters are all that wait on one loop.
type waiters struct {
	recent, crowd []waiter
	askedMs       int64       // when the crowd was
	reminderSet   atomic.Bool // a timer will wake the loop to ask again
}

func (w *waiters) any() bool { return len(w.recent)+len(w.crowd) > 0 }

// Await has a later Flush call then, once the wait is over.
func (lp *Loop) Await(over Wait, then func()) {
	lp.waiters.recent = append(lp.waiters.recent, waiter{over, then})
}

// sort makes a crowd of the waiters if they are many, and otherwise disbands it.
func (w *waiters) sort() {
	if len(w.crowd) == 0 && len(w.recent) <= crowdSize {
		return
	}
	all := slices.Concat(w.crowd, w.recent)
	if w.crowd, w.recent = nil, all; len(all) > crowdSize {
		w.crowd, w.recent = all, nil
	}
}

func (lp *Loop) resumeWaiters() (resumed bool) {
	w := &lp.waiters
	switch n, age := len(w.crowd), lp.nowMs-w.askedMs; {
	case n == 0:
	case age >= crowdIntervalMs || age < 0 || w.crowd[0].over() || w.crowd[n-1].over():
		w.askedMs, resumed = lp.nowMs, resume(&w.crowd)
	case !w.reminderSet.Swap(true):
		time.AfterFunc(crowdIntervalMs*time.Millisecond, func() {
			w.reminderSet.Store(false)
			lp.Post(func() {})
		})
	}
	return resume(&w.recent) || resumed
}

func resume(list *[]waiter) (resumed bool) {
	// A resumed session may add a waiter, which goes behind those that were there.
	kept, count := 0, len(*list)
	for i := range count {
		if w := (*list)[i]; w.over() {
			w.then()
			resumed = true
		} else {
			(*list)[kept] = w
			kept++
		}
	}
	if resumed {
		*list = slices.Delete(*list, kept, count)
	}
	return resumed
}
