// Package migrate copies a running broker's definitions to another broker, and
// moves its queued messages. It uses only AMQP and the management API, so either
// side can be Leveret or RabbitMQ.
//
// It keeps no state of its own. A message is acked at the source once the target
// has confirmed it, and so whatever is still at the source is what remains to do.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/leveretmq/leveret/internal/management"
)

const (
	// maxPasses bounds the chase after messages that arrive during a migration,
	// such as dead letters, unless it is to follow them.
	maxPasses = 3
	// followPause is the least time between two passes that follow.
	followPause = 250 * time.Millisecond
	// statisticsLag exceeds the 5 s between two of RabbitMQ's readings of a queue.
	statisticsLag = 6 * time.Second
	// After so many of those, a count of unacked messages is believed. In a queue
	// with no consumer, it is far more likely to be stale.
	maxLags                 = 3
	maxLagsWithoutConsumers = 10
)

// Options says what to migrate.
type Options struct {
	From, To              Side
	VHosts                []string       // all if empty
	Queues                *regexp.Regexp // whose messages move; all if nil
	Definitions, Messages bool
	DryRun                bool
	Follow                bool // move messages until the context ends
	IgnoreLimits          bool
	Parallel              int // queues at once
	Progress              *Progress
}

type migration struct {
	Options
	source, target *broker
	workers        []*worker
	report         Report

	lastMove time.Time // or the start
	// policiesLag is set if the target's statistics may have yet to show a
	// policy that limits a queue's length.
	policiesLag bool

	// mu guards these maps while the workers run, which is within a call of each.
	mu        sync.Mutex
	moved     map[queueID]int64
	obstacles map[queueID]*obstacle  // the last that each queue met
	exchanges map[exchangeID]*routes // of the target, as this pass found them
}

// Run migrates. Its report says how far it got, even after an error.
func Run(ctx context.Context, options Options) (*Report, error) {
	m := &migration{
		Options:  options,
		source:   &broker{Side: options.From, role: "source", flag: "--from-amqp"},
		target:   &broker{Side: options.To, role: "target", flag: "--to-amqp"},
		report:   Report{Queues: []MovedQueue{}, Notes: []string{}, Left: []string{}},
		lastMove: time.Now(),
		moved:    map[queueID]int64{}, obstacles: map[queueID]*obstacle{},
	}
	m.source.other, m.target.other = m.target, m.source
	for range m.Parallel {
		w := &worker{migration: m}
		defer w.hangUp(ctx)
		m.workers = append(m.workers, w)
	}
	err := m.run(ctx)
	m.report.setQueues(m.moved)
	return &m.report, err
}

func (m *migration) run(ctx context.Context) error {
	m.Progress.setStep("looking at the brokers")
	if m.From.API.URL.String() == m.To.API.URL.String() {
		return errSameBroker
	}
	for _, b := range []*broker{m.source, m.target} {
		if err := b.inspect(ctx, m.Messages); err != nil {
			return fmt.Errorf("%s: %w", b.role, err)
		}
	}
	if !m.Messages {
		return m.copyDefinitions(ctx)
	}
	// This comes first, since it finds a wrong address before anything is changed.
	queues, err := m.survey(ctx)
	if err == nil && m.Definitions {
		err = m.copyDefinitions(ctx)
	}
	if err != nil {
		return err
	}
	m.warnOfDeliveryLimits(queues)
	if m.DryRun {
		return m.rehearse(ctx, queues)
	}
	if err := m.awaitPolicies(ctx); err != nil {
		return err
	}
	err = m.moveAll(ctx, queues)
	if m.Follow && errors.Is(err, context.Canceled) {
		ctx, err = context.WithoutCancel(ctx), nil // that is how following ends
	}
	if err != nil {
		return err
	}
	return m.nameWhatIsLeft(ctx)
}

func (m *migration) moveAll(ctx context.Context, queues []*queue) error {
	var surveyTime time.Duration
	for pass := 1; ; pass++ {
		moved, err := m.pass(ctx, queues)
		if err != nil || !m.Follow && (!moved || pass == maxPasses) {
			return err
		}
		if m.Follow {
			// With many queues, counting them is not to keep the source busy.
			m.Progress.setStep("following")
			if err := sleep(ctx, max(followPause, surveyTime)); err != nil {
				return err
			}
		}
		start := time.Now()
		if queues, err = m.survey(ctx); err != nil {
			return err
		}
		surveyTime = time.Since(start)
	}
}

// pass moves as many messages from each queue as it was found to have, so that a
// busy queue does not starve the others. It reports whether it moved any.
func (m *migration) pass(ctx context.Context, queues []*queue) (bool, error) {
	if queues = m.movable(queues); len(queues) == 0 {
		return false, nil
	}
	var total int64
	for _, q := range queues {
		total += q.ready
	}
	before := m.Progress.expect(total)
	m.Progress.setStep("moving messages")
	m.exchanges = map[exchangeID]*routes{}
	err := m.each(ctx, queues, (*worker).move)
	after := m.Progress.expect(0)
	if after > before {
		m.lastMove = time.Now()
	}
	return after > before, err
}

// movable returns the queues that have messages and are worth an attempt.
func (m *migration) movable(queues []*queue) (movable []*queue) {
	for _, q := range queues {
		if o := m.obstacles[q.queueID]; q.ready > 0 && (o == nil || o.passing) {
			movable = append(movable, q)
		}
	}
	return movable
}

// each deals queues to the workers. An obstacle is noted, and any other error
// ends the work.
func (m *migration) each(ctx context.Context, queues []*queue, work func(*worker, context.Context, *queue) error) error {
	todo := make(chan *queue, len(queues))
	for _, q := range queues {
		todo <- q
	}
	close(todo)
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range m.workers {
		group.Go(func() error {
			for q := range todo {
				err := ctx.Err()
				if err == nil {
					err = work(w, ctx, q)
				}
				if err == nil {
					continue
				}
				w.hangUp(ctx) // which gives back whatever it holds
				if !m.noteObstacle(q, err) {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// paths returns the path of a collection in each virtual host that migrates.
func (m *migration) paths(collection string) (paths []string) {
	if len(m.VHosts) == 0 {
		return []string{collection}
	}
	for _, vhost := range slices.Compact(slices.Sorted(slices.Values(m.VHosts))) {
		paths = append(paths, management.Path(collection, vhost))
	}
	return paths
}

func (m *migration) migrates(vhost string) bool {
	return len(m.VHosts) == 0 || slices.Contains(m.VHosts, vhost)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
