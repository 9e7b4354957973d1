package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// exits runs the binary to its end, checks its exit code, and returns all that it printed.
func exits(t *testing.T, code int, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), binaryPath, args...)
	cmd.Env, cmd.SysProcAttr = []string{"GORACE=atexit_sleep_ms=0"}, dieWithParent()
	output, err := cmd.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); !exited {
		must(t, err)
	}
	if got := cmd.ProcessState.ExitCode(); got != code {
		t.Fatalf("%v ended with %d, want %d:\n%s", args, got, code, output)
	}
	return string(output)
}

// brokerOn prepares a broker on a directory that exists.
func brokerOn(t *testing.T, dir string, flags ...string) *broker {
	t.Helper()
	b := newBroker(t)
	b.dir, b.args = dir, serveArgs(dir, flags...)
	return b
}

// The messages go from one queue to another all the while, so a copy that is not
// of one moment would miss some.
func TestABrokerStartsFromABackupThatWasTakenUnderLoad(t *testing.T) {
	t.Parallel()
	count, size := volume(100_000, 20_000), volume(400, 2000)
	b := startBroker(t, smallLimits...)
	c := b.connect()
	target := c.durableQueue()
	source := c.declare(deadLettersTo(target))
	large := c.durableQueue()
	c.sendSizes("", large, amqp.Persistent, []int{3 * mib, 200 * kib})
	openRaw(t, b.uri).stream(to(source), size).publish(count)

	mover := b.connect()
	must(t, mover.Qos(500, 0, false))
	var moved atomic.Int64
	moving, deliveries := make(chan bool, 1), mover.consume(source).deliveries
	go func() {
		for d := range deliveries {
			if payloadID(d.Body)%1000 != 0 && d.Reject(false) == nil && moved.Add(1) == int64(count/4) {
				moving <- true
			}
		}
	}()
	receive(t, moving)
	dir := filepath.Join(t.TempDir(), "new", "copy")
	contains(t, "its output", exits(t, 0, "backup", "--url", b.management().base, dir), "is sound; durable queues: 3")
	contains(t, "a second one", exits(t, 2, "backup", "--url", b.management().base, dir), "is not empty")

	restored := brokerOn(t, dir)
	restored.start()
	c = restored.connect()
	c.consume(large).getsSizes([]int{3 * mib, 200 * kib})
	seen := make(map[uint64]bool)
	for _, q := range []string{source, target} {
		ready, sub := c.inspect(q).Messages, c.consumeAutoAck(q)
		for range ready {
			body := sub.next().Body
			must(t, checkPayload(body, payloadID(body), size))
			seen[payloadID(body)] = true
		}
	}
	equal(t, "messages in the copy", len(seen), count)
}

func TestOnlyAnAdministratorGetsABackup(t *testing.T) {
	t.Parallel()
	m := startBroker(t).management()
	u, dir := m.tenant("monitoring,policymaker"), t.TempDir()
	status, _ := m.as(u.name, tenantPassword).call("POST", "backup", "")
	equal(t, "status", status, 401)
	exits(t, 4, "backup", "--url", "http://guest:wrong@"+m.base[len("http://guest:guest@"):], dir)
	left, err := os.ReadDir(dir)
	must(t, err)
	equal(t, "files left", len(left), 0)
}
