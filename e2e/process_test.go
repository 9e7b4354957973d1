package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const logTailLines = 200

// A process is one run of the leveret binary.
type process struct {
	cmd *exec.Cmd
	uri amqp.URI // set by awaitReady

	ready   chan string   // yields the AMQP address
	exited  chan struct{} // closed once the log is complete and exitErr is set
	exitErr error

	mu  sync.Mutex
	log []string
}

func serveArgs(dataDir string, flags ...string) []string {
	return append([]string{
		"serve", "--data-dir", dataDir, "--log-format", "json",
		"--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0",
	}, flags...)
}

// launch starts the binary with env as its only LEVERET_ variables.
func launch(env, args []string) (*process, error) {
	p := &process{
		cmd:    exec.Command(binaryPath, args...),
		ready:  make(chan string, 1),
		exited: make(chan struct{}),
	}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LEVERET_") })
	// By default the race detector idles for a second at each exit.
	p.cmd.Env = slices.Concat([]string{"GORACE=atexit_sleep_ms=0"}, inherited, env)
	p.cmd.SysProcAttr = dieWithParent()
	stderr, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.collectLog(stderr)
		p.exitErr = p.cmd.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) collectLog(stderr io.Reader) {
	lines := bufio.NewScanner(stderr)
	lines.Buffer(nil, 16*mib)
	for lines.Scan() {
		p.mu.Lock()
		p.log = append(p.log, lines.Text())
		p.mu.Unlock()
		var record struct{ Msg, AMQP string }
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Msg == "ready" {
			p.ready <- record.AMQP
		}
	}
}

func (p *process) awaitReady() (err error) {
	select {
	case addr := <-p.ready:
		p.uri, err = amqp.ParseURI("amqp://guest:guest@" + addr + "/")
		return err
	case <-p.exited:
		return fmt.Errorf("the broker ended before it was ready: %s", p.cmd.ProcessState)
	case <-time.After(patience):
		return errors.New("the broker did not become ready")
	}
}

func (p *process) lines() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.log)
}

// logged returns the attributes of each log record with that message.
func (p *process) logged(msg string) []map[string]any {
	var found []map[string]any
	for _, line := range p.lines() {
		var record map[string]any
		if json.Unmarshal([]byte(line), &record) == nil && record["msg"] == msg {
			found = append(found, record)
		}
	}
	return found
}

func (p *process) logTail() string {
	lines := p.lines()
	return strings.Join(lines[max(0, len(lines)-logTailLines):], "\n")
}

// fault returns the first race report or panic in the log.
func (p *process) fault() error {
	lines := p.lines()
	for i, line := range lines {
		for _, sign := range []string{"DATA RACE", "panic", "fatal error:"} {
			if strings.Contains(line, sign) {
				return errors.New(strings.Join(lines[i:min(len(lines), i+logTailLines)], "\n"))
			}
		}
	}
	return nil
}

func (p *process) running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// terminate sends SIGTERM, and reports anything but a clean exit.
func (p *process) terminate() error {
	return p.stopWith(syscall.SIGTERM)
}

func (p *process) stopWith(signal syscall.Signal) error {
	if err := p.cmd.Process.Signal(signal); err != nil {
		return errors.Join(fmt.Errorf("signal the broker: %w", err), p.fault())
	}
	select {
	case <-p.exited:
		return errors.Join(p.exitErr, p.fault())
	case <-time.After(patience):
		// SIGQUIT puts the stacks of the stuck goroutines in the log.
		_ = p.cmd.Process.Signal(syscall.SIGQUIT)
		<-p.exited
		return fmt.Errorf("the broker did not exit after the signal %q", signal)
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended already
	<-p.exited
}

// A broker is a data directory that one test owns, and the process now serving it.
type broker struct {
	*process
	t       *testing.T
	dir     string
	args    []string
	env     []string
	stopped bool // the test itself ended the process
}

// newBroker prepares a broker that is stopped, and its exit checked, when the test ends.
func newBroker(t *testing.T, flags ...string) *broker {
	t.Helper()
	leveretOnly(t)
	b := &broker{t: t, dir: t.TempDir()}
	b.args = serveArgs(b.dir, flags...)
	t.Cleanup(func() {
		if b.process == nil {
			return
		}
		if !b.stopped {
			if err := b.terminate(); err != nil {
				t.Error(err)
			}
		}
		if t.Failed() {
			t.Logf("the broker logged:\n%s", b.logTail())
		}
	})
	return b
}

func startBroker(t *testing.T, flags ...string) *broker {
	t.Helper()
	b := newBroker(t, flags...)
	b.start()
	return b
}

// spawn starts the process without waiting for its recovery.
func (b *broker) spawn() {
	b.t.Helper()
	p, err := launch(b.env, b.args)
	must(b.t, err)
	b.process, b.stopped = p, false
}

func (b *broker) start() {
	b.t.Helper()
	b.spawn()
	must(b.t, b.awaitReady())
}

// stop ends the broker cleanly.
func (b *broker) stop() {
	b.t.Helper()
	b.stopped = true
	must(b.t, b.terminate())
}

// crash ends the broker with SIGKILL.
func (b *broker) crash() {
	b.t.Helper()
	if !b.running() {
		b.t.Fatalf("the broker ended by itself: %s", b.cmd.ProcessState)
	}
	b.stopped = true
	b.kill()
	must(b.t, b.fault())
}

func (b *broker) connect() *client {
	b.t.Helper()
	return connectTo(b.t, b.uri, amqp.Config{})
}
