package broker

import (
	"math"
	"strconv"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

const (
	delayedType = "x-delayed-message"
	// delayPrefix and an exchange's name is the name of the hidden queue that holds
	// its delayed messages. Each is taken from the log as soon as it is there, and
	// is an entry in a heap until it is due.
	delayPrefix = reservedPrefix + "delayed."
	maxDelayMs  = math.MaxUint32
	// indexedPerTurn recovered messages are put in the heap in one turn of a loop.
	indexedPerTurn = 8192
)

// delayOf returns a message's x-delay in milliseconds, or 0 if it has no valid one.
func delayOf(p *codec.Properties) int64 {
	v, _ := p.Headers().Get("x-delay")
	ms, _ := v.Int()
	if f, ok := v.Float(); ok && f <= maxDelayMs {
		ms = int64(f)
	} else if text, ok := v.Bytes(); ok {
		ms, _ = strconv.ParseInt(string(text), 10, 64)
	}
	if ms < 0 || ms > maxDelayMs {
		return 0
	}
	return ms
}

// releaseDue is dispatch for a hidden queue. Its mutex is held.
func (q *Queue) releaseDue(lp *Loop) {
	if len(q.logs) == 0 {
		return
	}
	for n := 0; !q.logs[0].Drained(); n++ {
		if n == indexedPerTurn {
			q.serviceSoon(lp)
			return
		}
		_, status := q.logs[0].Peek(func(h segment.Head) bool {
			var properties codec.Properties
			_, _, raw := OpenEnvelope(h.Envelope)
			_ = properties.Decode(raw)
			q.delays.push(delay{due: h.Time + delayOf(&properties), seq: h.Seq})
			return true
		})
		if status == segment.Cold {
			return
		}
	}
	for q.delays.size > 0 {
		if next := q.delays.at(0); next.due > lp.nowMs {
			q.setTimer(next.due, lp)
			return
		} else if q.stalled = len(q.doomed) >= maxDoomed; q.stalled {
			return
		}
		q.doom(0, q.delays.pop().seq, delayOver)
	}
}

// undelay routes the loop's draft, whose delay is over. Its x-delay is negated,
// which shows consumers that it was delayed, and keeps it from waiting again.
func (q *Queue) undelay(lp *Loop) {
	d := &lp.draft
	values := d.decoded.Values()
	d.cc, d.timed = d.copies(values.Headers), intArgument(d.notes, noteTTL) != none
	d.headerSpace = without(d.headerSpace[:0], values.Headers, "x-delay").AppendInt("x-delay", -delayOf(&d.decoded))
	values.Headers = d.headerSpace
	d.edit(&values)
	lp.routeFrom(q.vhost, []byte(q.spec.Name[len(delayPrefix):]))
}

type delay struct {
	due int64
	seq uint64
}

func (a delay) before(b delay) bool { return a.due < b.due || a.due == b.due && a.seq < b.seq }

const delayPageEntries = 1024

// A delayHeap is a binary heap in pages. It grows without being copied, which
// with millions of entries would double its memory and stall a loop.
type delayHeap struct {
	pages []*[delayPageEntries]delay
	size  int
}

func (h *delayHeap) at(i int) *delay { return &h.pages[i/delayPageEntries][i%delayPageEntries] }

func (h *delayHeap) push(d delay) {
	i := h.size
	if h.size++; i == len(h.pages)*delayPageEntries {
		h.pages = append(h.pages, new([delayPageEntries]delay))
	}
	for ; i > 0 && d.before(*h.at((i - 1) / 2)); i = (i - 1) / 2 {
		*h.at(i) = *h.at((i - 1) / 2)
	}
	*h.at(i) = d
}

func (h *delayHeap) pop() delay {
	h.size--
	first, last, i := *h.at(0), *h.at(h.size), 0
	for child := 1; child < h.size; i, child = child, 2*child+1 {
		if child+1 < h.size && h.at(child+1).before(*h.at(child)) {
			child++
		}
		if !h.at(child).before(last) {
			break
		}
		*h.at(i) = *h.at(child)
	}
	*h.at(i) = last
	if n := len(h.pages) - 1; h.size < (n-1)*delayPageEntries {
		h.pages[n], h.pages = nil, h.pages[:n]
	}
	return first
}

// Delayed returns how many messages wait in the exchange, and false unless it is
// of the type that delays them.
func (info *ExchangeInfo) Delayed() (int, bool) {
	if info.Type != delayedType {
		return 0, false
	}
	var q *Queue
	info.exchange.vhost.broker.readTopology(func(func()) { q = info.exchange.delayed })
	if q == nil {
		return 0, true
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.ready() + q.delays.size + len(q.doomed), true
}
