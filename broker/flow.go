package broker

import "sync"

// A flow is what one loop has published to an exchange in its present batch.
type flow struct {
	throughput        *throughput
	published, routed int
	_                 [40]byte // keeps another loop's off its cache line
}

// throughput is an exchange's counters.
type throughput struct {
	flows []*flow // by loop, which makes its own when it first needs it

	mu    sync.Mutex
	meter *meter // nil until its first message
}

func (t *throughput) flowOf(lp *Loop) *flow {
	if t.flows[lp.index] == nil {
		t.flows[lp.index] = &flow{throughput: t}
	}
	return t.flows[lp.index]
}

func (f *flow) add(queues int, lp *Loop) {
	if f.published == 0 {
		lp.flows = append(lp.flows, f)
	}
	f.published++
	f.routed += queues
}

func (lp *Loop) showFlows() {
	for _, f := range lp.flows {
		t := f.throughput
		t.mu.Lock()
		if t.meter == nil {
			t.meter = new(meter)
		}
		t.meter.add(Published, f.published, lp.period)
		t.meter.add(Routed, f.routed, lp.period)
		t.mu.Unlock()
		f.published, f.routed = 0, 0
	}
	lp.flows = emptied(lp.flows)
}

func (t *throughput) read(nowMs int64) Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.meter == nil {
		return Stats{}
	}
	return t.meter.read(nowMs)
}
