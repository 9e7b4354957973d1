package broker

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/meta"
)

// Limits are what an administrator allows a virtual host or a user, by name. One
// that is negative is the same as none. They refuse what is new, and close or delete
// nothing. Those that are in force never change: a change makes new ones.
type Limits map[string]int64

const (
	connectionLimit = "max-connections"
	queueLimit      = "max-queues"
	channelLimit    = "max-channels"
)

func (l Limits) of(name string) int64 {
	if n, ok := l[name]; ok && n >= 0 {
		return n
	}
	return math.MaxInt64
}

func (l Limits) with(more Limits) Limits {
	all := make(Limits, len(l)+len(more))
	maps.Copy(all, l)
	maps.Copy(all, more)
	return all
}

func (l Limits) without(name string) Limits {
	l = maps.Clone(l)
	delete(l, name)
	return l
}

func (l Limits) checkForVHost() error { return l.check("limits", connectionLimit, queueLimit) }
func (l Limits) checkForUser() error  { return l.check("user-limits", connectionLimit, channelLimit) }

func (l Limits) check(kind string, known ...string) error {
	for _, name := range slices.Sorted(maps.Keys(l)) {
		if !slices.Contains(known, name) {
			return errorf(PreconditionFailed, "Unrecognised terms [{<<%.255q>>,%d}] in %s", name, l[name], kind)
		}
	}
	return nil
}

// checkQueues checks that a virtual host with some queues may have another.
func (l Limits) checkQueues(name objectName, count int) error {
	if limit := l.of(queueLimit); int64(count) >= limit {
		return errorf(PreconditionFailed, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", name.name, name.vhost, limit)
	}
	return nil
}

// queueCount leaves out the queues behind direct reply-to, which no client has declared.
func (v *vhost) queueCount() int { return len(v.queues) - v.replyQueues }

// countConnection counts the session against the limits of its virtual host and
// its user.
func (s *Session) countConnection() error {
	s.loop.broker.access.mu.Lock()
	defer s.loop.broker.access.mu.Unlock()
	v, u := s.vhost, s.user.account
	if limit := v.limits.of(connectionLimit); v.connections >= limit {
		return errorf(NotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached", v.name, u.name, limit)
	}
	if limit := u.limits.of(connectionLimit); u.connections >= limit {
		return errorf(NotAllowed, "connection refused for user '%s': user connection limit (%d) is reached", u.name, limit)
	}
	v.connections++
	u.connections++
	s.guard.counted = true
	return nil
}

// uncountConnection needs the mutex of access.
func (s *Session) uncountConnection() {
	if s.guard.counted {
		s.vhost.connections--
		s.user.account.connections--
		s.guard.counted = false
	}
}

// countChannel counts a channel against its user's limit.
func (ch *Channel) countChannel() error {
	if !ch.session.guard.counted {
		return nil
	}
	u := ch.session.user.account
	if limit := u.maxChannels.Load(); u.channels.Add(1) > limit {
		u.channels.Add(-1)
		return errorf(NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)", u.name, limit)
	}
	ch.counted = true
	return nil
}

func (ch *Channel) uncountChannel() {
	if ch.counted {
		ch.session.user.account.channels.Add(-1)
		ch.counted = false
	}
}

func (u *account) setLimits(l Limits) {
	u.limits = l
	u.maxChannels.Store(l.of(channelLimit))
}

func (u *account) addLimits(l Limits) []meta.Change {
	u.setLimits(u.limits.with(l))
	return l.changes(u.name, meta.PutUserLimit)
}

func (v *vhost) addLimits(l Limits) []meta.Change {
	v.limits = v.limits.with(l)
	return l.changes(v.name, meta.PutVHostLimit)
}

func (l Limits) changes(holder string, put func(meta.Limit) meta.Change) (changes []meta.Change) {
	for name, value := range l {
		changes = append(changes, put(meta.Limit{Holder: holder, Name: name, Value: value}))
	}
	return changes
}

func (b *Broker) restoreLimits(t *meta.Topology) {
	restoreEach(b, &t.VHostLimits, func(row meta.Limit) error {
		v, err := b.vhost(row.Holder)
		if err != nil {
			return fmt.Errorf("a limit: %w", err)
		}
		v.addLimits(Limits{row.Name: row.Value})
		return nil
	})
	restoreEach(b, &t.UserLimits, func(row meta.Limit) error {
		u, err := b.access.account(row.Holder)
		if err != nil {
			return fmt.Errorf("a limit: %w", err)
		}
		u.addLimits(Limits{row.Name: row.Value})
		return nil
	})
}

// VHostLimits are the limits of one virtual host.
type VHostLimits struct {
	VHost  string
	Limits Limits
}

// VHostLimits returns the limits of the virtual hosts that have any, by name, or
// those of the one that is named.
func (b *Broker) VHostLimits(vhost string) (list []VHostLimits) {
	b.access.mu.Lock()
	for _, v := range b.vhosts {
		if len(v.limits) > 0 && (vhost == "" || vhost == v.name) {
			list = append(list, VHostLimits{v.name, maps.Clone(v.limits)})
		}
	}
	b.access.mu.Unlock()
	slices.SortFunc(list, func(x, y VHostLimits) int { return strings.Compare(x.VHost, y.VHost) })
	return list
}

// PutVHostLimits sets some of a virtual host's limits, and returns once they are stored.
func (b *Broker) PutVHostLimits(vhost string, l Limits) error {
	return b.administer(func() ([]meta.Change, error) {
		v, err := b.vhost(vhost)
		if err = cmp.Or(err, l.checkForVHost()); err != nil {
			return nil, err
		}
		return v.addLimits(l), nil
	})
}

// DeleteVHostLimit lifts a limit, if it is set, and returns once that is stored.
func (b *Broker) DeleteVHostLimit(vhost, name string) error {
	return b.administer(func() ([]meta.Change, error) {
		v, err := b.vhost(vhost)
		if err != nil {
			return nil, err
		}
		v.limits = v.limits.without(name)
		return []meta.Change{meta.DeleteVHostLimit(vhost, name)}, nil
	})
}

// PutUserLimits sets some of a user's limits, and returns once they are stored.
func (b *Broker) PutUserLimits(user string, l Limits) error {
	return b.administer(func() ([]meta.Change, error) {
		u, err := b.access.account(user)
		if err = cmp.Or(err, l.checkForUser()); err != nil {
			return nil, err
		}
		return u.addLimits(l), nil
	})
}

// DeleteUserLimit lifts a limit, if it is set, and returns once that is stored.
func (b *Broker) DeleteUserLimit(user, name string) error {
	return b.administer(func() ([]meta.Change, error) {
		u, err := b.access.account(user)
		if err != nil {
			return nil, err
		}
		u.setLimits(u.limits.without(name))
		return []meta.Change{meta.DeleteUserLimit(user, name)}, nil
	})
}
