package broker

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"strings"
)

// An objectName names something in an error, mostly a queue or an exchange.
type objectName struct{ kind, name, vhost string }

func (n objectName) String() string {
	if n.vhost == "" {
		return fmt.Sprintf("%s '%s'", n.kind, n.name)
	}
	return fmt.Sprintf("%s '%s' in vhost '%s'", n.kind, n.name, n.vhost)
}

func (v *vhost) queueName(name string) objectName { return objectName{"queue", name, v.name} }

func (v *vhost) exchangeName(name string) objectName { return objectName{"exchange", name, v.name} }

func (n objectName) notFound() error { return errorf(NotFound, "no %s", n) }

func (n objectName) checkUnreserved() error {
	if strings.HasPrefix(n.name, reservedPrefix) {
		return errorf(AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", n.kind, n.name)
	}
	return nil
}

// generateName returns a name that nobody can guess, or has used.
func generateName(prefix string) string {
	var random [16]byte
	_, _ = rand.Read(random[:])
	return reservedPrefix + prefix + base64.RawURLEncoding.EncodeToString(random[:])
}

func compareNames(vhost, name, otherVHost, otherName string) int {
	if vhost != otherVHost {
		return strings.Compare(vhost, otherVHost)
	}
	return strings.Compare(name, otherName)
}
