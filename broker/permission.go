package broker

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/meta"
)

// A Permission lets a user into a virtual host. Its patterns say which queues and
// exchanges the user may configure, write to and read from.
type Permission struct {
	User, VHost            string
	Configure, Write, Read string
}

type nameRule struct {
	Permission
	patterns [mayRead + 1]pattern
}

func fullPermission(user, vhost string) Permission { return Permission{user, vhost, ".*", ".*", ".*"} }

func (p Permission) holder() (user, vhost string) { return p.User, p.VHost }

func (p Permission) put() meta.Change { return meta.PutPermission(meta.Permission(p)) }

func (p Permission) compile() (_ func(*rights) error, err error) {
	compiled := &nameRule{Permission: p}
	for may, text := range []string{mayConfigure: p.Configure, mayWrite: p.Write, mayRead: p.Read} {
		if compiled.patterns[may], err = compilePattern(permission(may).String(), text); err != nil {
			return nil, err
		}
	}
	return func(r *rights) error {
		r.names = compiled
		return nil
	}, nil
}

// Permissions returns a user's permissions in a virtual host, in order. An empty
// name stands for all.
func (b *Broker) Permissions(user, vhost string) (list []Permission) {
	for _, r := range b.access.selectRights(user, vhost) {
		if r.names != nil {
			list = append(list, r.names.Permission)
		}
	}
	slices.SortFunc(list, func(x, y Permission) int { return cmp.Or(cmp.Compare(x.User, y.User), cmp.Compare(x.VHost, y.VHost)) })
	return list
}

// PutPermission sets a permission, for open sessions too, and returns once it is stored.
func (b *Broker) PutPermission(p Permission) (created bool, err error) {
	old, err := b.putRule(p)
	return old.names == nil, err
}

// DeletePermission removes a permission, and returns once that is stored. The
// user's sessions stay open, and are refused whatever they ask for next.
func (b *Broker) DeletePermission(user, vhost string) error {
	return b.revoke(user, vhost, func(r *rights) []meta.Change {
		if r.names == nil {
			return nil
		}
		r.names = nil
		return []meta.Change{meta.DeletePermission(user, vhost)}
	})
}
