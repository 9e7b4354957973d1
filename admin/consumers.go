package admin

import "github.com/leveretmq/leveret/broker"

var consumerRoutes = []route{
	{path: "consumers", who: manager, methods: methods{"GET": listConsumers}},
	{path: "consumers/{vhost}", who: manager, methods: methods{"GET": listConsumers}},
}

type consumerRow = broker.ConsumerInfo

var consumerShape = shape[consumerRow]{
	"consumer_tag":     func(c consumerRow) any { return c.Tag },
	"queue.name":       func(c consumerRow) any { return c.Queue },
	"queue.vhost":      func(c consumerRow) any { return c.VHost },
	"ack_required":     func(c consumerRow) any { return !c.AutoAck },
	"exclusive":        func(c consumerRow) any { return c.Exclusive },
	"prefetch_count":   func(c consumerRow) any { return c.Prefetch },
	"consumer_timeout": func(c consumerRow) any { return max(c.TimeoutMs, 0) },
	"arguments":        func(c consumerRow) any { return tableForm(c.Arguments) },
	"active":           func(c consumerRow) any { return c.Active },
	"activity_status": func(c consumerRow) any {
		if !c.SingleActive {
			return "up"
		} else if c.Active {
			return "single_active"
		}
		return "waiting"
	},
	"channel_details": func(c consumerRow) any {
		details, ok := peerForm(c.Peer).(dict)
		if !ok {
			return dict{}
		}
		details["connection_name"], details["name"] = c.Peer.Name, channelName(c.Peer, c.Channel)
		details["number"], details["user"], details["node"] = c.Channel, c.User, nodeName
		return details
	},
}

func listConsumers(r *request) (reply, error) {
	return consumerShape.listAll(r, func() (rows []consumerRow, _ error) {
		r.broker.Inspect(func(c *broker.Census) {
			for _, q := range r.visibleQueues(c) {
				if q.Consumers > 0 {
					rows = append(rows, q.ListConsumers()...)
				}
			}
		})
		return rows, r.checkOwner()
	})
}
