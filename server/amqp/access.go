package amqp

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

const (
	passwordMechanisms = "PLAIN AMQPLAIN"
	// certificateMechanism is offered to a client whose certificate names a user.
	certificateMechanism = "EXTERNAL"
)

func (c *connection) login(m *codec.ConnectionStartOk) {
	c.client = readClient(m.ClientProperties)
	mechanism := string(m.Mechanism)
	c.client.mechanism = mechanism
	if name := c.conn.CertifiedName(); mechanism == certificateMechanism && name != "" {
		user, err := c.conn.LogInCertified()
		c.finishLogin(mechanism, name, user, err)
		return
	}
	given, password, err := credentials(mechanism, m.Response)
	if err != nil {
		c.refuse(err)
		return
	}
	name := string(given)
	c.conn.LogIn(name, password, func(user broker.User, err error) { c.finishLogin(mechanism, name, user, err) })
}

func credentials(mechanism string, response []byte) (name, password []byte, err error) {
	switch mechanism {
	case "PLAIN": // authorization identity, user name and password
		if parts := bytes.SplitN(response, []byte{0}, 3); len(parts) == 3 {
			return parts[1], parts[2], nil
		}
	case "AMQPLAIN":
		if t := codec.Table(response); t.Validate() == nil {
			return stringField(t, "LOGIN"), stringField(t, "PASSWORD"), nil
		}
	case certificateMechanism:
		return nil, nil, errors.New("EXTERNAL needs a verified client certificate that names a user")
	default:
		return nil, nil, fmt.Errorf("authentication mechanism %q is not supported", mechanism)
	}
	return nil, nil, fmt.Errorf("malformed %s response", mechanism)
}

func (c *connection) finishLogin(mechanism, name string, user broker.User, err error) {
	if c.user = user; err == nil {
		c.send(0, &codec.ConnectionTune{ChannelMax: channelMax, FrameMax: frameMax, Heartbeat: heartbeatSeconds})
		c.state = awaitingTuneOk
		return
	}
	if c.client.wantsLoginFailure {
		code, text := explain(err)
		// Clients give up for good on a refused login, so overload keeps its own code.
		if code == codec.AccessRefused {
			code, text = explain(codec.Errorf(code,
				"Login was refused using authentication mechanism %s. For details see the broker logfile.", mechanism))
		}
		c.sendClose(&codec.ConnectionClose{ReplyCode: code, ReplyText: text})
	}
	c.refuse(fmt.Errorf("login of %.255q: %w", name, err))
}

// evict closes the connection because its user or its virtual host is gone.
func (c *connection) evict(reason string) {
	c.conn.Interrupt(func() {
		c.method = 0
		c.fail(nil, codec.Errorf(codec.ConnectionForced, "%s", reason))
	})
}

// updateSecret accepts any secret, as RabbitMQ does for its own users. It is
// meant for tokens that expire, and a password that was checked at login does not.
func (c *connection) updateSecret(*codec.ConnectionUpdateSecret) error {
	c.send(0, &codec.ConnectionUpdateSecretOk{})
	return nil
}
