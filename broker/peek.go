package broker

import (
	"bytes"
	"slices"

	"github.com/leveretmq/leveret/segment"
)

const (
	maxPeekMessages = 1000
	// maxPeekBytes is for all of a peek's messages but the first.
	maxPeekBytes = 32 << 20
	// peekTurnBytes are copied in one turn of a loop, and one message more.
	peekTurnBytes = 1 << 20
)

// A Peeked is a copy of a ready message, whose Body may have been cut short.
type Peeked struct {
	Message
	BodyBytes int
	seq       uint64
}

// Peek copies a queue's next ready messages, in the order in which they would be
// delivered, with at most so many bytes of each body. It needs the permission that
// Get does, but changes nothing, and does not count as a use of the queue.
func (v *Visit) Peek(queue string, count, bodyBytes int) ([]Peeked, error) {
	if count > maxPeekMessages {
		return nil, errorf(PreconditionFailed, "a peek shows at most %d messages", maxPeekMessages)
	}
	p := peek{count: count, bodyBytes: bodyBytes}
	err := v.retry(func(s *Session, _ *Channel) (Wait, error) {
		q, err := s.lockQueue(queue)
		if err != nil {
			return nil, err
		}
		defer q.mu.Unlock()
		if q != p.queue {
			p.start(q, s.loop)
		}
		return p.step()
	})
	return p.found, err
}

// A peek walks through a queue as deliveries would, on its own copy of the state
// that decides their order. Its methods run under the queue's mutex.
type peek struct {
	count, bodyBytes int
	queue            *Queue
	loop             *Loop
	ready            int
	found            []Peeked
	foundBytes       int
	levels           []peekLevel
	quorumState
}

type peekLevel struct {
	from  uint64  // the messages below it have been shown
	front *Peeked // the next one, if it has been read
}

func (p *peek) start(q *Queue, lp *Loop) {
	*p = peek{count: p.count, bodyBytes: p.bodyBytes, queue: q, loop: lp, ready: q.ready(), levels: make([]peekLevel, len(q.logs))}
	p.quorumState = q.quorumState
	p.comebacks, p.latecomers = slices.Clone(p.within(q.comebacks)), slices.Clone(p.within(q.waitingLatecomers()))
}

// within returns the part of a list that the peek can get to.
func (p *peek) within(list []comeback) []comeback { return list[:min(len(list), p.count)] }

func (p *peek) step() (Wait, error) {
	for before := p.foundBytes; len(p.found) < p.count; {
		if p.foundBytes-before > peekTurnBytes {
			return func() bool { return true }, nil
		}
		next := p.nextClassic
		if p.queue.quorum {
			next = p.nextQuorum
		}
		switch status := next(); {
		case status == segment.Empty:
			return nil, nil
		case status == segment.Cold:
			return p.queue.untilServiced(), nil
		case p.foundBytes > maxPeekBytes && len(p.found) > 1:
			return nil, errorf(PreconditionFailed, "the messages are over %d bytes; ask for fewer, or truncate them", maxPeekBytes)
		}
	}
	return nil, nil
}

func (p *peek) nextClassic() segment.Status {
	for level := len(p.levels) - 1; level >= 0; level-- {
		if status := p.showFront(level); status != segment.Empty {
			return status
		}
	}
	return segment.Empty
}

func (p *peek) nextQuorum() segment.Status {
	q := p.queue
	for level := range p.levels {
		if log := q.logs[level]; log != nil && log.HasReturnedFrom(p.levels[level].from) {
			p.levels[level].front = nil
			status := p.showFront(level)
			if status == segment.Taken && p.hasAdmitted {
				p.hasAdmitted = false
				p.endTurn()
			}
			return status
		}
	}
	if len(p.comebacks) > 0 {
		return p.showRequeued(&p.comebacks, q.comebacks)
	}
	var waiting [2]bool
	for level := range p.levels {
		if p.readFront(level) == segment.Cold {
			return segment.Cold
		}
		waiting[level] = p.levels[level].front != nil
	}
	level, latecomer := p.choose(waiting, func() bool { return p.levels[1].front.seq < p.levels[0].front.seq })
	var status segment.Status
	switch {
	case latecomer:
		status = p.showRequeued(&p.latecomers, q.waitingLatecomers())
	case waiting[level]:
		p.taken[level]++
		status = p.showFront(int(level))
	default:
		return segment.Empty
	}
	if status == segment.Taken {
		p.endTurn()
	}
	return status
}

// showRequeued shows the first of a list, unless it has left the queue's since the start.
func (p *peek) showRequeued(list *[]comeback, current []comeback) segment.Status {
	if c := (*list)[0]; slices.Contains(p.within(current), c) {
		m, status := p.read(p.queue.logs[c.level].Fetch, c.seq)
		if status == segment.Cold {
			return status
		} else if m != nil {
			p.show(m)
		}
	}
	*list = (*list)[1:]
	return segment.Taken
}

func (p *peek) readFront(level int) (status segment.Status) {
	switch at, log := &p.levels[level], p.queue.logs[level]; {
	case log == nil:
		return segment.Empty
	case at.front == nil:
		at.front, status = p.read(log.Browse, at.from)
		return status
	}
	return segment.Taken
}

func (p *peek) showFront(level int) segment.Status {
	status := p.readFront(level)
	if at := &p.levels[level]; status == segment.Taken {
		p.show(at.front)
		*at = peekLevel{from: at.front.seq + 1}
	}
	return status
}

func (p *peek) show(m *Peeked) {
	m.Remaining = max(p.ready-len(p.found)-1, 0)
	p.found, p.foundBytes = append(p.found, *m), p.foundBytes+len(m.Properties)+len(m.Body)
}

func (p *peek) read(from func(uint64, *segment.Batch) segment.Status, seq uint64) (*Peeked, segment.Status) {
	batch := batches.Get().(*segment.Batch)
	defer releaseBatch(batch)
	if status := from(seq, batch); status != segment.Taken {
		return nil, status
	}
	p.loop.showCounts(batch.Records)
	r := batch.Last()
	body, ok := r.CopyBody(p.bodyBytes)
	if !ok {
		return nil, segment.Empty
	}
	exchange, key, properties := OpenEnvelope(p.loop.speller.Spell(r.Envelope))
	return &Peeked{BodyBytes: len(r.Body), seq: r.Seq, Message: Message{
		Exchange: string(exchange), RoutingKey: string(key), Redelivered: r.Redelivered,
		Properties: bytes.Clone(properties), Body: body,
	}}, segment.Taken
}
