package migrate

import (
	"errors"
	"fmt"
)

// An obstacle is an error that stops one queue, and not the migration.
type obstacle struct {
	reason  string
	passing bool // a later pass may try again
	ofVHost bool // every queue of the virtual host meets it
}

func (o *obstacle) Error() string { return o.reason }

func lasting(format string, args ...any) *obstacle {
	return &obstacle{reason: fmt.Sprintf(format, args...)}
}

func passing(format string, args ...any) *obstacle {
	return &obstacle{reason: fmt.Sprintf(format, args...), passing: true}
}

// noteObstacle reports whether err is an obstacle.
func (m *migration) noteObstacle(q *queue, err error) bool {
	o, ok := errors.AsType[*obstacle](err)
	if !ok {
		return false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// Following has no end at which to learn of it.
	if last := m.obstacles[q.queueID]; m.Follow && (last == nil || last.reason != o.reason) {
		m.Progress.warn(fmt.Sprintf("Stuck: %v: %v", q, o))
	}
	m.obstacles[q.queueID], q.obstacle = o, o
	return true
}
