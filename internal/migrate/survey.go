package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leveretmq/leveret/internal/management"
)

type queueID struct{ vhost, name string }

func (id queueID) String() string {
	return fmt.Sprintf("queue %q in virtual host %q", id.name, id.vhost)
}

// A queue is one of the source's, as a survey found it.
type queue struct {
	queueID
	listed           management.Object // whose numbers can lag
	ready, consumers int64
	obstacle         *obstacle // that it has met since
}

func (q *queue) kind() string    { return cmp.Or(q.listed.Text("type"), "classic") }
func (q *queue) quorum() bool    { return q.kind() == "quorum" }
func (q *queue) exclusive() bool { return q.listed["exclusive"] == true }

// reachable reports whether a consumer can take the queue's messages away.
func (q *queue) reachable() bool { return !q.exclusive() && (q.quorum() || q.kind() == "classic") }

func (q *queue) singleActive() bool {
	return q.listed.Field("arguments.x-single-active-consumer") == true
}

func (q *queue) unacked() int64 {
	n, _ := q.listed.Int("messages_unacknowledged")
	return n
}

// listQueues asks for no pages, since a queue could slip between two of them.
func (m *migration) listQueues(ctx context.Context) (queues []*queue, err error) {
	for _, path := range m.paths("queues") {
		var listed []management.Object
		if err := m.source.API.Get(ctx, path+"?disable_stats=true&enable_queue_totals=true", &listed); err != nil {
			return nil, fmt.Errorf("list the source's %s: %w", path, err)
		}
		for _, o := range listed {
			q := &queue{queueID: queueID{o.Text("vhost"), o.Text("name")}, listed: o}
			if !strings.HasPrefix(q.name, scratchPrefix) && (m.Queues == nil || m.Queues.MatchString(q.name)) {
				queues = append(queues, q)
			}
		}
	}
	// A worker then changes its virtual host seldom.
	slices.SortStableFunc(queues, func(a, b *queue) int { return cmp.Compare(a.vhost, b.vhost) })
	return queues, nil
}

// survey lists the source's queues, and counts their messages.
func (m *migration) survey(ctx context.Context) ([]*queue, error) {
	queues, err := m.listQueues(ctx)
	if err != nil {
		return nil, err
	}
	return queues, m.each(ctx, queues, func(w *worker, ctx context.Context, q *queue) (err error) {
		if !q.reachable() {
			return nil
		}
		if err = w.connect(ctx, &w.from, m.source, q.vhost); err == nil {
			q.ready, q.consumers, err = w.from.count(ctx, q.name)
		}
		return err
	})
}

// awaitStatistics waits until RabbitMQ's counts of unacked messages are from
// after the migration, and so leave out its own. They can be late on a busy node.
func (m *migration) awaitStatistics(ctx context.Context) error {
	if m.source.overview.IsLeveret() {
		return nil
	}
	m.Progress.setStep("waiting for the source's statistics")
	for late := range maxLagsWithoutConsumers {
		if err := sleep(ctx, time.Until(m.lastMove.Add(time.Duration(late+1)*statisticsLag))); err != nil {
			return err
		}
		queues, err := m.survey(ctx)
		doubtful := func(q *queue) bool {
			return m.moved[q.queueID] > 0 && q.unacked() > 0 && (late+1 < maxLags || q.consumers == 0)
		}
		if err != nil || !slices.ContainsFunc(queues, doubtful) {
			return err
		}
	}
	return nil
}
