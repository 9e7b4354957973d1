package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// A Client says whose a connection or a channel is.
type Client struct {
	*Peer
	User, VHost string
}

// A ConnectionInfo is a connection at one moment.
type ConnectionInfo struct {
	Client
	Channels int
	// State is "running"; or in an alarm "blocking", and "blocked" once it has published.
	State string
	Stats
}

// A ChannelInfo is a channel at one moment.
type ChannelInfo struct {
	Client
	Number                               int
	Confirms, Transactional              bool
	Consumers                            int
	Prefetch, GlobalPrefetch             int
	Unacked, Unconfirmed                 int
	UncommittedMessages, UncommittedAcks int
	Stats
}

func (s *Session) client() Client { return Client{s.peer, s.user.name, s.vhost.name} }

func (s *Session) state() string {
	if s.Blocked() {
		return "blocked"
	} else if s.loop.broker.Alarms().Any() {
		return "blocking"
	}
	return "running"
}

func (ch *Channel) info() *ChannelInfo {
	info := &ChannelInfo{
		Client: ch.session.client(), Number: ch.number, Confirms: ch.confirms != nil, Transactional: ch.tx != nil,
		Consumers: len(ch.consumers), Prefetch: ch.prefetch, Unacked: ch.unacked.count, Stats: ch.meter.read(ch.session.loop.nowMs),
	}
	if ch.windowSize != unlimited {
		info.GlobalPrefetch = ch.windowSize
	}
	if ch.confirms != nil {
		info.Unconfirmed = int(ch.confirms.published - ch.confirms.confirmed)
	} else if ch.tx != nil {
		info.UncommittedMessages, info.UncommittedAcks = len(ch.tx.parcels), len(ch.tx.settled)
	}
	return info
}

// call runs a task on the loop, and waits for that. After an error it may yet run.
func (lp *Loop) call(ctx context.Context, task func()) error {
	done := make(chan struct{})
	lp.Post(func() {
		task()
		close(done)
	})
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// canvass collects what look finds in each wanted session, which it is shown on
// that session's loop. Each loop goes on with its work between one lot and the next.
func canvass[T any](ctx context.Context, b *Broker, wanted func(Client) bool, look func(*Session, []T) []T) ([]T, error) {
	var found []T
	for _, lp := range b.loops {
		var sessions []*Session
		if err := lp.call(ctx, func() { sessions = slices.Clone(lp.sessions) }); err != nil {
			return nil, err
		}
		sessions = slices.DeleteFunc(sessions, func(s *Session) bool { return !wanted(s.client()) })
		for len(sessions) > 0 {
			if err := lp.call(ctx, func() {
				for enough := len(found) + inspectedPerTurn; len(sessions) > 0 && len(found) < enough; sessions = sessions[1:] {
					if s := sessions[0]; s.at != 0 {
						found = look(s, found)
					}
				}
			}); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

// Connections returns the wanted connections, by name. The loops must be running,
// here and below.
func (b *Broker) Connections(ctx context.Context, wanted func(Client) bool) ([]*ConnectionInfo, error) {
	list, err := canvass(ctx, b, wanted, func(s *Session, list []*ConnectionInfo) []*ConnectionInfo {
		return append(list, &ConnectionInfo{s.client(), len(s.channels), s.state(), s.meter.read(s.loop.nowMs)})
	})
	slices.SortFunc(list, func(x, y *ConnectionInfo) int { return strings.Compare(x.Name, y.Name) })
	return list, err
}

// Channels returns the channels of the wanted connections, by name and number.
func (b *Broker) Channels(ctx context.Context, wanted func(Client) bool) ([]*ChannelInfo, error) {
	list, err := canvass(ctx, b, wanted, func(s *Session, list []*ChannelInfo) []*ChannelInfo {
		for _, ch := range s.channels {
			list = append(list, ch.info())
		}
		return list
	})
	slices.SortFunc(list, func(x, y *ChannelInfo) int { return cmp.Or(strings.Compare(x.Name, y.Name), x.Number-y.Number) })
	return list, err
}

// ChannelConsumers returns the consumers of one channel, by tag.
func (b *Broker) ChannelConsumers(ctx context.Context, of *ChannelInfo) ([]ConsumerInfo, error) {
	list, err := canvass(ctx, b, func(c Client) bool { return c == of.Client }, func(s *Session, list []ConsumerInfo) []ConsumerInfo {
		if i := slices.IndexFunc(s.channels, func(ch *Channel) bool { return ch.number == of.Number }); i >= 0 {
			for _, c := range s.channels[i].consumers {
				c.queue.mu.Lock()
				list = append(list, c.info())
				c.queue.mu.Unlock()
			}
		}
		return list
	})
	slices.SortFunc(list, func(x, y ConsumerInfo) int { return strings.Compare(x.Tag, y.Tag) })
	return list, err
}

// CloseConnections closes the wanted connections, and tells their clients a reason.
func (b *Broker) CloseConnections(ctx context.Context, wanted func(Client) bool, reason string) error {
	_, err := canvass(ctx, b, wanted, func(s *Session, closed []struct{}) []struct{} {
		s.guard.evict(reason)
		return append(closed, struct{}{})
	})
	return err
}
