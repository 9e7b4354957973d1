package broker

// A stock is the sums over a virtual host's queues and exchanges.
type stock struct {
	Stock
	ready, unacked         int64
	readyRate, unackedRate float64
}

// A Stock counts what a virtual host, or the broker, has now.
type Stock struct {
	Queues, Exchanges, Consumers int
	ReadyBytes, UnackedBytes     int // of bodies
}

// Totals are the figures of a virtual host, or of the broker. Those of the broker
// include what deleted virtual hosts had counted.
type Totals struct {
	Stats
	Stock
}

// Connections is how many are open.
func (s *Stats) Connections() int64 { return s.Counts[ConnectionsOpened] - s.Counts[ConnectionsClosed] }

// Channels is how many are open.
func (s *Stats) Channels() int64 { return s.Counts[ChannelsOpened] - s.Counts[ChannelsClosed] }

func (h *stock) addQueue(q *QueueInfo, sign int) {
	h.Queues += sign
	h.Consumers += sign * q.Consumers
	h.ReadyBytes += sign * q.ReadyBytes
	h.UnackedBytes += sign * q.UnackedBytes
	h.ready += int64(sign) * q.Counts[Ready]
	h.unacked += int64(sign) * q.Counts[Unacked]
}

func (c *Census) stockOf(v *vhost) *stock {
	if c.stocks[v] == nil {
		c.stocks[v] = new(stock)
	}
	return c.stocks[v]
}

// Totals returns the figures of the whole broker.
func (c *Census) Totals() (t Totals) {
	c.broker.churn.addTo(&t.Stats, c.nowMs)
	for _, lp := range c.broker.loops {
		lp.totals.addTo(&t.Stats, c.nowMs)
	}
	for _, h := range c.stocks {
		t.addStock(h)
	}
	return t
}

// VHostTotals returns the sums over those of some virtual hosts that exist.
func (c *Census) VHostTotals(names ...string) (t Totals) {
	for _, name := range names {
		c.broker.access.mu.Lock()
		v := c.broker.vhosts[name]
		c.broker.access.mu.Unlock()
		if h := c.stocks[v]; h != nil {
			stats := v.tallies.read(c.nowMs)
			t.add(&stats)
			t.addStock(h)
		}
	}
	return t
}

func (t *Totals) addStock(h *stock) {
	t.Queues += h.Queues
	t.Exchanges += h.Exchanges
	t.Consumers += h.Consumers
	t.ReadyBytes += h.ReadyBytes
	t.UnackedBytes += h.UnackedBytes
	t.Counts[Ready] += h.ready
	t.Counts[Unacked] += h.unacked
	t.Rates[Ready] += h.readyRate
	t.Rates[Unacked] += h.unackedRate
}
