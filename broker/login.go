package broker

import (
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/leveretmq/leveret/broker/password"
)

// A User is somebody who has logged in.
type User struct {
	name    string
	tags    []string
	account *account
}

// Name returns the user's name.
func (u User) Name() string { return u.name }

// Tags returns the tags that the user had at its login.
func (u User) Tags() []string { return slices.Clone(u.tags) }

// An Origin is where a login comes from.
type Origin struct {
	Address netip.Addr
	// Indirect says that the client may be elsewhere, even if Address is loopback.
	Indirect bool
}

// A Login is one attempt to log in. Any goroutine may use it.
type Login struct {
	user User
	err  error
	over atomic.Bool
}

// Over reports whether the attempt has its result.
func (l *Login) Over() bool { return l.over.Load() }

// Result may be called once the attempt is over. Its error is for the log, not for
// the client; it is of kind ResourceExhausted if the password was never looked at.
func (l *Login) Result() (User, error) { return l.user, l.err }

func (l *Login) finish(user User, from Origin, err error) {
	switch {
	case errors.Is(err, password.ErrBusy):
		l.err = errorf(ResourceExhausted, "%v", err)
	case err != nil:
		l.err = errorf(AccessRefused, "%v", err)
	case user.name == guestName && (from.Indirect || !from.Address.IsLoopback()):
		l.err = errorf(AccessRefused, "user 'guest' can log in from loopback only")
	default:
		l.user = user
	}
	l.over.Store(true)
}

// Login checks a user's password, and never blocks. If the attempt is not over
// at once, wake is called, from any goroutine, when it is.
func (b *Broker) Login(name string, plain []byte, from Origin, wake func()) *Login {
	l, passwords := new(Login), b.access.passwords
	user, hash := b.access.lookUp(name)
	if passwords.Known(name, hash, plain) {
		l.finish(user, from, nil)
		return l
	}
	passwords.Check(name, hash, plain, from.Address, func(err error) {
		l.finish(user, from, err)
		wake()
	})
	return l
}

// LoginCertified logs in a user whose name the caller has proof of. The attempt
// is over at once.
func (b *Broker) LoginCertified(name string, from Origin) *Login {
	var err error
	user, hash := b.access.lookUp(name)
	if hash == nil {
		err = errors.New("there is no such user")
	}
	l := new(Login)
	l.finish(user, from, err)
	return l
}

// lookUp returns a nil hash for an unknown user.
func (a *access) lookUp(name string) (User, *password.Hash) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if u := a.accounts[name]; u != nil {
		return User{u.name, u.tags, u}, u.hash
	}
	return User{}, nil
}
