package loadgen

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
)

const relayScheme = "relay"

var schemes = map[string]struct {
	port        string
	tls, native bool
}{
	"amqp":      {"5672", false, false},
	"amqps":     {"5671", true, false},
	"leveret":   {"5672", false, true},
	"leverets":  {"5671", true, true},
	relayScheme: {"5672", false, false},
}

// An address is a broker and how to log in to it.
type address struct {
	hostPort       string
	user, password string
	vhost          string
	tls            *tls.Config // nil without TLS
	native         bool        // messages go by the native protocol
	relay          bool        // it is the wire-limit relay, and no broker
	pairs          *relayPairs // set for a run through the relay
}

// parseAddress reads a broker's URL. Its errors quote none of it, since a mistake
// can leave the password in any part.
func parseAddress(rawURL string) (address, error) {
	u, err := url.Parse(rawURL)
	if err != nil || schemes[u.Scheme].port == "" || u.Hostname() == "" ||
		strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return address{}, errors.New("the URL must look like amqp[s]://user:password@host:port/vhost, leveret[s]:// or relay://, with special characters percent-encoded")
	}
	scheme := schemes[u.Scheme]
	a := address{
		hostPort: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), scheme.port)),
		native:   scheme.native,
		relay:    u.Scheme == relayScheme,
		user:     "guest",
		password: "guest",
		vhost:    cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"),
	}
	if scheme.tls {
		a.tls = &tls.Config{ServerName: u.Hostname(), DynamicRecordSizingDisabled: true}
	}
	if u.User != nil {
		a.user = u.User.Username()
		a.password, _ = u.User.Password()
	}
	return a, nil
}
