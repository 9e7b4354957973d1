package loadgen

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strings"
)

// An address is a broker and how to log in to it.
type address struct {
	hostPort       string
	user, password string
	vhost          string
}

// parseAddress reads an AMQP URL. Its errors quote none of it, since a mistake
// can leave the password in any part.
func parseAddress(rawURL string) (address, error) {
	u, err := url.Parse(rawURL)
	switch {
	case err == nil && u.Scheme == "amqps":
		return address{}, errors.New("TLS is not supported: use an amqp:// URL")
	case err != nil || u.Scheme != "amqp" || u.Hostname() == "",
		strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@"):
		return address{}, errors.New("the URL must look like amqp://user:password@host:port/vhost, with special characters percent-encoded")
	}
	a := address{
		hostPort: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "5672")),
		user:     "guest",
		password: "guest",
		vhost:    cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"),
	}
	if u.User != nil {
		a.user = u.User.Username()
		a.password, _ = u.User.Password()
	}
	return a, nil
}
