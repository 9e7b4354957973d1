package broker

import (
	"fmt"

	"github.com/leveretmq/leveret/meta"
)

// rights are what one user may do in one virtual host. Sessions read them with no
// lock, so a change makes new ones. The zero value allows nothing.
type rights struct {
	names  *nameRule             // nil if the user is not let in
	topics map[string]*topicRule // by exchange; keys for any other are free
	// anyName says for each permission that its pattern need not be asked.
	anyName [mayRead + 1]bool
}

// A rule is a Permission or a TopicPermission.
type rule interface {
	holder() (user, vhost string)
	// compile does the slow part with no lock held. It returns how to add the
	// rule to a copy of its holder's rights.
	compile() (func(*rights) error, error)
	put() meta.Change
}

func (r *rights) count() int {
	if r.names == nil {
		return len(r.topics)
	}
	return len(r.topics) + 1
}

// rightsIn returns a copy of the user's rights.
func (u *account) rightsIn(vhost string) rights {
	if r := u.rights[vhost]; r != nil {
		return *r
	}
	return rights{}
}

// setRights replaces a user's rights, for its open sessions too.
func (a *access) setRights(u *account, vhost string, r rights) {
	old := u.rightsIn(vhost)
	a.permissions += r.count() - old.count()
	if len(r.topics) == 0 {
		r.topics = nil // which is quicker to test for
	}
	for p := range r.anyName {
		r.anyName[p] = r.names != nil && r.names.patterns[p].matchesAll()
	}
	if u.rights[vhost] = &r; r.count() == 0 {
		delete(u.rights, vhost)
	}
	for s := range u.sessions {
		if s.vhost.name == vhost && !s.vhost.deleted {
			s.guard.rights.Store(&r)
		}
	}
}

// addRule adds a compiled rule, under the locks, and returns the rights from before.
func (b *Broker) addRule(p rule, add func(*rights) error) (old rights, err error) {
	user, vhost := p.holder()
	u, err := b.access.account(user)
	if err != nil {
		return old, err
	}
	if _, err := b.vhost(vhost); err != nil {
		return old, err
	}
	old = u.rightsIn(vhost)
	r := old
	if err := add(&r); err != nil {
		return old, err
	}
	if r.count() > old.count() {
		if err := checkCount("permissions", b.access.permissions, maxPermissions); err != nil {
			return old, err
		}
	}
	b.access.setRights(u, vhost, r)
	return old, nil
}

// applyRule compiles and adds a rule that is known to be cheap, or at start.
func (b *Broker) applyRule(p rule) error {
	add, err := p.compile()
	if err == nil {
		_, err = b.addRule(p, add)
	}
	return err
}

func (b *Broker) restoreRule(p rule) error {
	if err := b.applyRule(p); err != nil {
		user, vhost := p.holder()
		return fmt.Errorf("a permission of user %q in virtual host %q: %w", user, vhost, err)
	}
	return nil
}

// putRule adds and stores a rule, and returns the rights from before.
func (b *Broker) putRule(p rule) (old rights, err error) {
	add, err := p.compile()
	if err != nil {
		return old, err
	}
	err = b.administer(func() (_ []meta.Change, err error) {
		if old, err = b.addRule(p, add); err != nil {
			return nil, err
		}
		return []meta.Change{p.put()}, nil
	})
	return old, err
}

// revoke has remove take rules out of a copy of a user's rights, and stores the
// changes that it returns. With none, there was nothing to remove.
func (b *Broker) revoke(user, vhost string, remove func(*rights) []meta.Change) error {
	return b.administer(func() ([]meta.Change, error) {
		u, err := b.access.account(user)
		if err != nil {
			return nil, err
		}
		r := u.rightsIn(vhost)
		changes := remove(&r)
		if len(changes) == 0 {
			return nil, errorf(NotFound, "user '%s' has no such permission in vhost '%s'", user, vhost)
		}
		b.access.setRights(u, vhost, r)
		return changes, nil
	})
}

// selectRights returns the rights of a user in a virtual host. An empty name
// stands for all.
func (a *access) selectRights(user, vhost string) (found []*rights) {
	a.mu.Lock()
	defer a.mu.Unlock()
	collect := func(u *account) {
		for name, r := range u.rights {
			if vhost == "" || name == vhost {
				found = append(found, r)
			}
		}
	}
	if user == "" {
		for _, u := range a.accounts {
			collect(u)
		}
	} else if u := a.accounts[user]; u != nil {
		collect(u)
	}
	return found
}
