package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/broker"
)

var channelRoutes = []route{
	{path: "channels", who: manager, methods: methods{"GET": listChannels}},
	{path: "vhosts/{vhost}/channels", who: member, methods: methods{"GET": listChannels}},
	{path: "connections/{connection}/channels", who: manager, methods: methods{"GET": listConnectionChannels}},
	{path: "channels/{channel}", who: manager, methods: methods{"GET": getChannel}},
	{path: "consumers", who: manager, methods: methods{"GET": listConsumers}},
	{path: "consumers/{vhost}", who: manager, methods: methods{"GET": listConsumers}},
}

type channelRow = *broker.ChannelInfo

func channelName(p *broker.Peer, number int) string { return fmt.Sprintf("%s (%d)", p.Name, number) }

var channelShape = shape[channelRow]{
	"name":                    func(ch channelRow) any { return channelName(ch.Peer, ch.Number) },
	"number":                  func(ch channelRow) any { return ch.Number },
	"vhost":                   func(ch channelRow) any { return ch.VHost },
	"user":                    func(ch channelRow) any { return ch.User },
	"node":                    always[channelRow](nodeName),
	"state":                   always[channelRow]("running"),
	"connection_details":      func(ch channelRow) any { return peerForm(ch.Peer) },
	"confirm":                 func(ch channelRow) any { return ch.Confirms },
	"transactional":           func(ch channelRow) any { return ch.Transactional },
	"consumer_count":          func(ch channelRow) any { return ch.Consumers },
	"prefetch_count":          func(ch channelRow) any { return ch.Prefetch },
	"global_prefetch_count":   func(ch channelRow) any { return ch.GlobalPrefetch },
	"messages_unacknowledged": func(ch channelRow) any { return ch.Unacked },
	"messages_unconfirmed":    func(ch channelRow) any { return ch.Unconfirmed },
	"messages_uncommitted":    func(ch channelRow) any { return ch.UncommittedMessages },
	"acks_uncommitted":        func(ch channelRow) any { return ch.UncommittedAcks },
	"idle_since":              func(ch channelRow) any { return idleSince(&ch.Stats) },
}.with(gauges[channelRow]{func(ch channelRow) *broker.Stats { return &ch.Stats }, []group{publishStats, deliveryStats}}.shape())

func listChannels(r *request) (reply, error) {
	return channelShape.listAll(r, func() ([]channelRow, error) {
		rows, err := r.broker.Channels(r.ctx, r.visibleClients())
		return rows, cmp.Or(err, r.checkOwner())
	})
}

func listConnectionChannels(r *request) (reply, error) {
	c, err := r.findConnection(monitor)
	if err != nil {
		return reply{}, err
	}
	return channelShape.listAll(r, func() ([]channelRow, error) {
		return r.broker.Channels(r.ctx, func(other broker.Client) bool { return other == c.Client })
	})
}

func getChannel(r *request) (reply, error) {
	name := r.names["channel"]
	rows, err := r.broker.Channels(r.ctx, named(name[:max(strings.LastIndex(name, " ("), 0)]))
	i := slices.IndexFunc(rows, func(ch channelRow) bool { return channelName(ch.Peer, ch.Number) == name })
	if i < 0 {
		return reply{}, cmp.Or(err, error(errNotFound))
	} else if err := r.checkUser(rows[i].User, monitor); err != nil {
		return reply{}, err
	}
	consumers, err := r.broker.ChannelConsumers(r.ctx, rows[i])
	details := shape[channelRow]{"consumer_details": always[channelRow](listOf(consumers, consumerShape.form(nil)).body)}
	return channelShape.with(details).show(r, rows[i]), err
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
