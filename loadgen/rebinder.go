package loadgen

import (
	"context"
	"time"

	"github.com/leveretmq/leveret/codec"
)

// churnedPatterns is how many different bindings come and go.
const churnedPatterns = 1000

// A rebinder adds a topic binding, removes it, and goes on to another, with one
// request at a time. Its patterns share words with the workload's and match no
// key, so a message that followed one would be a fault.
type rebinder struct {
	workload *Workload
	topology *topology
	changes  uint64 // that the broker has answered
	waiting  bool
}

// connectRebinder gives binding churn its connection, which is AMQP in any case.
func (e *engine) connectRebinder(ctx context.Context, addr address, t *topology) error {
	e.rebinder.workload, e.rebinder.topology, e.rebinder.waiting = &e.workload, t, false
	addr.native = false
	return e.attach(ctx, addr, "binding churn", func(c session, s *socket) error {
		s.rebinder = &e.rebinder
		return c.openConsumerChannel(ctx)
	})
}

// appendChange appends the next request, if it is due.
func (r *rebinder) appendChange(dst []byte, now time.Duration) []byte {
	if r.waiting || pacer(r.workload.BindingChurn).dueAt(r.changes) > now {
		return dst
	}
	r.waiting = true
	t, i := r.topology, r.workload.Bindings+int(r.changes/2%churnedPatterns)
	queue, exchange, pattern := []byte(t.entries[i%len(t.entries)]), []byte(t.exchanges[0].name), []byte(topicPattern(i))
	if r.changes%2 == 0 {
		return (&codec.QueueBind{Queue: queue, Exchange: exchange, RoutingKey: pattern}).Append(dst, firstChannel)
	}
	return (&codec.QueueUnbind{Queue: queue, Exchange: exchange, RoutingKey: pattern}).Append(dst, firstChannel)
}

func (r *rebinder) answered() {
	r.changes++
	r.waiting = false
}
