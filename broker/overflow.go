package broker

import "github.com/leveretmq/leveret/segment"

// An overflow is what a queue does at its length or byte limit. Both limits count
// ready messages only.
type overflow uint8

const (
	dropHead overflow = iota
	rejectPublish
	rejectPublishDLX
)

var overflows = map[string]overflow{"drop-head": dropHead, "reject-publish": rejectPublish, "reject-publish-dlx": rejectPublishDLX}

func (t *terms) limited() bool { return t.maxLength != none || t.maxBytes != none }

// over reports whether the queue, with more messages and bytes, would be over
// some fifths of a limit. Its mutex is held, here and below.
func (q *Queue) over(messages, bytes int, fifths int64) bool {
	share := func(limit int64) int64 { return limit/5*fifths + limit%5*fifths/5 }
	return q.maxLength != none && int64(q.ready()+messages) > share(q.maxLength) ||
		q.maxBytes != none && int64(q.readyBytes()+bytes) > share(q.maxBytes)
}

// refuses reports whether the queue turns away a message with a body of that size.
func (q *Queue) refuses(size int) bool {
	switch {
	case q.overflow == dropHead || q.deleted:
		return false
	case q.quorum: // it takes the message that puts it over, and opens again at four fifths
		q.refusing = q.over(0, 0, 5) || q.refusing && q.over(0, 0, 4)
		return q.refusing
	}
	return q.over(1, size, 5)
}

// trimUnwanted trims the queue unless a consumer is ready for its messages, and
// waits only for them to be synced or loaded.
func (q *Queue) trimUnwanted() {
	if len(q.rings) == 0 {
		q.trim()
	}
}

// trim drops messages from the front while the queue is over a limit. If the front
// is on disk it stops, and goes on when that has been loaded.
func (q *Queue) trim() {
	if !q.limited() {
		return
	} else if q.overflow != dropHead {
		q.refuses(0)
		return
	}
	for q.over(0, 0, 5) {
		level, ok := q.frontLevel()
		if !ok {
			return
		}
		status := q.discardFront(level, maxLength, func(segment.Head) bool { return true })
		if status != segment.Taken && status != segment.Empty {
			return
		}
	}
}

// A turnedAway is a message that a full queue has refused, and dead-letters.
type turnedAway struct {
	queue *Queue
	route deadLetterRoute
	keptParcel
}

// turnAway has a refused message dead-lettered. Publishers wait long before the
// list is at its bound, which only full queues that dead-letter to one another reach.
func (lp *Loop) turnAway(q *Queue, p *parcel) {
	q.mu.Lock()
	route := q.deadLetterRoute
	q.mu.Unlock()
	if route.deadLetterExchange != nil && lp.turnedAwayBytes < lp.broker.cfg.Storage.MemoryBudget/4 {
		t := turnedAway{q, route, lp.keep(p)}
		lp.turnedAway, lp.turnedAwayBytes = append(lp.turnedAway, t), lp.turnedAwayBytes+int64(cap(t.copies.B))
	}
}

func (lp *Loop) forwardTurnedAway() {
	for len(lp.turnedAway) > 0 && !lp.behind() {
		t := lp.turnedAway[0]
		lp.turnedAway[0], lp.turnedAway = turnedAway{}, lp.turnedAway[1:]
		p := t.queue.redirect(&Record{Envelope: t.Envelope, Body: t.Body, Shared: t.Shared}, maxLength, &t.route, lp)
		if p.blobSized() {
			lp.enqueueBlobSized(p, func(uint64, bool) {})
		} else {
			lp.enqueue(p)
		}
		lp.turnedAwayBytes -= int64(cap(t.copies.B))
		t.release()
	}
}
