package broker

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/meta"
)

const (
	guestName = "guest"
	// A hash is this prefix, then base64 of a salt and SHA-256(salt, password).
	saltedSHA256 = "sha256:"
	saltBytes    = 4
)

// A User is somebody who has logged in.
type User struct {
	name    string
	account *account
}

// Credentials are a user's name and password.
type Credentials struct{ Name, Password string }

// guest is the first user of a new data directory. Its password is no secret.
func guest() meta.User {
	salt := make([]byte, saltBytes)
	_, _ = rand.Read(salt)
	return meta.User{Name: guestName, PasswordHash: hashPassword(salt, []byte(guestName)), Tags: []string{"administrator"}}
}

func hashPassword(salt, password []byte) string {
	sum := sha256.Sum256(slices.Concat(salt, password))
	return saltedSHA256 + base64.StdEncoding.EncodeToString(slices.Concat(salt, sum[:]))
}

func passwordMatches(hash string, password []byte) bool {
	raw, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(hash, saltedSHA256))
	return err == nil && len(raw) > saltBytes &&
		subtle.ConstantTimeCompare([]byte(hash), []byte(hashPassword(raw[:saltBytes], password))) == 1
}

// Login checks a user's password. Its error is for the log, not for the client.
func (b *Broker) Login(name string, password []byte, fromLoopback bool) (User, error) {
	user, ok := b.access.accounts[name]
	switch {
	case !ok || !passwordMatches(user.PasswordHash, password):
		return User{}, errorf(AccessRefused, "wrong user name or password")
	case name == guestName && !fromLoopback:
		return User{}, errorf(AccessRefused, "user 'guest' can log in from loopback only")
	}
	return User{name, user}, nil
}
