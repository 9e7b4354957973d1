package broker

import (
	"sync"
	"time"
)

// A Counter names one figure of Stats. Each kind of object has those that make
// sense for it, and a virtual host and the broker have all.
type Counter int

// The counters, which only grow.
const (
	Published        Counter = iota // on a channel, to an exchange, or into a queue
	Routed                          // copies of those that went to queues
	PublishedConfirm                // on channels that confirm
	Confirmed
	Returned // unroutable and mandatory
	Dropped  // unroutable and not mandatory
	Delivered
	DeliveredNoAck
	Got
	GotNoAck
	GotEmpty
	Redelivered
	Acked
	// The dead have left a queue, whether or not it has a dead-letter exchange.
	DeadRejected
	DeadExpired
	DeadMaxLength
	DeadDeliveryLimit
	BytesIn
	BytesOut
	ConnectionsOpened
	ConnectionsClosed
	ChannelsOpened
	ChannelsClosed
	QueuesDeclared
	QueuesCreated // this and the next are for the whole broker only
	QueuesDeleted

	// Ready and Unacked are how many messages there are now, so they also shrink.
	Ready
	Unacked

	counters
)

// Counts has a number for each Counter.
type Counts [counters]int64

// Stats are an object's figures at one moment.
type Stats struct {
	Counts Counts
	// Rates are per second, over the last 2.5 to 5 seconds.
	Rates [counters]float64
	// IdleSince is the zero time while the object is in use.
	IdleSince time.Time
}

func (s *Stats) add(more *Stats) {
	for c := range counters {
		s.Counts[c] += more.Counts[c]
		s.Rates[c] += more.Rates[c]
	}
}

// periodMs divides the clock for rates.
const periodMs = 2500

// A meter is counters with what it takes to give their rates. Nothing samples it:
// the first count in a period notes where they stood. So an idle one costs nothing,
// and rates are right for the first person who asks. Its owner supplies the lock.
type meter struct {
	period       int64 // of the last count
	counts       Counts
	newer, older Counts // at the start of that period, and of the one before
}

func (m *meter) add(c Counter, n int, period int64) {
	if m.period != period {
		m.turn(period)
	}
	m.counts[c] += int64(n)
}

func (m *meter) turn(period int64) {
	switch period - m.period {
	case 0, -1: // another loop's clock is a little ahead
	case 1:
		m.period, m.older, m.newer = period, m.newer, m.counts
	default:
		m.period, m.older, m.newer = period, m.counts, m.counts
	}
}

func (m *meter) read(nowMs int64) Stats {
	s, period, start := Stats{Counts: m.counts}, max(nowMs/periodMs, m.period), &m.older
	if period > m.period+1 {
		s.IdleSince = time.UnixMilli((m.period + 1) * periodMs)
		return s
	} else if period > m.period {
		start = &m.newer
	}
	perSecond := 1000 / float64(max(nowMs-(period-1)*periodMs, periodMs))
	for c := range counters {
		s.Rates[c] = float64(m.counts[c]-start[c]) * perSecond
	}
	return s
}

// A lockedMeter is a meter that any goroutine may use.
type lockedMeter struct {
	mu sync.Mutex
	meter
}

func (m *lockedMeter) addNow(c Counter) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.add(c, 1, time.Now().UnixMilli()/periodMs)
}

func (m *lockedMeter) addAll(counts *Counts, period int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.turn(period)
	for c, n := range counts {
		m.counts[c] += n
	}
}

func (m *lockedMeter) addTo(sum *Stats, nowMs int64) {
	m.mu.Lock()
	s := m.read(nowMs)
	m.mu.Unlock()
	sum.add(&s)
}
