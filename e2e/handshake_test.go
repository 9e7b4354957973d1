package e2e

import (
	"io"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

func TestBrokerOffersWhatClientsLookFor(t *testing.T) {
	t.Parallel()
	start := dialRaw(t, shared).greet()
	equal(t, "version", []uint8{start.VersionMajor, start.VersionMinor}, []uint8{0, 9})
	equal(t, "locales", string(start.Locales), "en_US")
	for _, mechanism := range []string{"PLAIN", "AMQPLAIN"} {
		contains(t, "mechanisms", " "+string(start.Mechanisms)+" ", " "+mechanism+" ")
	}
	equal(t, "tune", *dialRaw(t, shared).logIn(),
		codec.ConnectionTune{ChannelMax: defaultChannelMax, FrameMax: defaultFrameMax, Heartbeat: 60})

	capabilities, _ := connect(t).conn.Properties["capabilities"].(amqp.Table)
	for _, name := range []string{
		"publisher_confirms", "basic.nack", "consumer_cancel_notify", "authentication_failure_close", "per_consumer_qos",
		"exchange_exchange_bindings", "consumer_priorities", "direct_reply_to", "connection.blocked",
	} {
		equal[any](t, name, capabilities[name], true)
	}
}

func TestUpdateSecretIsAnsweredAndLeavesChannelsOpen(t *testing.T) {
	t.Parallel()
	r := openRaw(t, shared)
	r.callOn(0, &codec.ConnectionUpdateSecret{NewSecret: []byte(shared.Password), Reason: []byte("refresh")})
	r.roundTrip()
}

func amqplainLogin(user, password string, capabilities ...string) *codec.ConnectionStartOk {
	login := plainLogin(user, password, capabilities...)
	login.Mechanism = []byte("AMQPLAIN")
	login.Response = codec.Table{}.AppendString("LOGIN", user).AppendString("PASSWORD", password)
	return login
}

func TestAMQPLAINLogsIn(t *testing.T) {
	t.Parallel()
	r := dialRaw(t, shared)
	r.greet()
	r.write(on(0, amqplainLogin(shared.Username, shared.Password)))
	expect[*codec.ConnectionTune](r)
	r.write(on(0, &defaultTuning))
	r.callOn(0, &codec.ConnectionOpen{VirtualHost: []byte(shared.Vhost)})
}

func TestFailedLoginIsExplainedToClientsThatAsk(t *testing.T) {
	t.Parallel()
	const capability = "authentication_failure_close"
	for name, login := range map[string]*codec.ConnectionStartOk{
		"wrong password":          plainLogin(shared.Username, "wrong", capability),
		"empty password":          plainLogin(shared.Username, "", capability),
		"unknown user":            plainLogin("nobody", shared.Password, capability),
		"wrong AMQPLAIN password": amqplainLogin(shared.Username, "wrong", capability),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := dialRaw(t, shared)
			r.greet()
			r.write(on(0, login))
			text := "Login was refused using authentication mechanism " + string(login.Mechanism) +
				". For details see the broker logfile."
			equal(t, "close", r.closure(), closing(0, codec.AccessRefused, text, 0))
			r.hangUp()
		})
	}
}

func TestFailedLoginOnlyClosesTheSocketOfOtherClients(t *testing.T) {
	t.Parallel()
	r := dialRaw(t, shared)
	r.greet()
	r.write(on(0, plainLogin(shared.Username, "wrong")))
	equal(t, "bytes before the close", string(r.rest()), "")
}

func TestUnknownVirtualHostIsRefused(t *testing.T) {
	t.Parallel()
	r, vhost := dialRaw(t, shared), unique()
	r.logIn()
	r.write(on(0, &defaultTuning, &codec.ConnectionOpen{VirtualHost: []byte(vhost)}))
	equal(t, "close", r.closure(), closing(0, codec.NotAllowed, "vhost "+vhost+" not found", codec.IDConnectionOpen))
	r.hangUp()
}

func TestBrokenHandshakeEndsTheConnection(t *testing.T) {
	t.Parallel()
	open := &codec.ConnectionOpen{VirtualHost: []byte(shared.Vhost)}
	login := plainLogin(shared.Username, shared.Password)
	unknownMechanism, garbled := *login, *login
	unknownMechanism.Mechanism, garbled.Response = []byte("UNHEARD-OF"), []byte("no separators")
	tuned := func(channelMax uint16, frameMax uint32) []byte {
		return on(0, &codec.ConnectionTuneOk{ChannelMax: channelMax, FrameMax: frameMax}, open)
	}
	cases := []struct {
		name     string
		loggedIn bool
		frames   []byte
	}{
		{"unknown mechanism", false, on(0, &unknownMechanism)},
		{"garbled response", false, on(0, &garbled)},
		{"no login", false, on(0, &defaultTuning, open)},
		{"no tune-ok", true, on(0, open)},
		{"no open", true, append(on(0, &defaultTuning), on(1, &codec.ChannelOpen{})...)},
		{"frame_max too small", true, tuned(defaultChannelMax, 100)},
		{"frame_max too large", true, tuned(defaultChannelMax, defaultFrameMax+1)},
		{"channel_max too large", true, tuned(defaultChannelMax+1, defaultFrameMax)},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			r := dialRaw(t, shared)
			if tc.loggedIn {
				r.logIn()
			} else {
				r.greet()
			}
			r.write(tc.frames)
			// The broker may give a reason first.
			if _, err := r.in.Peek(1); err == nil {
				equal(t, "closed channel", r.closure().channel, 0)
			}
			r.hangUp()
		})
	}
}

func TestWrongProtocolHeaderIsAnsweredWithARightOne(t *testing.T) {
	t.Parallel()
	r := dialRaw(t, shared)
	r.write([]byte("AMQP\x00\x00\x09\x02"))
	equal(t, "answer to another version", string(r.rest()), codec.ProtocolHeader)

	// RabbitMQ offers AMQP 1.0 to a stranger.
	r = dialRaw(t, shared)
	r.write([]byte("GET / HTTP/1.1\r\n\r\n"))
	if answer := string(r.rest()); len(answer) != len(codec.ProtocolHeader) || !strings.HasPrefix(answer, "AMQP") {
		t.Fatalf("answer to another protocol: got %q, want a protocol header", answer)
	}
}

func TestSilentPeerIsDroppedWhileABeatingOneStays(t *testing.T) {
	t.Parallel()
	tuning := defaultTuning
	tuning.Heartbeat = 1
	beating, silent := dialRaw(t, shared).open(tuning), dialRaw(t, shared).open(tuning)
	dropped := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, silent.socket) // a reset is as good as an end of file
		close(dropped)
	}()

	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		f := beating.anyFrame()
		equal(t, "frame on an idle connection", frame(f.Type, f.Channel, f.Payload), codec.AppendHeartbeat(nil))
		beating.write(codec.AppendHeartbeat(nil))
		select {
		case <-dropped:
			beating.roundTrip()
			return
		default:
		}
	}
	t.Fatal("the silent peer is still connected")
}
