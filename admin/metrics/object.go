package metrics

import (
	"slices"

	"github.com/leveretmq/leveret/broker"
)

// An object is the figures of a queue, of an exchange, or of all queues together.
type object struct {
	counts *broker.Counts
	*broker.Stock
}

func count(counters ...broker.Counter) func(object) int64 {
	return func(o object) int64 { return sum(o.counts, counters) }
}

const (
	coarseFamily   = "queue_coarse_metrics"
	queueFamily    = "queue_metrics"
	consumerFamily = "queue_consumer_count" // which is part of queueFamily too
	deliveryFamily = "queue_delivery_metrics"
)

var queueSeries = []series[object]{
	{coarseFamily, "queue_messages_ready", "Messages that wait for a consumer.", count(broker.Ready)},
	{coarseFamily, "queue_messages_unacked", "Messages that wait for an ack.", count(broker.Unacked)},
	{coarseFamily, "queue_messages", "Ready and unacked messages.", count(broker.Ready, broker.Unacked)},
	{consumerFamily, "queue_consumers", "Consumers.", func(o object) int64 { return int64(o.Consumers) }},
	{queueFamily, "queue_messages_ready_bytes", "The bodies of ready messages.", func(o object) int64 { return int64(o.ReadyBytes) }},
	{queueFamily, "queue_messages_unacked_bytes", "The bodies of unacked messages.", func(o object) int64 { return int64(o.UnackedBytes) }},
	{queueFamily, "queue_messages_bytes", "The bodies of all messages.", func(o object) int64 { return int64(o.ReadyBytes + o.UnackedBytes) }},
	{deliveryFamily, "queue_messages_delivered_ack_total", helpDelivered, count(broker.Delivered)},
	{deliveryFamily, "queue_messages_delivered_total", helpDeliveredNoAck, count(broker.DeliveredNoAck)},
	{deliveryFamily, "queue_get_ack_total", helpGot, count(broker.Got)},
	{deliveryFamily, "queue_get_total", helpGotNoAck, count(broker.GotNoAck)},
	{deliveryFamily, "queue_get_empty_total", helpGotEmpty, count(broker.GotEmpty)},
	{deliveryFamily, "queue_messages_redelivered_total", helpRedelivered, count(broker.Redelivered)},
	{deliveryFamily, "queue_messages_acked_total", helpAcked, count(broker.Acked)},
}

// queueOnlySeries have no sum, since the broker's own Published is another figure.
var queueOnlySeries = []series[object]{
	{"queue_exchange_metrics", "queue_exchange_messages_published_total", "Messages that came in, from any exchange.", count(broker.Published)},
}

var exchangeSeries = []series[object]{
	{"exchange_metrics", "exchange_messages_published_total", helpPublished, count(broker.Published)},
}

// readTables copies some figures of the queues and exchanges in some virtual hosts, or in all for none.
func readTables(b *broker.Broker, prefix string, ofQueues, ofExchanges []series[object], vhosts []string) []*table {
	queues := &table{prefix: prefix, kind: "queue", columns: ofQueues}
	exchanges := &table{prefix: prefix, kind: "exchange", columns: ofExchanges}
	wanted := make(map[string]bool)
	for _, name := range vhosts {
		wanted[name] = true
	}
	var allExchanges []*broker.ExchangeInfo
	var stock broker.Stock
	b.Inspect(func(c *broker.Census) {
		for _, q := range c.Queues {
			if len(vhosts) == 0 || wanted[q.VHost] {
				stock = broker.Stock{Consumers: q.Consumers, ReadyBytes: q.ReadyBytes, UnackedBytes: q.UnackedBytes}
				queues.add(q.VHost, q.Name, object{&q.Counts, &stock})
			}
		}
		if len(ofExchanges) > 0 {
			allExchanges = slices.Clone(c.Exchanges)
		}
	})
	var stats broker.Stats
	for _, x := range allExchanges {
		if len(vhosts) == 0 || wanted[x.VHost] {
			stats = x.Stats()
			exchanges.add(x.VHost, x.Name, object{counts: &stats.Counts})
		}
	}
	return []*table{queues, exchanges}
}
