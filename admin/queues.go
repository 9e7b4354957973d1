package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

var queueRoutes = []route{
	{path: "queues", who: manager, methods: methods{"GET": listQueues}},
	{path: "queues/detailed", who: manager, methods: methods{"GET": listQueues}},
	{path: "queues/{vhost}", who: member, methods: methods{"GET": listQueues}},
	{path: "queues/{vhost}/{queue}", who: member, methods: methods{"GET": getQueue, "PUT": putQueue, "DELETE": deleteQueue}},
	{path: "queues/{vhost}/{queue}/contents", who: member, methods: methods{"DELETE": purgeQueue}},
}

type queueRow = *broker.QueueInfo

var (
	queueBasics = shape[queueRow]{
		"name":        func(q queueRow) any { return q.Name },
		"vhost":       func(q queueRow) any { return q.VHost },
		"type":        func(q queueRow) any { return q.Type },
		"durable":     func(q queueRow) any { return q.Durable && !q.Exclusive },
		"auto_delete": func(q queueRow) any { return q.AutoDelete },
		"exclusive":   func(q queueRow) any { return q.Exclusive },
		"arguments":   func(q queueRow) any { return tableForm(q.Arguments) },
		"node":        always[queueRow](nodeName),
		"state":       always[queueRow]("running"),
		"internal":    always[queueRow](false),

		"policy":                      func(q queueRow) any { return orNull(q.Policy) },
		"operator_policy":             func(q queueRow) any { return orNull(q.OperatorPolicy) },
		"effective_policy_definition": func(q queueRow) any { return tableForm(q.Definition) },
	}
	queueGauges = gauges[queueRow]{func(q queueRow) *broker.Stats { return &q.Stats }, []group{backlog, arrivalStats, deliveryStats}}
	queueShape  = queueBasics.with(queueGauges.shape(), shape[queueRow]{
		"consumers":                    func(q queueRow) any { return q.Consumers },
		"message_bytes":                func(q queueRow) any { return q.ReadyBytes + q.UnackedBytes },
		"message_bytes_ready":          func(q queueRow) any { return q.ReadyBytes },
		"message_bytes_unacknowledged": func(q queueRow) any { return q.UnackedBytes },
		"idle_since":                   func(q queueRow) any { return idleSince(&q.Stats) },
		"owner_pid_details":            func(q queueRow) any { return peerForm(q.Owner) },
	})
	queueTotals = queueBasics.with(shape[queueRow]{
		"messages": queueShape["messages"], "messages_ready": queueShape["messages_ready"],
		"messages_unacknowledged": queueShape["messages_unacknowledged"],
	})
)

func (r *request) queueShape() shape[queueRow] {
	if !r.flag("disable_stats") {
		return queueShape
	} else if r.flag("enable_queue_totals") {
		return queueTotals
	}
	return queueBasics
}

func (r *request) visibleQueues(c *broker.Census) []queueRow {
	return visibleOf(r, c.QueuesIn(r.vhost), func(q queueRow) string { return q.VHost })
}

func listQueues(r *request) (reply, error) {
	s := r.queueShape()
	return s.list(r, func(sel *selection) (rows []queueRow, _ error) {
		if sel.wanted != nil { // a pattern can be slow, so others do not wait for it
			r.broker.Inspect(func(c *broker.Census) { rows = slices.Clone(r.visibleQueues(c)) })
			rows = s.filter(rows, sel)
		}
		r.broker.Inspect(func(c *broker.Census) {
			if sel.wanted == nil {
				rows = s.filter(r.visibleQueues(c), sel)
			}
			rows = s.choose(rows, sel)
			for i, q := range rows {
				rows[i] = new(*q)
			}
		})
		return rows, r.checkOwner()
	})
}

func getQueue(r *request) (reply, error) {
	vhost, name := r.vhost, r.names["queue"]
	q, err := r.broker.InspectQueue(vhost, name)
	if err != nil {
		return reply{}, err
	} else if r.flag("disable_stats") {
		return r.queueShape().show(r, q), nil
	}
	consumers, exclusive, active := q.ListConsumers(), "", ""
	for _, c := range consumers {
		if c.Exclusive {
			exclusive = c.Tag
		} else if c.SingleActive && c.Active {
			active = c.Tag
		}
	}
	return queueShape.with(shape[queueRow]{
		"consumer_details":           always[queueRow](formsOf(consumers, consumerShape.form(nil))),
		"exclusive_consumer_tag":     always[queueRow](orNull(exclusive)),
		"single_active_consumer_tag": always[queueRow](orNull(active)),
	}, queueGauges.samples(r, q, subject{"queue", vhost, name}, func(_ context.Context, b *broker.Broker) (broker.Counts, error) {
		q, err := b.InspectQueue(vhost, name)
		if err != nil {
			return broker.Counts{}, err
		}
		return q.Counts, nil
	})).show(r, q), nil
}

// checkNewName refuses a name that AMQP could not carry, or could not declare again.
func checkNewName(kind, name string) error {
	if strings.ContainsAny(name, "\r\n") {
		return badRequest("the name of a new " + kind + " cannot hold a line break")
	}
	return broker.CheckName(kind, name)
}

func putQueue(r *request) (reply, error) {
	var body struct {
		Durable    boolean `json:"durable"`
		AutoDelete boolean `json:"auto_delete"`
		Exclusive  boolean `json:"exclusive"`
		Arguments  table   `json:"arguments"`
		Node       string  `json:"node"`
	}
	name := r.names["queue"]
	switch err := cmp.Or(r.decode(&body), checkNewName("queue", name)); {
	case err != nil:
		return reply{}, err
	case bool(body.Exclusive):
		return reply{}, badRequest("an exclusive queue cannot be declared over HTTP, since it would end with the request")
	case strings.HasPrefix(name, "amq.rabbitmq.reply-to"):
		return reply{}, badRequest("direct reply-to has no queue to declare")
	case body.Node != "" && body.Node != nodeName:
		return reply{}, badRequest("Node " + body.Node + " could not be contacted")
	}
	_, notFound := r.broker.InspectQueue(r.vhost, name)
	return stored(notFound != nil), r.declare(func(s *broker.Session) error {
		spec := broker.QueueSpec{Name: name, Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete)}
		_, err := s.DeclareQueue(spec, codec.Table(body.Arguments))
		return err
	})
}

func deleteQueue(r *request) (reply, error) {
	name := r.names["queue"]
	if _, err := r.broker.InspectQueue(r.vhost, name); err != nil {
		return reply{}, err
	}
	return noContent, r.change(func(s *broker.Session) error {
		_, err := s.DeleteQueue(name, r.flag("if-unused"), r.flag("if-empty"))
		return err
	})
}

func purgeQueue(r *request) (reply, error) {
	name := r.names["queue"]
	if _, err := r.broker.InspectQueue(r.vhost, name); err != nil {
		return reply{}, err
	}
	return noContent, tersely(r.visit(func(v *broker.Visit) error {
		return v.Do(func(s *broker.Session, _ *broker.Channel) (broker.Wait, error) {
			_, wait, err := s.Purge(name)
			return wait, err
		})
	}))
}
