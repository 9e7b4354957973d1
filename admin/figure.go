package admin

import (
	"math"
	"slices"

	"github.com/leveretmq/leveret/broker"
)

// A figure is the sum of some counters.
type figure []broker.Counter

func (f figure) count(counts *broker.Counts) (sum int64) {
	for _, c := range f {
		sum += counts[c]
	}
	return sum
}

func (f figure) rate(s *broker.Stats) (sum float64) {
	for _, c := range f {
		sum += s.Rates[c]
	}
	return sum
}

// A group is figures that appear together, each with its rate beside it.
type group struct {
	prefix  string
	figures map[string]figure
	// sampledBy starts the names of the parameters that ask for its history.
	sampledBy string
	// once, if it is set, hides the group until one of these has counted, as RabbitMQ does.
	once figure
}

func messageStats(figures map[string]figure) group {
	g := group{prefix: "message_stats.", figures: figures, sampledBy: "msg_rates"}
	for _, f := range figures {
		g.once = append(g.once, f...)
	}
	return g
}

func (g group) under(prefix string) group {
	g.prefix, g.once = prefix, nil
	return g
}

var (
	publishStats = messageStats(map[string]figure{
		"publish": {broker.Published}, "confirm": {broker.Confirmed}, "return_unroutable": {broker.Returned}, "drop_unroutable": {broker.Dropped},
	})
	deliveryStats = messageStats(map[string]figure{
		"deliver": {broker.Delivered}, "deliver_no_ack": {broker.DeliveredNoAck}, "get": {broker.Got}, "get_no_ack": {broker.GotNoAck},
		"deliver_get": {broker.Delivered, broker.DeliveredNoAck, broker.Got, broker.GotNoAck},
		"get_empty":   {broker.GotEmpty}, "redeliver": {broker.Redelivered}, "ack": {broker.Acked},
	})
	arrivalStats = messageStats(map[string]figure{"publish": {broker.Published}})
	routedIn     = messageStats(map[string]figure{"publish_in": {broker.Published}})
	routedOut    = messageStats(map[string]figure{"publish_out": {broker.Routed}})

	backlog = group{sampledBy: "lengths", figures: map[string]figure{
		"messages": {broker.Ready, broker.Unacked}, "messages_ready": {broker.Ready}, "messages_unacknowledged": {broker.Unacked},
	}}
	octets = group{sampledBy: "data_rates", figures: map[string]figure{"recv_oct": {broker.BytesIn}, "send_oct": {broker.BytesOut}}}
	churn  = group{sampledBy: "churn_rates", figures: map[string]figure{
		"connection_created": {broker.ConnectionsOpened}, "connection_closed": {broker.ConnectionsClosed},
		"channel_created": {broker.ChannelsOpened}, "channel_closed": {broker.ChannelsClosed},
		"queue_declared": {broker.QueuesDeclared}, "queue_created": {broker.QueuesCreated}, "queue_deleted": {broker.QueuesDeleted},
	}}
)

// gauges say which figures a kind of object has, and where they are.
type gauges[T any] struct {
	stats  func(T) *broker.Stats
	groups []group
}

// shown returns an item's figures, or nil while a group of them is hidden.
func (gs gauges[T]) shown(item T, g *group) *broker.Stats {
	s := gs.stats(item)
	if g.once != nil && !slices.ContainsFunc(g.once, func(c broker.Counter) bool { return s.Counts[c] != 0 }) {
		return nil
	}
	return s
}

func (gs gauges[T]) shape() shape[T] {
	fields := make(shape[T])
	for _, g := range gs.groups {
		for name, f := range g.figures {
			fields[g.prefix+name] = func(item T) any {
				if s := gs.shown(item, &g); s != nil {
					return f.count(&s.Counts)
				}
				return nil
			}
			fields[g.prefix+name+"_details.rate"] = func(item T) any {
				if s := gs.shown(item, &g); s != nil {
					return rateForm(f.rate(s))
				}
				return nil
			}
		}
	}
	return fields
}

var noRate = floatForm(0)

func rateForm(rate float64) any {
	if rate = math.Round(rate*10) / 10; rate == 0 {
		return noRate
	}
	return floatForm(rate)
}

func idleSince(s *broker.Stats) any {
	if s.IdleSince.IsZero() {
		return nil
	}
	return s.IdleSince.UTC().Format("2006-01-02T15:04:05.000-07:00")
}
