package leveret

import (
	"errors"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/internal/testcert"
)

const anyPort = "127.0.0.1:0"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(t *testing.T, authority *testcert.Authority) Config {
	files := authority.Write(t.TempDir(), "broker")
	return Config{
		DataDir: t.TempDir(), Listen: anyPort, HTTPListen: anyPort, Logger: silent,
		TLS: TLSConfig{Listen: anyPort, CertFile: files.Cert, KeyFile: files.Key},
	}
}

func TestTLSCanBeTheOnlyWayIn(t *testing.T) {
	authority := testcert.NewAuthority(t)
	cfg := testConfig(t, authority)
	cfg.Listen = Off
	b, err := Start(t.Context(), cfg)
	must(t, err)
	if b.Addr() != nil {
		t.Errorf("listens on %s", b.Addr())
	}
	_, err = amqp.DialTLS(b.URL(), authority.Client())
	must(t, errors.Join(err, b.Close()))
}
