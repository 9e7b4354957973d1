package migrate

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/leveretmq/leveret/internal/management"
)

const (
	unlimited = math.MaxInt64

	statisticsPolls = 40
	pollPause       = 500 * time.Millisecond
)

// limit returns the lower of a queue's argument and its policy's value.
func limit(queue management.Object, key string) int64 {
	least := int64(unlimited)
	for _, field := range limitFields(key) {
		if n, ok := queue.Int(field); ok && n >= 0 {
			least = min(least, n)
		}
	}
	return least
}

func limitFields(key string) []string {
	return []string{"arguments.x-" + key, "effective_policy_definition." + key}
}

// checkSource returns the obstacle that keeps a queue's messages from being taken, if any.
func (m *migration) checkSource(ctx context.Context, q *queue) error {
	if q.quorum() && q.singleActive() && q.consumers > 0 {
		return passing("its single active consumer is another client")
	}
	return m.checkDeliveries(ctx, q)
}

// A room is how much a queue of the target takes. Past that it would refuse a
// message and take a later one, or confirm it and drop an earlier one.
type room struct {
	maxLength, length int64
	bytes             int64 // still free
}

func (r *room) messages() int64 { return r.maxLength - r.length }

func errFull() *obstacle {
	return passing("the target's queue has reached its length limit (see --ignore-limits)")
}

// awaitPolicies lets RabbitMQ's statistics catch up with policies that limit
// lengths, since only they say which one a queue is under.
func (m *migration) awaitPolicies(ctx context.Context) error {
	if m.IgnoreLimits || m.target.overview.IsLeveret() {
		return nil
	}
	for _, collection := range []string{"policies", "operator-policies"} {
		policies, err := m.target.API.List(ctx, collection)
		if err != nil {
			return fmt.Errorf("list the target's %s: %w", collection, err)
		}
		for _, p := range policies {
			if m.migrates(p.Text("vhost")) && (p.Field("definition.max-length") != nil || p.Field("definition.max-length-bytes") != nil) {
				m.policiesLag = true
				m.Progress.setStep("waiting for the target's statistics")
				return sleep(ctx, statisticsLag)
			}
		}
	}
	return nil
}

// measure returns the room in a queue of the target, once the statistics that
// this depends on have caught up.
func (w *worker) measure(ctx context.Context, q *queue) (*room, error) {
	for range statisticsPolls {
		var listed management.Object
		err := w.target.API.Get(ctx, management.Path("queues", q.vhost, q.name), &listed)
		if management.Status(err) == http.StatusNotFound {
			return nil, passing("the target has no such queue")
		} else if err != nil {
			return nil, fmt.Errorf("look at the target's %v: %w", q, err)
		}
		r := &room{maxLength: unlimited, bytes: unlimited}
		if w.IgnoreLimits {
			return r, nil
		}
		r.maxLength, r.bytes = limit(listed, "max-length"), limit(listed, "max-length-bytes")
		if err := w.connect(ctx, &w.to, w.target, q.vhost); err != nil {
			return nil, err
		}
		if r.length, _, err = w.to.count(ctx, q.name); err != nil {
			return nil, err
		}
		ready, _ := listed.Int("messages_ready")
		used, counted := listed.Int("message_bytes_ready")
		switch {
		case w.policiesLag && listed["effective_policy_definition"] == nil:
		case r.bytes == unlimited || r.length == 0:
			return r, nil
		case counted && ready >= r.length:
			r.bytes -= used
			return r, nil
		}
		if err := sleep(ctx, pollPause); err != nil {
			return nil, err
		}
	}
	return nil, passing("the target's statistics do not say how much room its queue has (see --ignore-limits)")
}
