package amqp

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

// What the broker offers in connection.tune, and the most that it accepts.
const (
	channelMax       = 2047
	frameMax         = 128 << 10
	heartbeatSeconds = 60
)

// maxHandshakePayload bounds a frame from a client that has not logged in yet.
const maxHandshakePayload = 32 << 10

// CompatibleVersion is the release of RabbitMQ that clients should take the broker for.
const CompatibleVersion = "4.2.0"

// oldProtocolHeader is what some clients of 0-9 send. RabbitMQ answers it in 0-9-1.
const oldProtocolHeader = "AMQP\x01\x01\x00\x09"

// A client is what the broker keeps of a client's properties.
type client struct {
	wantsCancels      bool
	wantsLoginFailure bool
	wantsBlocked      bool
	// globalQos is set for py-amqp. Celery asks any broker but RabbitMQ for a
	// prefetch per consumer, and still relies on one window for the channel.
	globalQos bool
	// These two are for the list of connections.
	mechanism  string
	properties codec.Table
}

func startFrame(version string) []byte {
	var capabilities codec.Table
	for _, name := range []string{
		"publisher_confirms", "basic.nack", "consumer_cancel_notify", "authentication_failure_close", "per_consumer_qos",
		"exchange_exchange_bindings", "consumer_priorities", "direct_reply_to", "connection.blocked",
	} {
		capabilities = capabilities.AppendBool(name, true)
	}
	start := codec.ConnectionStart{
		VersionMinor: 9,
		ServerProperties: codec.Table(nil).
			AppendTable("capabilities", capabilities).
			AppendString("product", "Leveret").
			AppendString("version", CompatibleVersion).
			AppendString("leveret_version", version).
			AppendString("platform", runtime.Version()),
		Mechanisms: []byte(passwordMechanisms),
		Locales:    []byte("en_US"),
	}
	return start.Append(nil, 0)
}

func (c *connection) greet(header []byte) {
	if string(header) != codec.ProtocolHeader && string(header) != oldProtocolHeader {
		c.conn.Write([]byte(codec.ProtocolHeader))
		c.refuse(fmt.Errorf("unknown protocol header %q", header))
		return
	}
	if c.state = awaitingStartOk; c.conn.CertifiedName() == "" {
		c.conn.Write(c.start)
	} else {
		c.conn.Write(offerCertificateLogin(c.start))
	}
}

// offerCertificateLogin returns the result of startFrame with one more mechanism.
func offerCertificateLogin(frame []byte) []byte {
	var start codec.ConnectionStart
	f, _, _ := codec.ParseFrame(frame, len(frame))
	_, args, _ := codec.SplitMethod(f.Payload)
	_ = start.Decode(args)
	start.Mechanisms = []byte(passwordMechanisms + " " + certificateMechanism)
	return start.Append(nil, 0)
}

// refuse ends a handshake without a word, as the specification asks before tuning is done.
func (c *connection) refuse(cause error) {
	c.logger.Warn("connection refused", "client", c.conn.RemoteAddr().String(), "reason", cause)
	c.conn.Finish()
}

func (c *connection) handleHandshake(f *codec.Frame) error {
	if f.Type == codec.FrameHeartbeat {
		return checkHeartbeat(f)
	} else if f.Type != codec.FrameMethod || f.Channel != 0 {
		return unexpectedFrame(f)
	}
	m, err := c.decode(f.Payload)
	if err != nil {
		return err
	}
	switch {
	case c.method == codec.IDConnectionClose:
		c.answerClose()
	case c.method == codec.IDConnectionStartOk && c.state == awaitingStartOk:
		c.login(m.(*codec.ConnectionStartOk))
	case c.method == codec.IDConnectionTuneOk && c.state == awaitingTuneOk:
		c.tune(m.(*codec.ConnectionTuneOk))
	case c.method == codec.IDConnectionOpen && c.state == awaitingOpen:
		return c.open(m.(*codec.ConnectionOpen))
	default:
		c.refuse(fmt.Errorf("unexpected %s during the handshake", c.method))
	}
	return nil
}

func readClient(properties codec.Table) client {
	value, _ := properties.Get("capabilities")
	capabilities, _ := value.Table()
	can := func(name string) bool {
		value, _ := capabilities.Get(name)
		yes, _ := value.Bool()
		return yes
	}
	return client{
		properties:        slices.Clone(properties),
		wantsCancels:      can("consumer_cancel_notify"),
		wantsLoginFailure: can("authentication_failure_close"),
		wantsBlocked:      can("connection.blocked"),
		globalQos:         string(stringField(properties, "product")) == "py-amqp",
	}
}

func stringField(t codec.Table, name string) []byte {
	value, _ := t.Get(name)
	text, _ := value.Bytes()
	return text
}

func (c *connection) tune(m *codec.ConnectionTuneOk) {
	// 0 asks for no limit, and gets the broker's.
	frameSize, channels := cmp.Or(int(m.FrameMax), frameMax), cmp.Or(int(m.ChannelMax), channelMax)
	switch {
	case frameSize < codec.FrameMinSize || frameSize > frameMax:
		c.refuse(fmt.Errorf("frame_max %d is not between %d and %d", frameSize, codec.FrameMinSize, frameMax))
	case channels > channelMax:
		c.refuse(fmt.Errorf("channel_max %d is over %d", channels, channelMax))
	default:
		// Some clients count only the payload against frame_max.
		c.maxPayload, c.channelMax, c.watchdog.Heartbeat = frameSize, channels, time.Duration(m.Heartbeat)*time.Second
		c.state = awaitingOpen
	}
}

func (c *connection) open(m *codec.ConnectionOpen) (err error) {
	if c.session, err = c.conn.Loop().OpenSession(c.user, string(m.VirtualHost), c.evict); err != nil {
		return err
	}
	c.conn.Register(c.session, broker.Peer{
		Protocol: "AMQP 0-9-1", Mechanism: c.client.mechanism, Properties: c.client.properties,
		Heartbeat: c.watchdog.Heartbeat, FrameMax: c.maxPayload, ChannelMax: c.channelMax,
	})
	c.watchdog.LoggedIn()
	c.session.OnBlocked(c.blocked)
	c.logger.Debug("connection opened", "client", c.conn.RemoteAddr().String(), "vhost", string(m.VirtualHost))
	c.send(0, &codec.ConnectionOpenOk{})
	c.state, c.channels = running, make(map[uint16]*channel)
	return nil
}
