package metrics

import (
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/segment"
)

// A node is the figures of the whole broker.
type node struct {
	Process
	broker.Totals
	storage segment.Stats
	memory  broker.MemoryUse
	alarms  broker.Alarms
}

func readNode(b *broker.Broker, p Process) *node {
	n := &node{Process: p, storage: b.StorageStats(), memory: b.MemoryUse(), alarms: b.Alarms()}
	b.Inspect(func(c *broker.Census) { n.Totals = c.Totals() })
	return n
}

// identify emits what every path has. Dashboards join each series with the identity.
func (n *node) identify(out *Scrape, endpoint string) {
	out.sample(prefix+"identity_info", "The names of the node and of its cluster.", 1,
		"rabbitmq_node", n.Name, "rabbitmq_cluster", n.Cluster, "rabbitmq_endpoint", endpoint)
	out.sample(prefix+"build_info", "The release of RabbitMQ that clients should take this broker for.", 1,
		"rabbitmq_version", n.RabbitMQVersion)
	emit(out, prefix, n, alarmSeries)
}

func flag(on bool) int64 {
	if on {
		return 1
	}
	return 0
}

func total(counters ...broker.Counter) func(*node) int64 {
	return func(n *node) int64 { return sum(&n.Counts, counters) }
}

func sum(counts *broker.Counts, counters []broker.Counter) (n int64) {
	for _, c := range counters {
		n += counts[c]
	}
	return n
}

var alarmSeries = []series[*node]{
	{"", "alarms_free_disk_space_watermark", "1 while publishers are blocked for lack of disk space.", func(n *node) int64 { return flag(n.alarms.Disk) }},
	{"", "alarms_memory_used_watermark", "1 while publishers are blocked for lack of memory.", func(n *node) int64 { return flag(n.alarms.Memory) }},
	{"", "alarms_file_descriptor_limit", "1 while new clients are turned away for lack of descriptors.", func(n *node) int64 { return flag(n.Full) }},
}

const (
	churnFamily      = "connection_churn_metrics"
	nodeCoarseFamily = "node_coarse_metrics"
	nodeFamily       = "node_metrics"
)

var nodeSeries = []series[*node]{
	{"", "connections", "Open connections.", (*node).Connections},
	{"", "channels", "Open channels.", (*node).Channels},
	{"", "queues", "Queues.", func(n *node) int64 { return int64(n.Queues) }},
	{"", "consumers", "Consumers.", consumers},
	{"", "global_consumers", "Consumers.", consumers},

	{churnFamily, "connections_opened_total", "Connections that were opened.", total(broker.ConnectionsOpened)},
	{churnFamily, "connections_closed_total", "Connections that have ended.", total(broker.ConnectionsClosed)},
	{churnFamily, "channels_opened_total", "Channels that were opened.", total(broker.ChannelsOpened)},
	{churnFamily, "channels_closed_total", "Channels that have ended.", total(broker.ChannelsClosed)},
	{churnFamily, "queues_declared_total", "Declares of a queue, new or not.", total(broker.QueuesDeclared)},
	{churnFamily, "queues_created_total", "Queues that were created.", total(broker.QueuesCreated)},
	{churnFamily, "queues_deleted_total", "Queues that were deleted.", total(broker.QueuesDeleted)},

	// Dashboards take this from its limit to show how far off the alarm is, so it is not the resident set.
	{nodeCoarseFamily, "process_resident_memory_bytes", "What is in use of the memory budget.", func(n *node) int64 { return n.memory.Total }},
	{nodeCoarseFamily, "process_open_fds", "Open descriptors.", func(n *node) int64 { return n.OpenFiles }},
	{nodeCoarseFamily, "disk_space_available_bytes", "Free space where the data directory is.", func(n *node) int64 { return n.storage.FreeBytes }},
	{nodeFamily, "resident_memory_limit_bytes", "The memory budget.", func(n *node) int64 { return n.memory.Budget }},
	{nodeFamily, "process_max_fds", "The limit on open descriptors.", func(n *node) int64 { return n.MaxFiles }},
	{nodeFamily, "disk_space_available_limit_bytes", "The free space below which publishers are blocked.", func(n *node) int64 { return n.storage.DiskFloor }},
	{nodeFamily, "erlang_uptime_seconds", "Time since the broker started.", func(n *node) int64 { return int64(n.Uptime.Seconds()) }},

	{"", "global_messages_received_total", helpPublished, total(broker.Published)},
	{"", "global_messages_received_confirm_total", "Messages published on channels that confirm.", total(broker.PublishedConfirm)},
	{"", "global_messages_confirmed_total", helpConfirmed, total(broker.Confirmed)},
	{"", "global_messages_routed_total", helpRouted, total(broker.Routed)},
	{"", "global_messages_unroutable_dropped_total", helpDropped, total(broker.Dropped)},
	{"", "global_messages_unroutable_returned_total", helpReturned, total(broker.Returned)},
	{"", "global_messages_delivered_total", "Deliveries and gets.", total(broker.Delivered, broker.DeliveredNoAck, broker.Got, broker.GotNoAck)},
	{"", "global_messages_delivered_consume_manual_ack_total", helpDelivered, total(broker.Delivered)},
	{"", "global_messages_delivered_consume_auto_ack_total", helpDeliveredNoAck, total(broker.DeliveredNoAck)},
	{"", "global_messages_delivered_get_manual_ack_total", helpGot, total(broker.Got)},
	{"", "global_messages_delivered_get_auto_ack_total", helpGotNoAck, total(broker.GotNoAck)},
	{"", "global_messages_get_empty_total", helpGotEmpty, total(broker.GotEmpty)},
	{"", "global_messages_redelivered_total", helpRedelivered, total(broker.Redelivered)},
	{"", "global_messages_acknowledged_total", helpAcked, total(broker.Acked)},
	{"", "global_messages_dead_lettered_rejected_total", "Messages rejected and not requeued.", total(broker.DeadRejected)},
	{"", "global_messages_dead_lettered_expired_total", "Messages that expired.", total(broker.DeadExpired)},
	{"", "global_messages_dead_lettered_maxlen_total", "Messages over a queue's length limit.", total(broker.DeadMaxLength)},
	{"", "global_messages_dead_lettered_delivery_limit_total", "Messages over a queue's delivery limit.", total(broker.DeadDeliveryLimit)},
}

func consumers(n *node) int64 { return int64(n.Consumers) }

// channelSeries are sums over channels and connections, which older dashboards read.
var channelSeries = []series[*node]{
	{"", "channel_consumers", "Consumers.", consumers},
	{"", "channel_messages_published_total", helpPublished, total(broker.Published)},
	{"", "channel_messages_confirmed_total", helpConfirmed, total(broker.Confirmed)},
	{"", "channel_messages_unroutable_dropped_total", helpDropped, total(broker.Dropped)},
	{"", "channel_messages_unroutable_returned_total", helpReturned, total(broker.Returned)},
	{"", "channel_messages_delivered_ack_total", helpDelivered, total(broker.Delivered)},
	{"", "channel_messages_delivered_total", helpDeliveredNoAck, total(broker.DeliveredNoAck)},
	{"", "channel_get_ack_total", helpGot, total(broker.Got)},
	{"", "channel_get_total", helpGotNoAck, total(broker.GotNoAck)},
	{"", "channel_get_empty_total", helpGotEmpty, total(broker.GotEmpty)},
	{"", "channel_messages_redelivered_total", helpRedelivered, total(broker.Redelivered)},
	{"", "channel_messages_acked_total", helpAcked, total(broker.Acked)},
	{"", "queue_messages_published_total", helpRouted, total(broker.Routed)},
	{"", "connection_incoming_bytes_total", "Bytes from clients.", total(broker.BytesIn)},
	{"", "connection_outgoing_bytes_total", "Bytes to clients.", total(broker.BytesOut)},
}

const (
	helpPublished      = "Messages published."
	helpConfirmed      = "Messages confirmed to their publishers."
	helpRouted         = "Copies of messages that went to queues."
	helpDropped        = "Messages that reached no queue, and were dropped."
	helpReturned       = "Messages that reached no queue, and were returned."
	helpDelivered      = "Deliveries that need an ack."
	helpDeliveredNoAck = "Deliveries that need no ack."
	helpGot            = "Gets that need an ack."
	helpGotNoAck       = "Gets that need no ack."
	helpGotEmpty       = "Gets that found no message."
	helpRedelivered    = "Deliveries and gets that were marked as redelivered."
	helpAcked          = "Messages that consumers have acked."
)
