package migrate

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/management"
)

// scratchPrefix starts the name of all that a migration declares for its own use.
const scratchPrefix = "leveret-migrate."

var errSameBroker = errors.New("the source and the target are the same broker")

// A Side is the source or the target. The API's login and TLS settings serve for
// AMQP too.
type Side struct {
	API  *management.Client
	AMQP Address // found through the API if zero
}

// An Address is where a broker listens for AMQP.
type Address struct {
	host, port string
	tls        bool
}

// ParseAddress reads amqp[s]://host[:port].
func ParseAddress(text string) (Address, error) {
	defaultPorts := map[string]string{"amqp": "5672", "amqps": "5671"}
	u, err := url.Parse(text)
	if err != nil || defaultPorts[u.Scheme] == "" || u.Hostname() == "" || u.User != nil || len(u.Path) > 1 || u.RawQuery+u.Fragment != "" {
		return Address{}, errors.New("expected amqp://host:port or amqps://host:port, with no login and no virtual host")
	}
	return Address{u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]), u.Scheme == "amqps"}, nil
}

func (a Address) String() string { return net.JoinHostPort(a.host, a.port) }

// A broker is a Side, and what the migration has learnt of it.
type broker struct {
	Side
	role  string // source or target
	flag  string // that gives its AMQP address
	other *broker

	overview management.Overview
	tags     []string // of the user that migrates

	mu       sync.Mutex // guards verified
	verified bool
	refused  sync.Map // the *obstacle of each virtual host that refused a login
}

func (b *broker) inspect(ctx context.Context, needsAMQP bool) (err error) {
	var user management.Object
	if err := b.API.Get(ctx, "whoami", &user); err != nil {
		return err
	}
	// Any other user would be shown only a part of the broker.
	if b.tags = management.Tags(user); !slices.Contains(b.tags, "administrator") {
		return &management.Refusal{Status: http.StatusForbidden, Reason: fmt.Sprintf("the user %q is not an administrator", b.API.User)}
	}
	if b.overview, err = b.API.Overview(ctx); err != nil || !needsAMQP || b.AMQP != (Address{}) {
		return err
	}
	return b.findAMQP()
}

// findAMQP picks a listener with TLS if the API has it, so that the password is
// never sent in the clear unasked.
func (b *broker) findAMQP() error {
	protocol, secure := "amqp", b.API.URL.Scheme == "https"
	if secure {
		protocol = "amqp/ssl"
	}
	for _, l := range b.overview.Listeners {
		if l.Protocol == protocol && l.Node == b.overview.Node {
			b.AMQP = Address{b.API.URL.Hostname(), strconv.Itoa(l.Port), secure}
			return nil
		}
	}
	return fmt.Errorf("%s reports no listener for %s: give its address with %s", b.API.URL, protocol, b.flag)
}

// verify checks, once, that a link leads to this broker and not to the other, by
// looking in both APIs for a queue that it declares. Names prove nothing: behind
// a container's ports, the port that an API reports can be another broker's.
func (b *broker) verify(ctx context.Context, l *link) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.verified {
		return nil
	}
	name := scratchPrefix + rand.Text()
	if err := l.declareExclusive(ctx, name); err != nil {
		return err
	}
	path := management.Path("queues", l.vhost, name)
	if err := b.API.Get(ctx, path, nil); management.Status(err) == http.StatusNotFound {
		return fmt.Errorf("%v is not the broker of %s: give the %s's address with %s", b.AMQP, b.API.URL, b.role, b.flag)
	} else if err != nil {
		return err
	}
	if err := b.other.API.Get(ctx, path, nil); err == nil {
		return errSameBroker
	} else if management.Status(err) == 0 {
		return err
	}
	b.verified = true
	return l.call(ctx, &codec.QueueDelete{Queue: []byte(name)}, &codec.QueueDeleteOk{})
}
