package broker_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"

	"github.com/leveretmq/leveret/broker"
)

// corpus is text that compresses, and that bodies are cut from.
var corpus = sync.OnceValue(func() (text []byte) {
	for random := rand.New(rand.NewPCG(1, 2)); len(text) < 2<<20; {
		text = fmt.Appendf(text, `{"event":"order.created","customer":%d,"currency":"EUR","paid":true}`, random.IntN(1000))
	}
	return text
})

// A modelMessage is a message that has been published.
type modelMessage struct {
	id, size   int
	publisher  int
	priority   uint8
	persistent bool
	crashes    int // before it was published
}

func (m *modelMessage) text() []byte { return corpus()[m.id*7919%(1<<19):][:m.size-8] }

func (m *modelMessage) appendBody(b []byte) []byte {
	return append(binary.BigEndian.AppendUint64(b, uint64(m.id)), m.text()...)
}

// A modelCopy is a message in one queue, as far as clients can know of it.
type modelCopy struct {
	*modelMessage
	queue *modelQueue
	level uint8
	moved bool // the broker brings it here: it is a dead letter, or has been delayed

	arriving  bool // its publish or its commit has not returned
	raced     bool // with a purge or a delete, while it was arriving
	present   bool // it must be delivered in this run
	safe      bool // it must be present after a crash too
	written   bool // the same, unless the page cache is lost
	delivered bool
	gone      bool // it must never be delivered again

	// In this run:
	seen, held bool
	settled    bool
	acked      bool // or purged, which a clean stop makes final
}

func (c *modelCopy) String() string {
	return fmt.Sprintf("message %d (%d bytes) in %s", c.id, c.size, c.queue.name)
}

func (c *modelCopy) durable() bool { return c.persistent || c.queue.quorum }

// arrive notes that the copy is in its queue.
func (c *modelCopy) arrive() {
	if c.arriving && !c.raced && !c.settled {
		c.present = true
	}
	c.arriving = false
}

// confirm notes a confirm or a commit, which may be allowed to come before the sync.
func (c *modelCopy) confirm(early bool) {
	c.arrive()
	c.written = c.present && c.durable()
	c.safe = c.written && (!early || c.queue.quorum)
	c.queue.confirmed = true
}

func (c *modelCopy) settle(final bool) {
	c.present, c.safe, c.written, c.held, c.settled, c.acked = false, false, false, false, true, final
}

// A modelQueue is one queue from its declare to its delete.
type modelQueue struct {
	queueKind
	copies    []*modelCopy // by id
	bound     bool
	confirmed bool // a message has been confirmed into it
}

// A model is what promises have been made to clients.
type model struct {
	queues   map[string]*modelQueue
	exchange bool // the fanout exchange exists
	lastID   int
	crashes  int
	// pageCacheLost is set by a power cut or a failed call, until the next start.
	pageCacheLost bool
}

// deliver checks a delivery, and returns its copy.
func (m *model) deliver(q *modelQueue, r *broker.Record) (*modelCopy, error) {
	if len(r.Body) < 8 {
		return nil, fmt.Errorf("%s delivered a body of %d bytes", q.name, len(r.Body))
	}
	id := int(binary.BigEndian.Uint64(r.Body))
	i, found := slices.BinarySearchFunc(q.copies, id, func(c *modelCopy, id int) int { return c.id - id })
	if !found {
		return nil, fmt.Errorf("%s delivered message %d, which was not routed to it since it was declared", q.name, id)
	}
	c := q.copies[i]
	crashed := c.crashes < m.crashes
	switch {
	case !bytes.Equal(r.Body[8:], c.text()):
		return nil, fmt.Errorf("%v has a wrong body, of %d bytes", c, len(r.Body))
	case c.moved && crashed: // it may have been moved more than once
	case c.gone:
		return nil, fmt.Errorf("%v has come back", c)
	case c.held || c.settled:
		return nil, fmt.Errorf("%v was delivered twice in one run", c)
	case c.delivered && !r.Redelivered:
		return nil, fmt.Errorf("%v was delivered again without the mark", c)
	case !c.delivered && !crashed && r.Redelivered:
		return nil, fmt.Errorf("%v is marked redelivered at its first delivery", c)
	case !c.seen && !c.moved:
		if err := q.checkOrder(i); err != nil {
			return nil, err
		}
	}
	// What has outlasted one crash, or has come from a quorum queue, is on disk.
	c.safe = c.safe || !c.moved && (crashed || q.quorum) && c.durable() && !c.raced
	c.present, c.delivered, c.seen, c.held = true, true, true, true
	return c, nil
}

// checkOrder checks a copy's first delivery in a run against its publisher's others.
func (q *modelQueue) checkOrder(i int) error {
	c := q.copies[i]
	for _, other := range q.copies {
		switch {
		case other.publisher != c.publisher || other.level != c.level || other.moved:
		case other.id < c.id && other.present && !other.seen:
			return fmt.Errorf("%v is lost, or was overtaken by message %d", other, c.id)
		case other.id > c.id && other.seen:
			return fmt.Errorf("%v came after message %d", c, other.id)
		}
	}
	return nil
}

// purge returns the copies that are gone once the purge is answered.
func (q *modelQueue) purge() (purged []*modelCopy) {
	q.race()
	for _, c := range q.copies {
		if !c.held && !c.arriving && !c.settled {
			c.settle(true)
			purged = append(purged, c)
		}
	}
	return purged
}

func (q *modelQueue) race() {
	for _, c := range q.copies {
		c.raced = c.raced || c.arriving
	}
}

// restart ends a run.
func (m *model) restart(clean bool) {
	if !clean {
		m.crashes++
	}
	for _, q := range m.queues {
		for _, c := range q.copies {
			c.gone = c.gone || !c.durable() || clean && c.acked
			c.safe, c.written = c.safe || c.written && !m.pageCacheLost, false
			c.present, c.arriving, c.raced = c.safe, false, false
			c.seen, c.held, c.settled, c.acked = false, false, false, false
		}
	}
	m.pageCacheLost = false
}

// checkCount checks a queue's length after a restart.
func (q *modelQueue) checkCount(count int) error {
	least, most := 0, 0
	for _, c := range q.copies {
		if c.present {
			least++
		}
		if !c.gone {
			most++
		}
	}
	if count < least || count > most {
		return fmt.Errorf("%s has %d messages, but should have from %d to %d", q.name, count, least, most)
	}
	return nil
}

// owed returns a copy that has yet to be delivered or settled, or nil.
func (m *model) owed() *modelCopy {
	for _, q := range m.queues {
		if i := slices.IndexFunc(q.copies, func(c *modelCopy) bool { return c.present }); i >= 0 {
			return q.copies[i]
		}
	}
	return nil
}
