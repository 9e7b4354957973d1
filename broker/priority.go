package broker

import "github.com/leveretmq/leveret/segment"

// A log's id is its queue's, and then a byte for its level.
const levelBits = 8

// levelOf returns the level for a message's priority. The queue's mutex is held,
// here and in the rest of this file.
func (q *Queue) levelOf(priority uint8) uint8 {
	if q.quorum && priority >= quorumHighPriority {
		return 1
	}
	return min(priority, q.maxPriority)
}

// log returns a level's log, and makes it if need be.
func (q *Queue) log(level uint8) *segment.Log {
	if int(level) < len(q.logs) && q.logs[level] != nil {
		return q.logs[level]
	}
	return q.addLog(level)
}

func (q *Queue) addLog(level uint8) *segment.Log {
	for len(q.logs) <= int(level) {
		q.logs = append(q.logs, nil)
	}
	owner := segment.Owner{Name: q, Mutex: &q.mu, OnLoaded: q.wake, Durable: q.stored, Synced: q.quorum}
	q.logs[level] = q.vhost.broker.store.Log(q.id<<levelBits|uint64(level), owner)
	return q.logs[level]
}

// frontLevel returns the level whose message is next, if any may have one.
func (q *Queue) frontLevel() (uint8, bool) {
	if q.quorum && (len(q.comebacks)+len(q.latecomers) > 0 || len(q.logs) > 1) {
		return q.quorumFront()
	}
	for level := len(q.logs) - 1; level >= 0; level-- {
		if log := q.logs[level]; log != nil && !log.Drained() {
			return uint8(level), true
		}
	}
	return 0, false
}

func (q *Queue) ready() int {
	return len(q.comebacks) + len(q.waitingLatecomers()) + q.sum((*segment.Log).Ready)
}

func (q *Queue) readyBytes() int { return q.comebackBytes + q.sum((*segment.Log).ReadyBytes) }

func (q *Queue) sum(measure func(*segment.Log) int) (total int) {
	for _, log := range q.logs {
		if log != nil {
			total += measure(log)
		}
	}
	return total
}
