package leveret

import (
	"log/slog"
	"net"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/leveretmq/leveret/internal/testcert"
)

const anyPort = "127.0.0.1:0"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(t *testing.T, authority *testcert.Authority) Config {
	files := authority.Write(t.TempDir(), "broker")
	return Config{
		DataDir: t.TempDir(), Listen: anyPort, HTTPListen: anyPort, Logger: slog.New(slog.DiscardHandler),
		TLS: TLSConfig{Listen: anyPort, CertFile: files.Cert, KeyFile: files.Key},
	}
}

// leakCheck returns a check for new goroutines, apart from the idle workers of
// gnet's process-wide pool.
func leakCheck(t *testing.T) func() {
	before := goleak.IgnoreCurrent()
	return func() {
		goleak.VerifyNone(t, before, goleak.IgnoreAnyFunction("github.com/panjf2000/ants/v2.(*goWorker).run.func1"))
	}
}

func TestCloseLeavesNoGoroutine(t *testing.T) {
	check, authority := leakCheck(t), testcert.NewAuthority(t)
	b, err := Start(t.Context(), testConfig(t, authority))
	must(t, err)
	for _, addr := range []net.Addr{b.TLSAddr(), b.HTTPAddr()} {
		silent, err := net.Dial("tcp", addr.String())
		must(t, err)
		defer silent.Close()
	}
	_, err = amqp.DialTLS("amqps://guest:guest@"+b.TLSAddr().String(), authority.Client())
	must(t, err)
	_, err = amqp.Dial("amqp://guest:guest@" + b.Addr().String())
	must(t, err)
	if _, err := amqp.Dial("amqp://guest:wrong@" + b.Addr().String()); err == nil {
		t.Error("a wrong password was accepted")
	}
	must(t, b.Close())
	must(t, b.Close())
	check()
}

func TestFailedStartHoldsOnToNothing(t *testing.T) {
	taken, err := net.Listen("tcp", anyPort)
	must(t, err)
	defer taken.Close()
	check, cfg := leakCheck(t), testConfig(t, testcert.NewAuthority(t))
	cfg.TLS.Listen = taken.Addr().String()
	if _, err := Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), "TLS on "+cfg.TLS.Listen) {
		t.Fatalf("got %v", err)
	}
	check()

	cfg.Listen, cfg.TLS.Listen = Off, anyPort
	b, err := Start(t.Context(), cfg)
	must(t, err)
	if b.Addr() != nil {
		t.Errorf("listens on %s", b.Addr())
	}
	must(t, b.Close())
}
