//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	startTimeout = 30 * time.Second
	pollInterval = 10 * time.Millisecond
)

var (
	externalURL = os.Getenv("E2E_AMQP_URL")
	// binaryPath is the broker's executable, or empty when E2E_AMQP_URL is set.
	binaryPath string
)

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, "interop:", err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	if externalURL == "" {
		dir, err := os.MkdirTemp("", "leveret-interop-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		binaryPath = filepath.Join(dir, "leveret")
		if out, err := exec.Command("go", "build", "-o", binaryPath, "../../cmd/leveret").CombinedOutput(); err != nil {
			return fmt.Errorf("build the broker: %w\n%s", err, out)
		}
	}
	m.Run()
	return nil
}

// A broker is one test's broker. Programs reach it through a proxy, so its URL
// stays the same across a restart.
type broker struct {
	t     *testing.T
	url   string
	proxy *proxy

	// These are unset for an external broker.
	dataDir, logPath string
	process          *exec.Cmd
}

func newBroker(t *testing.T) *broker {
	t.Helper()
	b := &broker{t: t, proxy: newProxy(t)}
	if externalURL != "" {
		uri, err := amqp.ParseURI(externalURL)
		if err != nil {
			t.Fatalf("E2E_AMQP_URL: %v", err)
		}
		b.proxy.forwardTo(net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)))
		b.url = portableURL(uri.Username, uri.Password, b.proxy.addr(), uri.Vhost)
		return b
	}
	b.url = portableURL("guest", "guest", b.proxy.addr(), "/")
	b.dataDir = t.TempDir()
	b.start()
	t.Cleanup(func() { b.stop(syscall.SIGTERM) })
	return b
}

// portableURL spells out the virtual host, as clients disagree on what a path of
// "/" means.
func portableURL(user, password, addr, vhost string) string {
	return fmt.Sprintf("amqp://%s@%s/%s", url.UserPassword(user, password), addr, url.PathEscape(vhost))
}

func (b *broker) start() {
	b.t.Helper()
	b.logPath = filepath.Join(b.t.TempDir(), "log")
	log, err := os.Create(b.logPath)
	if err != nil {
		b.t.Fatal(err)
	}
	defer log.Close()
	cmd := exec.Command(binaryPath, "serve", "--data-dir", b.dataDir,
		"--listen", "127.0.0.1:0", "--http-listen", "off", "--log-format", "json")
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		b.t.Fatal(err)
	}
	b.process = cmd
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		for line := range bytes.Lines(b.log()) {
			var record struct{ Msg, AMQP string }
			if json.Unmarshal(line, &record) == nil && record.Msg == "ready" {
				b.proxy.forwardTo(record.AMQP)
				return
			}
		}
	}
	b.t.Errorf("the broker is not ready after %v", startTimeout)
	b.stop(syscall.SIGKILL)
	b.t.FailNow()
}

// stop ends the broker, if it is running. Unless it is killed, it must exit cleanly.
func (b *broker) stop(signal syscall.Signal) {
	b.t.Helper()
	if b.process == nil {
		return
	}
	_ = b.process.Process.Signal(signal) // Wait reports a broker that has already died.
	if err := b.process.Wait(); err != nil && signal != syscall.SIGKILL {
		b.t.Errorf("the broker exited: %v", err)
	}
	b.process = nil
	if b.t.Failed() {
		b.t.Logf("the broker logged:\n%s", b.log())
	}
}

func (b *broker) log() []byte {
	log, _ := os.ReadFile(b.logPath) // An unreadable log is as good as an empty one.
	return log
}
