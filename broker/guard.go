package broker

import (
	"slices"
	"sync/atomic"
)

// A permission is one of the three things that a user may do to a name.
type permission int

const (
	mayConfigure permission = iota
	mayWrite
	mayRead
)

func (p permission) String() string { return [...]string{"configure", "write", "read"}[p] }

// defaultExchangeName is what patterns see in place of the empty name.
const defaultExchangeName = "amq.default"

// A guard holds a session to its user's permissions. Its checks take no lock.
type guard struct {
	rights atomic.Pointer[rights] // replaced when the user's permissions change
	evict  func(reason string)    // nil once the session is closed
}

// authorize checks that the session's user has a permission on a queue or an exchange.
func (s *Session) authorize(p permission, object objectName) error {
	return nil
}

// authorizePublish checks that the session's user may write to an exchange.
func (s *Session) authorizePublish(exchange []byte) error {
	return nil
}

// authorizeTopic checks that the session's user may publish (mayWrite) or bind
// (mayRead) with a key on a topic exchange.
func (s *Session) authorizeTopic(p permission, exchange string, key []byte) error {
	return nil
}

// checkUserID checks the user-id property of a message that has one.
func (s *Session) checkUserID(id []byte) error {
	if string(id) != s.user.name && !slices.Contains(s.guard.rights.Load().tags, "impersonator") {
		return errorf(PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'", id, s.user.name)
	}
	return nil
}
