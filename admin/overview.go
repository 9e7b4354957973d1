package admin

import (
	"context"

	"github.com/leveretmq/leveret/broker"
)

var overviewRoutes = []route{{path: "overview", who: manager, methods: methods{"GET": getOverview}}}

type totalsRow = *broker.Totals

var overviewGauges = gauges[totalsRow]{func(t totalsRow) *broker.Stats { return &t.Stats }, []group{
	publishStats.under("message_stats."), deliveryStats.under("message_stats."), backlog.under("queue_totals."), churn.under("churn_rates."),
}}

var overviewShape = overviewGauges.shape().with(shape[totalsRow]{
	"object_totals.queues":    func(t totalsRow) any { return t.Queues },
	"object_totals.exchanges": func(t totalsRow) any { return t.Exchanges },
	"object_totals.consumers": func(t totalsRow) any { return t.Consumers },
}, fixed[totalsRow](dict{
	"product_name": "Leveret", "cluster_name": clusterName, "cluster_tags": dict{}, "node_tags": dict{},
	"default_queue_type": "classic", "rates_mode": "basic", "disable_stats": false, "enable_queue_totals": false,
	"is_op_policy_updating_enabled": true, "exchange_types": exchangeTypes(),
	"sample_retention_policies": dict{"global": []any{retention.Seconds()}, "basic": []any{retention.Seconds()}, "detailed": []any{}},
	// rabbitmqadmin cannot read an overview without these.
	"erlang_version": "", "erlang_full_version": "", "statistics_db_event_queue": 0,
}))

func exchangeTypes() (list []dict) {
	for _, name := range broker.ExchangeTypes() {
		list = append(list, dict{"name": name, "description": name + " exchange", "enabled": true})
	}
	return list
}

// totalsOf returns the sums over some virtual hosts, or the broker's own for nil.
func totalsOf(b *broker.Broker, vhosts []string) (t broker.Totals) {
	b.Inspect(func(c *broker.Census) {
		if vhosts == nil {
			t = c.Totals()
		} else {
			t = c.VHostTotals(vhosts...)
		}
	})
	return t
}

func readTotals(vhosts []string) reading {
	return func(_ context.Context, b *broker.Broker) (broker.Counts, error) {
		return totalsOf(b, vhosts).Counts, nil
	}
}

// getOverview shows a user who may not monitor only its own virtual hosts and connections.
func getOverview(r *request) (reply, error) {
	node, about := &r.server.node, subject{kind: "broker"}
	more := dict{"product_version": node.Version, "rabbitmq_version": node.RabbitMQVersion, "management_version": node.RabbitMQVersion}
	var vhosts []string
	if !monitor.includes(r.caller) {
		vhosts, about.name = []string{}, r.caller.Name()
		for _, p := range r.broker.Permissions(about.name, "") {
			vhosts = append(vhosts, p.VHost)
		}
	}
	t := totalsOf(r.broker, vhosts)
	connections, channels := t.Connections(), t.Channels()
	if vhosts == nil {
		more["node"], more["listeners"] = nodeName, formsOf(node.Listeners, listenerForm)
	} else {
		own, err := r.broker.Connections(r.ctx, r.visibleClients())
		if err != nil {
			return reply{}, err
		}
		connections, channels = int64(len(own)), 0
		for _, c := range own {
			channels += int64(c.Channels)
		}
	}
	more["object_totals.connections"], more["object_totals.channels"] = connections, channels
	return overviewShape.with(fixed[totalsRow](more), overviewGauges.samples(r, &t, about, readTotals(vhosts))).show(r, &t), nil
}
