package migrate

import (
	"context"
	"fmt"
	"net/http"

	"github.com/leveretmq/leveret/internal/management"
)

// nameWhatIsLeft looks at the source once more, so that the report rests on what
// is there and not on what ought to be.
func (m *migration) nameWhatIsLeft(ctx context.Context) error {
	if err := m.awaitStatistics(ctx); err != nil {
		return err
	}
	m.Progress.setStep("looking for what is left")
	queues, err := m.survey(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		if q.ready > 0 {
			if q.obstacle = m.obstacles[q.queueID]; q.obstacle == nil {
				q.obstacle = passing("they arrived during the migration; stop the publishers, or use --follow")
			}
		}
	}
	return m.leave(ctx, queues)
}

// rehearse reports what can be told without taking a message.
func (m *migration) rehearse(ctx context.Context, queues []*queue) error {
	for _, q := range m.movable(queues) {
		if err := m.checkSource(ctx, q); err == nil {
			m.moved[q.queueID] = q.ready
		} else if !m.noteObstacle(q, err) {
			return err
		}
	}
	return m.leave(ctx, queues)
}

func (m *migration) leave(ctx context.Context, queues []*queue) error {
	closed := map[string]bool{}
	for _, q := range queues {
		listed, _ := q.listed.Int("messages")
		switch o := q.obstacle; {
		case q.exclusive():
			if listed > 0 {
				m.report.leavef("%v: %s, since it is exclusive to its connection", q, Count(listed, "message"))
			}
			continue
		case !q.reachable():
			m.report.leavef("%v: the messages of a queue of type %s cannot be moved", q, q.kind())
			continue
		case o == nil:
		case o.ofVHost:
			if !closed[q.vhost] {
				m.report.leavef("the messages of virtual host %q: %v", q.vhost, o)
			}
			closed[q.vhost] = true
		case q.ready > 0:
			m.report.leavef("%v: %s: %v", q, Count(q.ready, "message"), o)
		case !m.gone(ctx, q):
			m.report.leavef("%v: %v", q, o)
		}
		if q.unacked() > 0 {
			m.report.leavef("%v: %s, which consumers hold", q, Count(q.unacked(), "unacked message"))
		}
	}
	return m.leaveDelayed(ctx)
}

// gone reports whether a queue has been deleted since it was listed.
func (m *migration) gone(ctx context.Context, q *queue) bool {
	return management.Status(m.source.API.Get(ctx, management.Path("queues", q.vhost, q.name), nil)) == http.StatusNotFound
}

func (m *migration) leaveDelayed(ctx context.Context) error {
	for _, path := range m.paths("exchanges") {
		exchanges, err := m.source.API.List(ctx, path, "vhost", "name", "type", "messages_delayed")
		if err != nil {
			return fmt.Errorf("list the source's %s: %w", path, err)
		}
		for _, e := range exchanges {
			n, counted := e.Int("messages_delayed")
			if e.Text("type") != "x-delayed-message" || counted && n == 0 {
				continue
			}
			what := "any delayed messages, which the source does not count"
			if counted {
				what = Count(n, "delayed message")
			}
			m.report.leavef("exchange %q in virtual host %q: %s; they can be moved once they are due", e.Text("name"), e.Text("vhost"), what)
		}
	}
	return nil
}
