package e2e

import (
	"crypto/tls"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/internal/testcert"
)

// A tlsBroker listens for TLS, and asks clients for a certificate of its own authority.
type tlsBroker struct {
	*broker
	authority *testcert.Authority
	files     testcert.Files
}

func startTLSBroker(t *testing.T, flags ...string) tlsBroker {
	t.Helper()
	authority := testcert.NewAuthority(t)
	files := authority.Write(t.TempDir(), "first")
	flags = append(flags, "--tls-listen", "127.0.0.1:0", "--tls-cert", files.Cert, "--tls-key", files.Key, "--tls-client-ca", files.CA)
	return tlsBroker{startBroker(t, flags...), authority, files}
}

// dialTLS logs in as guest, unless it is given a mechanism.
func (b tlsBroker) dialTLS(config *tls.Config, mechanisms ...amqp.Authentication) (*client, error) {
	b.t.Helper()
	uri, err := amqp.ParseURI("amqps://guest:guest@" + b.logged("ready")[0]["amqps"].(string) + "/")
	must(b.t, err)
	c, err := dial(b.t, uri, amqp.Config{TLSClientConfig: config, SASL: mechanisms})
	if err != nil {
		return nil, err
	}
	return c.sibling(), nil
}

func (b tlsBroker) connectTLS(config *tls.Config, mechanisms ...amqp.Authentication) *client {
	b.t.Helper()
	c, err := b.dialTLS(config, mechanisms...)
	must(b.t, err)
	return c
}

func (b tlsBroker) turnsAway(why string, config *tls.Config, mechanisms ...amqp.Authentication) {
	b.t.Helper()
	if _, err := b.dialTLS(config, mechanisms...); err == nil {
		b.t.Fatalf("a client got in with %s", why)
	}
}

func TestMessagesOfEverySizeCrossTLS(t *testing.T) {
	t.Parallel()
	b := startTLSBroker(t)
	bodies := numbers(2000)
	for _, size := range []int{0, 16*kib - 1, 16 * kib, 100 * kib, volume(20*mib, 2*mib)} {
		bodies = append(bodies, strings.Repeat("0123456", size/7+1)[:size])
	}
	for _, version := range []uint16{tls.VersionTLS12, tls.VersionTLS13} {
		config := b.authority.Client()
		config.MaxVersion = version
		c := b.connectTLS(config)
		deliveries := c.consumeAutoAck(c.queueWith(bodies...))
		for i, body := range bodies {
			if string(deliveries.next().Body) != body {
				t.Fatalf("%s: message %d differs", tls.VersionName(version), i)
			}
		}
		must(t, c.conn.Close())
	}
}

func TestTLSClientIsToldOfAStop(t *testing.T) {
	t.Parallel()
	b := startTLSBroker(t)
	closed := b.connectTLS(b.authority.Client()).conn.NotifyClose(make(chan *amqp.Error, 1))
	b.stop()
	refused(t, receive(t, closed), amqp.ConnectionForced)
}

func TestClientCertificateIsVerifiedIfShownOrRequired(t *testing.T) {
	t.Parallel()
	optional, required := startTLSBroker(t), startTLSBroker(t, "--tls-client-cert", "required")
	optional.connectTLS(optional.authority.Client())
	required.turnsAway("no certificate", required.authority.Client())
	for _, b := range []tlsBroker{optional, required} {
		b.turnsAway("a stranger's certificate", b.authority.Client(testcert.NewAuthority(t).Issue("guest")))
		b.connectTLS(b.authority.Client(b.authority.Issue("anybody")))
	}
}

func TestExternalLogsInAsTheUserThatTheCertificateNames(t *testing.T) {
	t.Parallel()
	for field, user := range map[string]string{"distinguished-name": "CN=ann,O=Test", "common-name": "ann"} {
		b, external := startTLSBroker(t, "--tls-login-from", field), new(amqp.ExternalAuth)
		m := b.management()
		m.put("users/"+url.PathEscape(user), `{"tags":""}`)
		m.put("permissions/%2F/"+url.PathEscape(user), `{"configure":".*","write":".*","read":".*"}`)
		b.connectTLS(b.authority.Client(b.authority.Issue("ann")), external).send("", "", amqp.Publishing{UserId: user})
		b.turnsAway("an unknown name", b.authority.Client(b.authority.Issue("bob")), external)
		if _, err := b.dialTLS(b.authority.Client(), external); !errors.Is(err, amqp.ErrSASL) {
			t.Errorf("without a certificate: got %v, want EXTERNAL not to be offered", err)
		}

		r, claim := dialRaw(t, b.uri), plainLogin("", "")
		claim.Mechanism, claim.Response = []byte("EXTERNAL"), []byte(user)
		r.greet()
		r.write(on(0, claim))
		equal(t, "answer to a claim with no certificate", string(r.rest()), "")
	}
}

func TestChangedCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	b := startTLSBroker(t)
	served := func(c *client) string { return c.conn.ConnectionState().PeerCertificates[0].Subject.CommonName }
	early, successor := b.connectTLS(b.authority.Client()), testcert.NewAuthority(t)
	next := successor.Write(t.TempDir(), "second")
	replace := func(path string) {
		must(t, os.Rename(path, filepath.Join(filepath.Dir(b.files.Cert), filepath.Base(path))))
	}

	replace(next.Cert)
	equal(t, "with half a pair", served(b.connectTLS(b.authority.Client())), "first")
	replace(next.Key)
	replace(next.CA)
	equal(t, "with the whole pair", served(b.connectTLS(successor.Client(successor.Issue("ann")))), "second")
	b.turnsAway("a certificate of the old authority", successor.Client(b.authority.Issue("ann")))
	early.roundTrip()
}
