package broker

import (
	"bytes"
	"math"
	"strconv"

	"github.com/leveretmq/leveret/segment"
)

const never = math.MaxInt64

// parseExpiration reads the expiration property, and fails in RabbitMQ's words.
func parseExpiration(text []byte) (int64, error) {
	digits := text
	if len(digits) > 0 && (digits[0] == '+' || digits[0] == '-') {
		digits = digits[1:]
	}
	rest := bytes.TrimLeft(digits, "0123456789")
	ms, _ := strconv.ParseInt(string(text[:len(text)-len(rest)]), 10, 64) // too large a number comes out as the largest
	why := milliseconds(ms)
	if len(rest) == len(digits) {
		why = "no_integer"
	} else if len(rest) > 0 {
		why = `{leftover_string,"` + string(rest) + `"}`
	}
	if why != "" {
		return 0, errorf(PreconditionFailed, "invalid expiration '%s': %s", string(text), why)
	}
	return ms, nil
}

// timed reports whether any of the queue's messages may expire. Its mutex is
// held, here and below.
func (q *Queue) timed() bool {
	for _, log := range q.logs {
		if log != nil && log.HasTimed() {
			return true
		}
	}
	return q.ttlMs != none
}

func (q *Queue) deadline(h *segment.Head) int64 {
	deadline := int64(never)
	if q.ttlMs != none {
		deadline = h.Time + q.ttlMs
	}
	if notes := notesOf(h.Envelope); len(notes) > 0 {
		if ttl := intArgument(notes, noteTTL); ttl != none {
			deadline = min(deadline, h.Time+ttl)
		}
	}
	return deadline
}

// expireFront discards a level's next message if its deadline is before a time,
// and otherwise returns Empty and that deadline.
func (q *Queue) expireFront(level uint8, before int64) (status segment.Status, deadline int64) {
	deadline = never
	status = q.discardFront(level, expired, func(h segment.Head) bool {
		deadline = q.deadline(&h)
		return deadline < before
	})
	return status, deadline
}

// expire discards the expired messages at the front, and sets the timer for the
// next. As in RabbitMQ, one that is behind a live message waits for its turn.
func (q *Queue) expire(lp *Loop) {
	if q.discardExpired(lp); q.hasAdmitted {
		q.withdraw()
	}
}

func (q *Queue) discardExpired(lp *Loop) {
	for {
		level, ok := q.frontLevel()
		if !ok || q.ttlMs == none && !q.logs[level].HasTimed() {
			return
		}
		status, deadline := q.expireFront(level, lp.nowMs+1)
		if status == segment.Empty && !q.logs[level].Drained() {
			q.setTimer(deadline, lp)
			return
		} else if status != segment.Taken && status != segment.Empty {
			return
		}
	}
}

// use starts x-expires over.
func (q *Queue) use(lp *Loop) {
	if q.expiresMs != none {
		q.usedAt = lp.nowMs
		q.setTimer(q.usedAt+q.expiresMs, lp)
	}
}

var errInUse = errorf(PreconditionFailed, "in use")

// checkAbandoned returns nil if the queue has been unused for its x-expires.
func (q *Queue) checkAbandoned(lp *Loop) error {
	if q.expiresMs == none || len(q.consumers) > 0 {
		return errInUse
	}
	if q.usedAt == 0 { // it has just been recovered
		q.use(lp)
	}
	if at := q.usedAt + q.expiresMs; at > lp.nowMs {
		q.setTimer(at, lp)
		return errInUse
	}
	return nil
}
