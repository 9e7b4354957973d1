package e2e

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	kib = 1 << 10
	mib = 1 << 20

	// patience bounds the wait for one event. Only a failing test uses it up.
	patience = 30 * time.Second
)

var (
	// binaryPath is the broker's executable, or empty when E2E_AMQP_URL is set.
	binaryPath string
	// shared is the broker that the protocol tests use.
	shared amqp.URI
	// names holds every name that unique has handed out.
	names sync.Map

	raceEnabled = builtWithRace()
)

func TestMain(m *testing.M) {
	run := runAgainstBinary
	if os.Getenv("E2E_AMQP_URL") != "" {
		run = runAgainstURL
	}
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
}

func runAgainstBinary(m *testing.M) error {
	dir, err := os.MkdirTemp("", "leveret-e2e-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	binaryPath = filepath.Join(dir, "leveret")
	build := exec.Command("go", "build", fmt.Sprintf("-race=%t", raceEnabled), "-o", binaryPath, "../cmd/leveret")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the broker: %w\n%s", err, out)
	}

	// With several loops, publishers and consumers meet across them on any machine.
	p, err := launch(nil, serveArgs(filepath.Join(dir, "data"), "--loops", "3"))
	if err != nil {
		return err
	}
	defer p.kill()
	if err := p.awaitReady(); err != nil {
		return fmt.Errorf("%w\n%s", err, p.logTail())
	}
	shared = p.uri

	code := m.Run()
	if err := p.terminate(); err != nil {
		return fmt.Errorf("shared broker: %w\n%s", err, p.logTail())
	}
	if code != 0 {
		return fmt.Errorf("tests failed; the shared broker logged:\n%s", p.logTail())
	}
	return nil
}

func runAgainstURL(m *testing.M) (err error) {
	if shared, err = amqp.ParseURI(os.Getenv("E2E_AMQP_URL")); err != nil {
		return fmt.Errorf("E2E_AMQP_URL: %w", err)
	}
	m.Run()
	return removeTopology()
}

// removeTopology deletes what the tests declared on a broker that outlives them.
func removeTopology() error {
	conn, err := amqp.Dial(shared.String())
	if err != nil {
		return fmt.Errorf("clean up: %w", err)
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return fmt.Errorf("clean up: %w", err)
	}
	for name := range names.Range {
		if _, err := ch.QueueDelete(name.(string), false, false, false); err != nil {
			return fmt.Errorf("clean up: %w", err)
		}
		if err := ch.ExchangeDelete(name.(string), false, false); err != nil {
			return fmt.Errorf("clean up: %w", err)
		}
	}
	return nil
}

// dependOnSources lists the module, so that any edit voids a cached test result.
// Go keys its cache on the files that running tests read, and cannot see what a
// child process compiles.
var dependOnSources = sync.OnceFunc(func() {
	_ = filepath.WalkDir("..", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path != ".." && entry.IsDir() && entry.Name()[0] == '.' {
			return fs.SkipDir
		}
		return nil
	})
})

func builtWithRace() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// leveretOnly skips a test that needs the binary, or that RabbitMQ would fail.
func leveretOnly(t *testing.T) {
	t.Helper()
	if binaryPath == "" {
		t.Skip("does not apply to the broker at E2E_AMQP_URL")
	}
	dependOnSources()
}

// volume chooses how much work a test does.
func volume(full, reduced int) int {
	if raceEnabled || testing.Short() {
		return reduced
	}
	return full
}

// unique returns a queue or exchange name that no other test uses.
func unique() string {
	name := "e2e-" + rand.Text()[:12]
	names.Store(name, nil)
	return name
}
