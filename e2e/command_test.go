package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// failsNaming checks that the command fails with one line that holds culprit.
func failsNaming(t *testing.T, culprit string, env, args []string) {
	t.Helper()
	p, err := launch(env, args)
	must(t, err)
	defer p.kill()
	select {
	case <-p.exited:
	case <-p.ready:
		t.Fatal("the broker started")
	case <-time.After(patience):
		t.Fatal("the command did not end")
	}
	if p.cmd.ProcessState.ExitCode() <= 0 {
		t.Fatalf("got %s, want a failing exit status", p.cmd.ProcessState)
	}
	// What went well before the failure may have been logged.
	var complaints []string
	for _, line := range p.lines() {
		if !strings.Contains(line, `"level":"INFO"`) {
			complaints = append(complaints, line)
		}
	}
	if len(complaints) != 1 || !strings.Contains(complaints[0], culprit) {
		t.Fatalf("want one line that names %s, got:\n%s", culprit, p.logTail())
	}
}

func configFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "leveret.toml")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// takenAddress is in use until the test ends.
func takenAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func TestVersionIsPrinted(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	out, err := exec.Command(binaryPath, "version").Output()
	must(t, err)
	contains(t, "output", strings.ToLower(string(out)), "leveret ")
}

func TestReadyLineNamesAListeningHTTPAddress(t *testing.T) {
	t.Parallel()
	addr, _ := startBroker(t).logged("ready")[0]["http"].(string)
	contains(t, "address", addr, "127.0.0.1:")
	socket, err := net.DialTimeout("tcp", addr, patience)
	must(t, err)
	must(t, socket.Close())
}

func TestMachineWithMoreCPUsThanLoopsNeedsNoSetting(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.env = []string{"GOMAXPROCS=257"}
	b.start()
	equal[any](t, "loops", b.logged("ready")[0]["loops"], 256.0)
}

func TestBadSettingIsNamedInOneLine(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	missing := filepath.Join(t.TempDir(), "missing.toml")
	cases := []struct {
		name, culprit string
		flags         []string
	}{
		{"mistyped flag", "--memory-bugdet", []string{"--memory-bugdet", "32MiB"}},
		{"mistyped key", "lopos", []string{"--config", configFile(t, "lopos = 2\n")}},
		{"missing file", missing, []string{"--config", missing}},
		{"not a size", "lots", []string{"--memory-budget", "lots"}},
		{"budget too small", "budget", []string{"--memory-budget", "1MiB"}},
		{"journal too small", "journal", []string{"--journal-limit", "1MiB"}},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) { failsNaming(t, tc.culprit, nil, serveArgs(t.TempDir(), tc.flags...)) })
	}
}

func TestTakenPortIsNamedInOneLine(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	const free = "127.0.0.1:0"
	taken := takenAddress(t)
	serve := func(flags ...string) []string {
		return append([]string{"serve", "--data-dir", t.TempDir(), "--log-format", "json"}, flags...)
	}
	failsNaming(t, taken, nil, serve("--listen", taken, "--http-listen", free))
	failsNaming(t, taken, nil, serve("--listen", free, "--http-listen", taken))
}

func TestSecondBrokerCannotShareAPort(t *testing.T) {
	t.Parallel()
	taken := address(startBroker(t).uri)
	failsNaming(t, taken, nil, []string{
		"serve", "--data-dir", t.TempDir(), "--log-format", "json", "--listen", taken, "--http-listen", "127.0.0.1:0",
	})
}

func TestDataDirectoryInUseIsNamedAndLeftAlone(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	q := c.durableQueue()
	c.persist("", q, "before")

	failsNaming(t, b.dir, nil, b.args)

	c.persist("", q, "after")
	b.stop()
	b.start()
	b.connect().holds(q, "before", "after")
}

func TestFlagsBeatVariablesAndVariablesBeatTheFile(t *testing.T) {
	t.Parallel()
	// Only a broker that takes each address from the right place can start.
	b, taken := newBroker(t), takenAddress(t)
	config := configFile(t, fmt.Sprintf("listen = %q\n", taken))
	b.args = []string{"serve", "--config", config, "--http-listen", "127.0.0.1:0"}
	b.env = []string{"LEVERET_DATA_DIR=" + b.dir, "LEVERET_LOG_FORMAT=json", "LEVERET_HTTP_LISTEN=" + taken}
	failsNaming(t, taken, b.env, b.args)

	b.env = append(b.env, "LEVERET_LISTEN=127.0.0.1:0")
	b.start()
	_, err := os.Stat(filepath.Join(b.dir, "meta.db"))
	must(t, err)
}

func TestKubernetesVariablesAndLostAndFoundDoNoHarm(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	service := takenAddress(t)
	b.env = []string{
		"LEVERET_PORT=tcp://" + service,
		"LEVERET_PORT_5672_TCP=tcp://" + service,
		"LEVERET_PORT_5672_TCP_PROTO=tcp",
		"LEVERET_SERVICE_HOST=127.0.0.1",
		"LEVERET_HTTP_PORT=tcp://" + service,
	}
	lostAndFound := filepath.Join(b.dir, "lost+found")
	must(t, os.Mkdir(lostAndFound, 0o700))

	b.start()
	c := b.connect()
	c.holds(c.queueWith("a"), "a")
	b.stop()
	_, err := os.Stat(lostAndFound)
	must(t, err)
}

func TestVirtualHostsShareNothing(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--vhost", "red", "--vhost", "green/blue")
	connectAll := func() map[string]*client {
		clients := map[string]*client{}
		for _, vhost := range []string{"/", "red", "green/blue"} {
			clients[vhost] = connectTo(t, b.uri, amqp.Config{Vhost: vhost})
		}
		return clients
	}
	clients := connectAll()
	for _, c := range clients {
		_, err := c.QueueDeclare("same", true, false, false, false, nil)
		must(t, err)
		c.bind("same", "amq.fanout", "")
	}
	for vhost, c := range clients {
		c.persist("amq.fanout", "", vhost)
	}
	onlyRed := clients["red"].durableExchange("direct")

	b.stop()
	b.start()
	clients = connectAll()
	for vhost, c := range clients {
		c.holds("same", vhost)
	}
	must(t, clients["red"].lookUpExchange(onlyRed))
	contains(t, "text", refused(t, clients["green/blue"].lookUpExchange(onlyRed), amqp.NotFound), "vhost 'green/blue'")
}

func TestSignalClosesClientsAndExitsCleanly(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		t.Run(signal.String(), func(t *testing.T) {
			b := startBroker(t)
			closed := b.connect().conn.NotifyClose(make(chan *amqp.Error, 1))

			b.stopped = true
			must(t, b.stopWith(signal))
			contains(t, "text", refused(t, receive(t, closed), amqp.ConnectionForced), "CONNECTION_FORCED - ")
		})
	}
}

func TestUnresponsiveClientsDoNotPreventAStop(t *testing.T) {
	t.Parallel()
	b := startBroker(t)
	c := b.connect()
	q := c.durableQueue()
	c.sendSizes("", q, amqp.Persistent, []int{8 * mib, 8 * mib, 8 * mib})

	dialRaw(t, b.uri)
	dialRaw(t, b.uri).greet()
	openRaw(t, b.uri).write(afterPublish(contentHeader(1, mib)))
	openRaw(t, b.uri).call(&codec.BasicConsume{Queue: []byte(q)})
	mute := openRaw(t, b.uri)

	b.stop()
	equal(t, "code", mute.closure().code, codec.ConnectionForced)
	b.start()
	equal(t, "messages", b.connect().inspect(q).Messages, 3)
}
