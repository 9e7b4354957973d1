package native

import (
	"slices"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
	"github.com/leveretmq/leveret/server"
)

// A login is a user's stay in a virtual host. It lasts as long as the connection,
// whose channels share it, and so its exclusive queues.
type login struct {
	user, vhost string
	session     *broker.Session
	blocked     bool
}

func (c *connection) open(h wire.Header, arguments []byte) error {
	var m wire.Open
	switch err := m.Decode(arguments); {
	case err != nil:
		return err
	case h.Channel == 0:
		return codec.Errorf(codec.ChannelError, "channel 0 stands for the connection, and cannot be opened")
	case c.channels[h.Channel] != nil:
		return codec.Errorf(codec.ChannelError, "channel %d is already open", h.Channel)
	case len(c.channels) >= maxChannels:
		return codec.Errorf(codec.NotAllowed, "the limit of %d channels on a connection has been reached", maxChannels)
	case len(m.User) == 0 && c.conn.CertifiedName() == "":
		return codec.Errorf(codec.AccessRefused, "a login without a user name needs a verified client certificate that names a user")
	}
	name, vhost, peer := string(m.User), string(m.VHost), describe(&m)
	finish := func(user broker.User, err error) {
		if err != nil {
			c.refuse(h, c.hideLoginFailure(name, err))
		} else if err := c.openChannel(h.Channel, user, vhost, peer); err != nil {
			c.refuse(h, err)
		} else {
			c.reply(h, nil)
		}
	}
	if name == "" {
		name = c.conn.CertifiedName()
		finish(c.conn.LogInCertified())
	} else {
		c.conn.LogIn(name, m.Password, finish)
	}
	return nil
}

// describe returns what operators see of the client, in AMQP's terms.
func describe(m *wire.Open) broker.Peer {
	peer := broker.Peer{Protocol: "Leveret", Mechanism: "PLAIN", Heartbeat: time.Duration(m.Heartbeat) * time.Second, ChannelMax: maxChannels}
	if len(m.User) == 0 {
		peer.Mechanism = "EXTERNAL"
	}
	if len(m.Name) > 0 {
		peer.Properties = peer.Properties.AppendValue("connection_name", codec.StringValue(m.Name))
	}
	return peer
}

// hideLoginFailure logs why a login failed, and returns what the client may know of it.
func (c *connection) hideLoginFailure(name string, err error) error {
	c.logger.Warn("login refused", "client", c.conn.RemoteAddr().String(), "user", name, "reason", err)
	if server.Explain(err).Code == codec.ResourceError {
		return err
	}
	return codec.Errorf(codec.AccessRefused, "the login of user %q was refused; the broker's log says why", name)
}

func (c *connection) openChannel(id uint16, user broker.User, vhost string, peer broker.Peer) error {
	l, err := c.loginFor(user, vhost, peer)
	if err != nil {
		return err
	}
	ch := &channel{id: id, conn: c, login: l}
	if ch.broker.Channel, err = l.session.OpenChannel(ch); err != nil {
		return err
	}
	ch.broker.Register(int(id))
	c.channels[id] = ch
	return ch.broker.SelectConfirms()
}

func (c *connection) loginFor(user broker.User, vhost string, peer broker.Peer) (_ *login, err error) {
	for _, l := range c.logins {
		if l.user == user.Name() && l.vhost == vhost {
			return l, l.session.CheckEntry()
		}
	}
	if len(c.logins) >= maxLogins {
		return nil, codec.Errorf(codec.NotAllowed, "the limit of %d pairs of a user and a virtual host on a connection has been reached", maxLogins)
	}
	l := &login{user: user.Name(), vhost: vhost}
	if l.session, err = c.conn.Loop().OpenSession(user, vhost, func(reason string) { c.evict(l, reason) }); err != nil {
		return nil, err
	}
	if len(c.logins) == 0 {
		c.watchdog.Heartbeat = peer.Heartbeat
		c.watchdog.LoggedIn()
	} else {
		peer.Name, peer.Heartbeat = " as "+l.user+" in "+vhost, c.watchdog.Heartbeat
	}
	c.conn.Register(l.session, peer)
	l.session.OnBlocked(func(reason string) { c.setBlocked(l, reason) })
	c.logger.Debug("connection opened", "client", c.conn.RemoteAddr().String(), "vhost", vhost)
	c.logins = append(c.logins, l)
	return l, nil
}

// setBlocked tells the client when the first of its logins is blocked, and when none is any more.
func (c *connection) setBlocked(l *login, reason string) {
	was := l.blocked
	l.blocked = false
	others := slices.ContainsFunc(c.logins, func(other *login) bool { return other.blocked })
	switch l.blocked = reason != ""; {
	case others || l.blocked == was:
	case l.blocked:
		c.refuse(wire.Header{Type: wire.TypeBlocked}, codec.Errorf(codec.ResourceError, "%s", reason))
	default:
		c.signal(wire.TypeUnblocked)
	}
}

// evict ends a login, and the connection if that has no other.
func (c *connection) evict(l *login, reason string) {
	err := codec.Errorf(codec.ConnectionForced, "%s", reason)
	if len(c.logins) == 1 {
		c.conn.Interrupt(func() { c.fail(err) })
		return
	}
	for _, ch := range c.channels {
		if ch.login == l {
			ch.fail(err)
		}
	}
	c.setBlocked(l, "")
	l.session.Close()
	c.logins = slices.DeleteFunc(c.logins, func(other *login) bool { return other == l })
}
