package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/leveretmq/leveret/broker/password"
	"github.com/leveretmq/leveret/meta"
)

// The tags that the broker itself gives or heeds.
const (
	AdministratorTag = "administrator"
	impersonatorTag  = "impersonator"
)

// guestName is the user that can log in from loopback only.
const guestName = "guest"

// An account is a user, under the locks of access.
type account struct {
	name         string
	hash         *password.Hash
	tags         []string
	impersonator atomic.Bool
	rights       map[string]*rights // by virtual host
	sessions     map[*Session]struct{}
	limits       Limits
	connections  int64 // under mu alone
	// A channel opens with no lock.
	channels, maxChannels atomic.Int64
}

// A UserSpec describes a user.
type UserSpec struct {
	Name string
	// PasswordHash is in the form of package password. Without one, the user can
	// log in by certificate only.
	PasswordHash string
	Tags         []string
	// Limits that a put does not name stay as they are.
	Limits Limits
}

func (u *account) spec() UserSpec {
	return UserSpec{u.name, u.hash.Text(), slices.Clone(u.tags), u.limits.with(nil)}
}

func (a *access) setUser(name string, hash *password.Hash, tags []string) {
	u := a.accounts[name]
	if u == nil {
		u = &account{name: name, rights: make(map[string]*rights), sessions: make(map[*Session]struct{})}
		u.setLimits(nil)
		a.accounts[name] = u
	}
	u.hash, u.tags = hash, slices.Clone(tags)
	u.impersonator.Store(slices.Contains(tags, impersonatorTag))
}

func (a *access) account(name string) (*account, error) {
	if u := a.accounts[name]; u != nil {
		return u, nil
	}
	return nil, errorf(NotFound, "no user '%s'", name)
}

// Users returns all users, by name.
func (b *Broker) Users() []UserSpec {
	b.access.mu.Lock()
	users := make([]UserSpec, 0, len(b.access.accounts))
	for _, u := range b.access.accounts {
		users = append(users, u.spec())
	}
	b.access.mu.Unlock()
	slices.SortFunc(users, func(x, y UserSpec) int { return cmp.Compare(x.Name, y.Name) })
	return users
}

// FindUser returns an existing user.
func (b *Broker) FindUser(name string) (UserSpec, error) {
	b.access.mu.Lock()
	defer b.access.mu.Unlock()
	u, err := b.access.account(name)
	if err != nil {
		return UserSpec{}, err
	}
	return u.spec(), nil
}

// PutUser creates or replaces a user, and returns once that is stored. A password
// that is not empty takes the place of the spec's hash. The user's permissions and
// sessions stay.
func (b *Broker) PutUser(ctx context.Context, spec UserSpec, plain string) (created bool, err error) {
	a := &b.access
	hash, err := a.prepareUser(ctx, spec, plain)
	if err != nil {
		return false, err
	}
	err = b.administer(func() ([]meta.Change, error) {
		if created = a.accounts[spec.Name] == nil; created {
			if err := checkCount("users", len(a.accounts), maxUsers); err != nil {
				return nil, err
			}
		}
		return a.putUser(spec, hash), nil
	})
	return created, err
}

// prepareUser checks a user, and returns its hash. It is slow, and takes no lock.
func (a *access) prepareUser(ctx context.Context, spec UserSpec, plain string) (*password.Hash, error) {
	if err := cmp.Or(CheckName("user", spec.Name), checkTags(spec.Tags), spec.Limits.checkForUser()); err != nil {
		return nil, err
	}
	hash, err := password.Parse(spec.PasswordHash)
	if err != nil {
		return nil, errorf(PreconditionFailed, "%v", err)
	}
	if plain != "" {
		if hash, err = a.passwords.Hash(ctx, spec.Name, []byte(plain)); err != nil {
			return nil, errorf(ResourceExhausted, "%v", err)
		}
	}
	return hash, nil
}

func (a *access) putUser(spec UserSpec, hash *password.Hash) []meta.Change {
	a.setUser(spec.Name, hash, spec.Tags)
	row := meta.User{Name: spec.Name, PasswordHash: hash.Text(), Tags: spec.Tags}
	return append(a.accounts[spec.Name].addLimits(spec.Limits), meta.PutUser(row))
}

// DeleteUser deletes a user with its permissions, closes its sessions, and
// returns once that is stored.
func (b *Broker) DeleteUser(name string) error {
	a := &b.access
	return b.administer(func() ([]meta.Change, error) {
		u, err := a.account(name)
		if err != nil {
			return nil, err
		}
		for s := range u.sessions {
			s.dismiss(fmt.Sprintf("user '%s' is deleted", name))
		}
		for vhost := range u.rights {
			a.setRights(u, vhost, rights{})
		}
		delete(a.accounts, name)
		return []meta.Change{meta.DeleteUser(name)}, nil
	})
}
