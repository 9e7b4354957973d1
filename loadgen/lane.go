package loadgen

// A lane is the messages that go the same way, and so must stay in order. It is
// usually all that go to one queue. With priorities a queue has a lane for each,
// and with a consistent hash each key is a lane.
type lane struct {
	// The lane leads to this queue, and with several copies to the next ones too.
	queue int
	slot  int // among the lanes that a queue can have
}

// unplaced is the queue of a hashed key that has not been delivered yet.
const unplaced = -1

// lanesPerQueue is the most lanes that can lead to one queue.
func (w Workload) lanesPerQueue() int {
	if w.Routing == ConsistentHash {
		return w.Keys
	}
	return max(1, w.Priorities)
}

// lanes are ordered by queue, and within one by falling priority.
func (w Workload) lanes() (lanes []lane) {
	addQueue := func(queue int) {
		for slot := range w.lanesPerQueue() {
			lanes = append(lanes, lane{queue, slot})
		}
	}
	if w.Routing == ConsistentHash {
		addQueue(unplaced)
		return lanes
	}
	for queue := 0; queue < w.Queues; queue += w.copies() {
		addQueue(queue)
	}
	return lanes
}
