package broker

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
