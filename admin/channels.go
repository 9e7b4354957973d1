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
	details := shape[channelRow]{"consumer_details": always[channelRow](formsOf(consumers, consumerShape.form(nil)))}
	return channelShape.with(details).show(r, rows[i]), err
}
