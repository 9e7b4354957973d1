package broker

import "github.com/leveretmq/leveret/meta"

// access is the broker's users.
type access struct{ accounts map[string]*account }

type account struct{ meta.User }

// rights are what one user may do in one virtual host.
type rights struct{ tags []string }

func openMeta(path string, _ Credentials) (*meta.DB, *meta.Topology, error) {
	return meta.Open(path, meta.PutVHost(meta.VHost{Name: defaultVHost, DefaultQueueType: "classic"}), meta.PutUser(guest()))
}

func (b *Broker) restoreAccess(t *meta.Topology) error {
	b.access.accounts = make(map[string]*account)
	for _, user := range t.Users {
		b.access.accounts[user.Name] = &account{user}
	}
	for _, v := range t.VHosts {
		b.addVHost(v.Name).defaultQueueType = v.DefaultQueueType
	}
	return nil
}

func (b *Broker) addConfiguredVHosts() error {
	for _, name := range b.cfg.VHosts {
		if b.vhosts[name] == nil {
			b.addVHost(name).defaultQueueType = "classic"
			b.commit(nil, meta.PutVHost(meta.VHost{Name: name, DefaultQueueType: "classic"}))
		}
	}
	return nil
}

func (*access) close() {}

func (s *Session) enter(evict func(reason string)) error {
	s.guard.evict = evict
	s.guard.rights.Store(&rights{tags: s.user.account.Tags})
	return nil
}

func (s *Session) leave() { s.guard.evict = nil }
