package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/internal/management"
)

// A quorum queue counts a delivery for each message that a migration takes and does
// not ack, and AMQP has no way to take one that avoids this. So a message which has
// reached the queue's delivery limit would not outlive a kill.

const (
	// safeDeliveryLimit is the least that lets a message which has failed once
	// outlive a migration that is killed.
	safeDeliveryLimit = 2
	// rabbitMQDeliveryLimit is the default from RabbitMQ 4.0 on.
	rabbitMQDeliveryLimit = 20
	// maxNamedQueues keeps a warning to a few lines.
	maxNamedQueues = 10
)

// deliveryLimit returns how often the source lets a message of the queue come back.
func (m *migration) deliveryLimit(q *queue) int64 {
	if !q.quorum() {
		return unlimited
	}
	const key = "delivery-limit"
	isSet := slices.ContainsFunc(limitFields(key), func(field string) bool { return q.listed.Field(field) != nil })
	if o := m.source.overview; !isSet && !o.IsLeveret() && !strings.HasPrefix(o.Version, "3.") {
		return rabbitMQDeliveryLimit
	}
	return limit(q.listed, key)
}

// checkDeliveries returns an obstacle if a kill could drop one of a queue's messages.
// Only Leveret can show them first, and those that have come back are at its front.
func (m *migration) checkDeliveries(ctx context.Context, q *queue) error {
	n := m.deliveryLimit(q)
	switch {
	case m.IgnoreLimits || n == unlimited:
		return nil
	case n < safeDeliveryLimit:
		return lasting("with its delivery limit of %d, an interruption could drop messages (see --ignore-limits)", n)
	case !m.source.overview.IsLeveret():
		return nil
	}
	var front []management.Object
	path := management.Path("queues", q.vhost, q.name, "peek") + fmt.Sprintf("?count=%d&truncate=1", maxBatch)
	if err := m.source.API.Get(ctx, path, &front); management.Status(err) != 0 {
		return passing("its messages cannot be checked against its delivery limit (see --ignore-limits): %v", err)
	} else if err != nil {
		return fmt.Errorf("peek at the source's %v: %w", q, err)
	}
	for _, message := range front {
		if count, _ := message.Int("properties.headers.x-delivery-count"); count >= n && message["redelivered"] == true {
			return passing("a message has reached its delivery limit of %d, so an interruption could drop it (see --ignore-limits)", n)
		}
	}
	return nil
}

// warnOfDeliveryLimits names the queues whose messages checkDeliveries cannot see.
func (m *migration) warnOfDeliveryLimits(queues []*queue) {
	if m.IgnoreLimits || m.source.overview.IsLeveret() {
		return
	}
	var names []string
	for _, q := range m.movable(queues) {
		if n := m.deliveryLimit(q); n >= safeDeliveryLimit && n != unlimited {
			names = append(names, fmt.Sprintf("%v (limit %d)", q, n))
		}
	}
	if len(names) == 0 {
		return
	} else if more := len(names) - maxNamedQueues; more > 0 {
		names = append(names[:maxNamedQueues], fmt.Sprintf("and %d more", more))
	}
	m.report.notef("if a migration is killed or stuck while it holds a message that has already reached its delivery limit, "+
		"RabbitMQ dead-letters or drops that message; to rule this out, first raise the limit of %s", strings.Join(names, ", "))
	if !m.DryRun {
		m.Progress.warn("Note: " + m.report.Notes[len(m.report.Notes)-1])
	}
}
