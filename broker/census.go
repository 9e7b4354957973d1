package broker

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// inspectedPerTurn objects are looked at in one hold of the topology lock, or
	// in one turn of a loop.
	inspectedPerTurn = 1024
	// censusLifetime is how long a census is kept after its last use, unless it has
	// lastingQueues. Its next reader would wait too long for a new one.
	censusLifetime = 3 * time.Minute
	lastingQueues  = 10_000
)

// A Census is all the queues and exchanges, and the totals over them. It is kept
// between uses, so that bringing it up to date takes only a glance at what is idle.
type Census struct {
	// Queues and Exchanges are in the order of virtual host and name.
	Queues    []*QueueInfo
	Exchanges []*ExchangeInfo

	broker *Broker
	nowMs  int64
	slots  []slot // by router.Dest
	stocks map[*vhost]*stock
}

// A slot is what the census last saw at one place among the endpoints.
type slot struct {
	endpoint *endpoint
	stirred  *atomic.Bool // nil unless it has a queue
	queue    *QueueInfo
	exchange *ExchangeInfo
	moving   bool // the queue's rates change with time alone
}

// A censusKeeper's mutex comes before all other locks, and no loop takes it.
type censusKeeper struct {
	mu     sync.Mutex
	census *Census
	expiry *time.Timer
}

// Inspect passes an up-to-date census to look, which must change nothing. Outside such a
// call, only a QueueInfo's names may be read. Other calls wait meanwhile, but no loop does.
func (b *Broker) Inspect(look func(*Census)) {
	k := &b.keeper
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.census == nil {
		k.census = &Census{broker: b, stocks: make(map[*vhost]*stock)}
		k.expiry = time.AfterFunc(censusLifetime, k.expire)
	}
	k.expiry.Reset(censusLifetime)
	k.census.update()
	look(k.census)
}

// expire updates a census that it keeps, so that deleted queues are not held by it.
func (k *censusKeeper) expire() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c := k.census; c != nil && len(c.Queues) >= lastingQueues {
		c.update()
		k.expiry.Reset(censusLifetime)
	} else {
		k.census = nil
	}
}

func (k *censusKeeper) drop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.census != nil {
		k.expiry.Stop()
		k.census = nil
	}
}

func (c *Census) update() {
	c.nowMs = time.Now().UnixMilli()
	for _, h := range c.stocks {
		h.readyRate, h.unackedRate = 0, 0
	}
	c.updateRosters()
	maps.DeleteFunc(c.stocks, func(_ *vhost, h *stock) bool { return h.Queues+h.Exchanges == 0 })
}

// refresh reads a slot's queue again.
func (c *Census) refresh(s *slot) {
	q, h := s.queue.queue, s.queue.stock
	h.addQueue(s.queue, -1)
	q.mu.Lock()
	q.stirred.Store(false)
	q.describe(s.queue, c.nowMs)
	q.mu.Unlock()
	h.addQueue(s.queue, 1)
	h.readyRate += s.queue.Rates[Ready]
	h.unackedRate += s.queue.Rates[Unacked]
	s.moving = s.queue.IdleSince.IsZero()
}

// updateRosters finds the queues and exchanges that have come and gone, and reads the queues that are in use.
func (c *Census) updateRosters() {
	var queues rosterChange[*QueueInfo]
	var exchanges rosterChange[*ExchangeInfo]
	var arrivals []arrival
	if c.slots == nil {
		var count int
		c.broker.readTopology(func(func()) { count = len(c.broker.endpoints) })
		c.slots, arrivals = make([]slot, 0, count), make([]arrival, 0, count)
	}
	var some [inspectedPerTurn]*endpoint
	for at, n := 0, len(some); n == len(some); at += n {
		c.broker.readTopology(func(func()) { n = copy(some[:], c.broker.endpoints[at:]) }) // that list never shrinks
		c.slots = append(c.slots, make([]slot, max(at+n-len(c.slots), 0))...)
		for i, e := range some[:n] {
			s := &c.slots[at+i]
			if s.endpoint == e {
				if s.queue != nil && (s.moving || s.stirred.Load()) {
					c.refresh(s)
				}
				continue
			}
			if s.queue != nil {
				s.queue.stock.addQueue(s.queue, -1)
				queues.gone = append(queues.gone, s.queue)
			} else if s.exchange != nil {
				c.stockOf(s.endpoint.exchange.vhost).Exchanges--
				exchanges.gone = append(exchanges.gone, s.exchange)
			}
			switch *s = (slot{endpoint: e}); {
			case e == nil:
			case e.exchange != nil:
				s.exchange = e.exchange.info()
				c.stockOf(e.exchange.vhost).Exchanges++
				exchanges.come = append(exchanges.come, s.exchange)
			case !e.queue.hidden():
				arrivals = append(arrivals, arrival{e.queue.vhost.name, e.queue.spec.Name, at + i})
			}
		}
	}
	queues.come = c.admit(arrivals)
	c.Queues = queues.apply(c.Queues, func(x, y *QueueInfo) int { return compareNames(x.VHost, x.Name, y.VHost, y.Name) })
	byName := func(x, y *ExchangeInfo) int { return compareNames(x.VHost, x.Name, y.VHost, y.Name) }
	slices.SortFunc(exchanges.come, byName)
	c.Exchanges = exchanges.apply(c.Exchanges, byName)
}

// An arrival is a queue that the census has not seen before.
type arrival struct {
	vhost, name string
	slot        int
}

// admit makes the infos in the order of their names, so that they lie in memory as
// a list goes through them. Cache misses are most of what a long list costs.
func (c *Census) admit(arrivals []arrival) []*QueueInfo {
	slices.SortFunc(arrivals, func(x, y arrival) int { return compareNames(x.vhost, x.name, y.vhost, y.name) })
	infos := make([]*QueueInfo, len(arrivals))
	for i, a := range arrivals {
		s := &c.slots[a.slot]
		q := s.endpoint.queue
		infos[i] = q.info()
		s.queue, s.stirred = infos[i], &q.stirred
		s.queue.stock = c.stockOf(q.vhost)
		s.queue.stock.Queues++
		c.refresh(s)
	}
	return infos
}

// A rosterChange has what has come in order.
type rosterChange[T comparable] struct{ come, gone []T }

// apply changes a sorted list, and looks inside as few of its items as it can.
func (r rosterChange[T]) apply(list []T, compare func(T, T) int) []T {
	if len(r.gone) > 0 {
		gone := make(map[T]bool, len(r.gone))
		for _, item := range r.gone {
			gone[item] = true
		}
		list = slices.DeleteFunc(list, func(item T) bool { return gone[item] })
	}
	end := len(list)
	list = append(list, r.come...)
	for i, item := range slices.Backward(r.come) {
		at, _ := slices.BinarySearchFunc(list[:end], item, compare)
		copy(list[at+i+1:], list[at:end])
		list[at+i], end = item, at
	}
	return list
}

// QueuesIn returns the part of Queues that is in a virtual host, or all for no name.
func (c *Census) QueuesIn(vhost string) []*QueueInfo {
	return within(c.Queues, vhost, func(q *QueueInfo) string { return q.VHost })
}

// ExchangesIn is the same for Exchanges.
func (c *Census) ExchangesIn(vhost string) []*ExchangeInfo {
	return within(c.Exchanges, vhost, func(x *ExchangeInfo) string { return x.VHost })
}

func within[T any](list []T, vhost string, vhostOf func(T) string) []T {
	if vhost == "" {
		return list
	}
	compare := func(item T, name string) int { return cmp.Compare(vhostOf(item), name) }
	from, _ := slices.BinarySearchFunc(list, vhost, compare)
	to, _ := slices.BinarySearchFunc(list, vhost+"\x00", compare)
	return list[from:to]
}
