package operate

import (
	"bufio"
	"encoding/json"
	"io"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// serve runs a broker as a process of its own, so that it can be killed.
func serve(t *testing.T, dir string) (b *broker, kill func()) {
	c := leveretCommand(t, nil, "serve", "--data-dir", dir, "--listen", "127.0.0.1:0", "--http-listen", "127.0.0.1:0", "--log-format", "json")
	c.Stderr = nil
	log, err := c.StderrPipe()
	must(t, err)
	c.start()
	kill = sync.OnceFunc(func() {
		_ = c.Process.Kill() // fails only if it has ended already
		_ = c.Wait()
	})
	t.Cleanup(kill)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		var record struct{ Msg, AMQP, HTTP string }
		if json.Unmarshal(lines.Bytes(), &record) == nil && record.Msg == "ready" {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			uri, err := amqp.ParseURI("amqp://guest:guest@" + record.AMQP)
			must(t, err)
			return &broker{t: t, url: "http://guest:guest@" + record.HTTP, uri: uri}, kill
		}
	}
	t.Fatal("the broker ended before it was ready")
	return nil, nil
}

func TestMigrationSurvivesAKillOfBothBrokers(t *testing.T) {
	parallelWithoutRace(t)
	const n = 5_000
	fromDir, toDir := t.TempDir(), t.TempDir()
	from, killSource := serve(t, fromDir)
	to, killTarget := serve(t, toDir)
	from.connect().fill("q", nil, n)
	g := newGate(to, n/2*publishBytes)
	first := from.migrateTo(to, "--to-amqp", g.url).start()
	g.await()
	killTarget()
	killSource()
	g.cut()
	first.exits(3)

	from, _ = serve(t, fromDir)
	to, _ = serve(t, toDir)
	if moved := to.connect().ready("q"); moved < n/4 {
		t.Fatalf("the target has kept %d messages, of about %d", moved, n/2)
	}
	from.migrateTo(to).exits(0)
	// The source may have lost any of its acks, which it does not confirm.
	to.connect().holdsInOrder("q", n, n)
}
