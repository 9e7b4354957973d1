package loadgen

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strings"
)

var defaultPorts = map[string]string{"amqp": "5672", "amqps": "5671"}

// An address is a broker and how to log in to it.
type address struct {
	hostPort       string
	user, password string
	vhost          string
	tls            *tls.Config // nil for amqp://
}

// parseAddress reads an AMQP URL. Its errors quote none of it, since a mistake
// can leave the password in any part.
func parseAddress(rawURL string) (address, error) {
	u, err := url.Parse(rawURL)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" ||
		strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return address{}, errors.New("the URL must look like amqp[s]://user:password@host:port/vhost, with special characters percent-encoded")
	}
	a := address{
		hostPort: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme])),
		user:     "guest",
		password: "guest",
		vhost:    cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"),
	}
	if u.Scheme == "amqps" {
		a.tls = &tls.Config{ServerName: u.Hostname(), DynamicRecordSizingDisabled: true}
	}
	if u.User != nil {
		a.user = u.User.Username()
		a.password, _ = u.User.Password()
	}
	return a, nil
}
