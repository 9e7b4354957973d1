package broker

import (
	"bytes"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"
)

// A permission is one of the three things that a user may do to a name.
type permission int

const (
	mayConfigure permission = iota
	mayWrite
	mayRead
)

func (p permission) String() string { return [...]string{"configure", "write", "read"}[p] }

const (
	// defaultExchangeName is what patterns see in place of the empty name.
	defaultExchangeName = "amq.default"
	// rememberedExchanges is how many a session remembers that it may publish to.
	rememberedExchanges = 16
)

// A guard holds a session to its user's permissions. Its checks take no lock.
type guard struct {
	rights   atomic.Pointer[rights] // replaced when the user's permissions change
	evict    func(reason string)    // nil once the session is closed
	counted  bool                   // against the limits of its virtual host and its user
	writable *writableExchanges     // made on first use
}

// writableExchanges saves running a regular expression for each message.
type writableExchanges struct {
	under *nameRule
	names [rememberedExchanges][]byte // by hash
}

// enter lets the session's user into its virtual host. A share of the topology
// lock is held.
func (s *Session) enter(evict func(reason string)) error {
	a, u := &s.loop.broker.access, s.user.account
	a.mu.Lock()
	defer a.mu.Unlock()
	r := u.rights[s.vhost.name] // a deleted user has none
	if err := s.checkEntry(r); err != nil {
		return err
	}
	s.guard.rights.Store(r)
	s.guard.evict, u.sessions[s] = evict, struct{}{}
	return nil
}

// CheckEntry fails if the session's user would no longer be let into its virtual host.
func (s *Session) CheckEntry() error { return s.checkEntry(s.guard.rights.Load()) }

func (s *Session) checkEntry(r *rights) error {
	if r == nil || r.names == nil {
		return errorf(NotAllowed, "access to vhost '%s' refused for user '%s'", s.vhost.name, s.user.name)
	}
	return nil
}

func (s *Session) leave() {
	a := &s.loop.broker.access
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(s.user.account.sessions, s)
	s.uncountConnection()
	s.guard.evict = nil
}

// dismiss has the session's loop close it. Any goroutine may call it.
func (s *Session) dismiss(reason string) {
	s.loop.Post(func() {
		if evict := s.guard.evict; evict != nil {
			evict(reason)
		}
	})
}

// authorize checks that the session's user has a permission on a queue or an exchange.
func (s *Session) authorize(p permission, object objectName) error {
	r := s.guard.rights.Load()
	if r.anyName[p] {
		return nil
	}
	if object.name == "" && object.kind == "exchange" {
		object.name = defaultExchangeName
	}
	if r.names == nil || !r.names.patterns[p].matches([]byte(object.name)) {
		return s.refusal(p, object)
	}
	return nil
}

func (s *Session) refusal(p permission, object any) error {
	return errorf(AccessRefused, "%s access to %s refused for user '%s'", p, object, s.user.name)
}

// authorizePublish checks that the session's user may write to an exchange.
func (s *Session) authorizePublish(exchange []byte) error {
	if s.guard.rights.Load().anyName[mayWrite] {
		return nil
	}
	return s.matchPublish(exchange)
}

var defaultExchangeBytes = []byte(defaultExchangeName)

func (s *Session) matchPublish(exchange []byte) error {
	if len(exchange) == 0 {
		exchange = defaultExchangeBytes
	}
	if names := s.guard.rights.Load().names; names == nil || !s.guard.mayPublish(names, exchange) {
		return s.refusal(mayWrite, s.vhost.exchangeName(string(exchange)))
	}
	return nil
}

func (g *guard) mayPublish(names *nameRule, exchange []byte) bool {
	write := &names.patterns[mayWrite]
	if write.re == nil {
		return write.matches(exchange)
	}
	if g.writable == nil || g.writable.under != names {
		g.writable = &writableExchanges{under: names}
	}
	slot := &g.writable.names[xxhash.Sum64(exchange)%rememberedExchanges]
	if !bytes.Equal(*slot, exchange) {
		if !write.matches(exchange) {
			return false
		}
		*slot = append((*slot)[:0], exchange...)
	}
	return true
}

// authorizeTopic checks that the session's user may publish (mayWrite) or bind
// (mayRead) with a key on a topic exchange. Keys in CC and BCC count too.
func (s *Session) authorizeTopic(p permission, exchange string, key []byte) error {
	if s.guard.rights.Load().topics == nil {
		return nil
	}
	return s.matchTopic(p, exchange, key)
}

func (s *Session) matchTopic(p permission, exchange string, key []byte) error {
	if topic := s.guard.rights.Load().topics[exchange]; topic != nil && !topic.patterns[p].matches(key) {
		return s.refusal(p, "topic '"+string(key)+"' in "+s.vhost.exchangeName(exchange).String())
	}
	return nil
}

// checkUserID checks the user-id property of a message that has one.
func (s *Session) checkUserID(id []byte) error {
	if string(id) != s.user.name && !s.user.account.impersonator.Load() {
		return errorf(PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", string(id), s.user.name)
	}
	return nil
}
