package broker

import (
	"fmt"
	"sync"
	"unicode/utf8"

	"github.com/leveretmq/leveret/broker/password"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
)

// Limits on who and what can be administered.
const (
	maxUsers            = 100_000
	maxVHosts           = 10_000
	maxPermissions      = 200_000 // of both kinds together
	maxTopicPermissions = 1000    // of one user in one virtual host
	maxPatternBytes     = 16 << 10
	maxPolicies         = 5000 // of both kinds together, in one virtual host
	maxDescriptionBytes = 4 << 10
	maxTags             = 32
	// maxHashWorkers hash passwords at once, and at most one for two loops.
	maxHashWorkers = 4
)

// access is the broker's users, and what they may do.
//
// A change holds both the topology lock and mu, so either is enough for reading,
// except that an account's sessions are under mu alone.
type access struct {
	passwords *password.Checker

	// governing is held from a change of policies until that has reached every
	// queue and exchange. It comes before the topology lock, and no loop takes it.
	governing sync.Mutex

	mu          sync.Mutex
	accounts    map[string]*account
	permissions int
}

func (b *Broker) restoreAccess(t *meta.Topology) {
	a := &b.access
	a.accounts = make(map[string]*account)
	a.passwords = password.NewChecker(min(max(len(b.loops)/2, 1), maxHashWorkers))
	for _, v := range t.VHosts {
		b.addVHost(v.Name).describe(v)
	}
	restoreEach(b, &t.Users, func(u meta.User) error {
		hash, err := password.Parse(u.PasswordHash)
		if err != nil {
			return fmt.Errorf("user %q: %w", u.Name, err)
		}
		a.setUser(u.Name, hash, u.Tags)
		return nil
	})
	restoreEach(b, &t.Permissions, func(p meta.Permission) error { return b.restoreRule(Permission(p)) })
	restoreEach(b, &t.TopicPermissions, func(p meta.TopicPermission) error { return b.restoreRule(TopicPermission(p)) })
	b.restoreLimits(t)
	b.restorePolicies(t)
}

func (a *access) close() {
	if a.passwords != nil {
		a.passwords.Close()
	}
}

// administer runs a change of users, permissions or virtual hosts under the
// locks, and waits until what it returns is stored. It must not run on a loop.
func (b *Broker) administer(change func() ([]meta.Change, error)) error {
	b.lockTopology()
	b.access.mu.Lock()
	changes, err := change()
	b.access.mu.Unlock()
	b.commit(nil, changes...)
	b.unlockTopology()
	if err != nil {
		return err
	}
	return b.flushMeta()
}

// CheckName checks the name of a user, a virtual host or a tag.
func CheckName(kind, name string) error {
	if name == "" || len(name) > codec.MaxShortString || !utf8.ValidString(name) {
		return errorf(PreconditionFailed, "%s %.300q: a name is 1 to %d bytes of UTF-8", kind, name, codec.MaxShortString)
	}
	return nil
}

func checkTags(tags []string) error {
	if len(tags) > maxTags {
		return errorf(PreconditionFailed, "there are more than %d tags", maxTags)
	}
	for _, tag := range tags {
		if err := CheckName("tag", tag); err != nil {
			return err
		}
	}
	return nil
}
