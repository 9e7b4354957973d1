package client

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"math"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/leveretmq/leveret/codec/native"
)

// Config says how a Conn works. A zero field takes its default.
type Config struct {
	// TLS is for a leverets:// address. The default verifies the server by the system's roots.
	TLS *tls.Config
	// Name is shown to the broker's operators.
	Name string
	// Heartbeat is how often each side shows that it is alive, in whole seconds. A
	// connection that is silent for twice as long is lost. The default is 10 s.
	Heartbeat time.Duration
	// NoReconnect makes the first loss of the connection the end of the Conn.
	NoReconnect bool
	// MaxBackoff is the longest pause between attempts to reconnect. The default is 5 s.
	MaxBackoff time.Duration
	// OnEvent is told what happens to the connection, perhaps from several goroutines.
	// It must return quickly, and must not wait for the Conn, though it may Close it.
	OnEvent func(Event)
}

// An Event is something that has happened to a connection.
type Event struct {
	Kind EventKind
	Err  error // the cause, if there is one
}

// An EventKind says what has happened.
type EventKind string

// The kinds of event.
const (
	Disconnected    EventKind = "disconnected"
	ReconnectFailed EventKind = "reconnect failed" // one attempt has
	RestoreFailed   EventKind = "restore failed"   // the broker has refused to declare or bind something again
	Reconnected     EventKind = "reconnected"
	Blocked         EventKind = "blocked" // the broker is short of memory or disk, and publishes wait
	Unblocked       EventKind = "unblocked"
)

// settings are a Config with its defaults, and an address.
type settings struct {
	Config
	address string
	open    native.Open
}

func resolve(address string, cfg Config) (s settings, err error) {
	u, err := url.Parse(address)
	if err != nil || u.Hostname() == "" || u.RawQuery != "" || u.Fragment != "" {
		// The parser's error could show the password.
		return s, fmt.Errorf("%w: the address is not of the form leveret://user:password@host:port/vhost", ErrInvalid)
	}
	port, user, password := "5672", "guest", "guest"
	switch u.Scheme {
	case "leveret", "amqp":
		if cfg.TLS != nil {
			return s, fmt.Errorf("%w: Config.TLS needs a leverets:// address", ErrInvalid)
		}
	case "leverets", "amqps":
		port, cfg.TLS = "5671", cmp.Or(cfg.TLS.Clone(), new(tls.Config))
		cfg.TLS.ServerName = cmp.Or(cfg.TLS.ServerName, u.Hostname())
		if len(cfg.TLS.Certificates) > 0 || cfg.TLS.GetClientCertificate != nil {
			user, password = "", ""
		}
	default:
		return s, fmt.Errorf("%w: the scheme %q is not leveret or leverets", ErrInvalid, u.Scheme)
	}
	if u.User != nil {
		user = u.User.Username()
		password, _ = u.User.Password()
	}
	cfg.Heartbeat, cfg.MaxBackoff = cmp.Or(cfg.Heartbeat, 10*time.Second), cmp.Or(cfg.MaxBackoff, 5*time.Second)
	if cfg.Heartbeat < time.Second || cfg.Heartbeat > math.MaxUint16*time.Second || cfg.MaxBackoff < 0 {
		return s, fmt.Errorf("%w: Heartbeat must be from 1 to %d s, and MaxBackoff not negative", ErrInvalid, math.MaxUint16)
	}
	cfg.Heartbeat = cfg.Heartbeat.Truncate(time.Second)
	var e encoder
	s = settings{cfg, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), native.Open{
		Heartbeat: uint16(cfg.Heartbeat / time.Second), VHost: e.name(cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")),
		User: e.name(user), Password: []byte(password), Name: e.name(cfg.Name),
	}}
	return s, e.err
}

func (s *settings) report(kind EventKind, err error) {
	if s.OnEvent != nil {
		s.OnEvent(Event{kind, err})
	}
}
