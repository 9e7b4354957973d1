//go:build interop

package interop

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// programTimeout bounds one program. Only a failing one uses it up.
	programTimeout = 2 * time.Minute

	// cue is the line that a program prints when it is ready to lose its connection.
	cue = "interrupt me"
)

func TestExamples(t *testing.T) {
	for _, example := range []struct{ client, runner, path, want string }{
		{"amqp091-go", "go run", "go", "Hello, Leveret"},
		{"pika", "python3", "pika/work_queue.py", `
queued 3
took cat.jpg and quit without an ack
resized cat.jpg (redelivered)
resized dog.jpg
resized hare.jpg
left 0`},
		{"aio-pika", "python3", "aio-pika/rpc.py", "[1, 4, 9, 16, 25]"},
		{"amqplib", "node", "amqplib/retry.js", `
attempt 1 failed
attempt 2 failed
attempt 3 delivered "order 17 shipped"`},
		{"bunny", "ruby", "bunny/topics.rb", `
*.error got billing.error, search.error
billing.# got billing.error, billing.card.declined
# got billing.error, billing.card.declined, search.error, search.info`},
		{"php-amqplib", "php", "php-amqplib/priorities.php", `
5 password reset
3 receipt
0 newsletter
0 survey`},
		{"java", "java", "java/Transactions.java", `
invoices after rollback: 0
invoices after commit: 1
invoice for order 17`},
		{"native", "python3", "native-python/client.py", `
binding #.# got status 406
order.paid was queued
user.joined was dropped
order.shipped was queued
got order.paid 17
got order.shipped 17
left 0`},
		{"amqp-tools", "sh", "amqp-tools/pipeline.sh", "ONE\nTWO\nthree\nleft 0"},
	} {
		t.Run(example.client, func(t *testing.T) {
			if example.client == "native" && externalURL != "" {
				t.Skip("only Leveret speaks the native protocol")
			}
			got := run(t, newBroker(t), example.runner+" ../../examples/"+example.path, nil)
			if want := strings.TrimSpace(example.want); got != want {
				t.Errorf("printed:\n%s\n\nwant:\n%s", got, want)
			}
		})
	}
}

func TestApplications(t *testing.T) {
	for _, program := range []struct{ name, command string }{
		{"pika", "python3 python/pika_features.py"},
		{"celery", "python3 python/celery_workers.py classic"},
		{"celery-quorum", "python3 python/celery_workers.py quorum"},
		{"amqplib", "node node/features.js"},
		{"php-amqplib", "php php/features.php"},
		{"spring", "java java/SpringCalls.java"},
	} {
		t.Run(program.name, func(t *testing.T) {
			t.Log(run(t, newBroker(t), program.command, nil))
		})
	}
}

func TestClientsRecover(t *testing.T) {
	for _, program := range []struct{ client, command string }{
		{"java", "java java/Recovery.java"},
		{"aio-pika", "python3 python/aio_pika_recovery.py"},
		{"bunny", "ruby ruby/recovery.rb"},
	} {
		t.Run(program.client+"/dropped", func(t *testing.T) {
			b := newBroker(t)
			run(t, b, program.command, b.proxy.drop)
		})
		if externalURL != "" {
			continue
		}
		for name, signal := range map[string]syscall.Signal{"restarted": syscall.SIGTERM, "killed": syscall.SIGKILL} {
			t.Run(program.client+"/"+name, func(t *testing.T) {
				b := newBroker(t)
				run(t, b, program.command, func() {
					b.stop(signal)
					b.start()
				})
			})
		}
	}
}

// run returns what a program prints, and fails the test unless it succeeds. It
// calls interrupt at the program's cue.
func run(t *testing.T, b *broker, command string, interrupt func()) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	defer cancel()

	words := strings.Fields(command)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Env = append(os.Environ(), "AMQP_URL="+b.url, "PYTHONDONTWRITEBYTECODE=1")
	// A program may have children, such as Celery's workers, which must end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	var stdout, stderr strings.Builder
	cmd.Stderr = &stderr
	pipe, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatalf("%v; .ci/install installs the clients", err)
	}
	for lines := bufio.NewScanner(pipe); lines.Scan(); {
		stdout.WriteString(lines.Text() + "\n")
		if lines.Text() == cue {
			interrupt()
		}
	}
	if err := cmd.Wait(); err != nil {
		t.Fatalf("%s: %v (timed out: %t)\n%s%s", command, err, ctx.Err() != nil, &stdout, &stderr)
	}
	return strings.TrimSpace(stdout.String())
}
