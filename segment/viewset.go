package segment

import (
	"container/list"
	"sync"
)

// A viewSet is the views of one kind that readers have, oldest first. Past its
// limit the oldest are dropped, and are loaded again if they are still wanted.
type viewSet struct {
	mu          sync.Mutex
	views       list.List
	used, limit int
}

// setOf returns a view's set, and what it counts for there.
func (s *Store) setOf(v *view) (*viewSet, int) {
	if v.unpacked {
		return &s.unpacked, cap(v.buf.B)
	}
	return &s.mapped, 1
}

func (set *viewSet) add(v *view, weight int) {
	set.mu.Lock()
	defer set.mu.Unlock()
	v.listed, set.used = set.views.PushBack(v), set.used+weight
}

func (set *viewSet) remove(v *view, weight int) {
	set.mu.Lock()
	defer set.mu.Unlock()
	set.views.Remove(v.listed)
	set.used -= weight
}

// room returns how far the set is under its limit, and its oldest view unless that
// is the only one.
func (set *viewSet) room() (room int, oldest *view) {
	set.mu.Lock()
	defer set.mu.Unlock()
	if set.views.Len() > 1 {
		oldest = set.views.Front().Value.(*view)
	}
	return set.limit - set.used, oldest
}

func (set *viewSet) halfEmpty() bool {
	room, _ := set.room()
	return room > set.limit/2
}

// trim brings the set within its limit. No log's lock is held.
func (set *viewSet) trim() {
	for room, v := set.room(); room < 0 && v != nil; room, v = set.room() {
		v.log.mu.Lock()
		v.log.dropViews(func(other *view) bool { return other == v })
		v.log.mu.Unlock()
	}
}
