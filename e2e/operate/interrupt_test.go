package operate

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// maxRepeats is the size of a migration's batch.
	maxRepeats = 1000
	// publishBytes is about what a numbered message of the queue q takes on the wire.
	publishBytes = 53
)

var quorum = amqp.Table{"x-queue-type": "quorum"}

// holdsInOrder drains a queue, and checks that it has each of n numbered messages,
// and none ahead of an earlier one's first copy.
func (c client) holdsInOrder(queue string, n, repeats int) {
	c.t.Helper()
	all, next := c.drain(queue), 0
	for _, d := range all {
		number, err := strconv.Atoi(string(d.Body))
		if err != nil || number > next || d.Headers != nil {
			c.t.Fatalf("got %q with headers %v, and want %d or an earlier one", d.Body, d.Headers, next)
		}
		next = max(next, number+1)
	}
	if next != n || len(all) > n+repeats {
		c.t.Fatalf("got %d messages in %d copies, want %d in at most %d", next, len(all), n, n+repeats)
	}
}

func TestMigrationKilledHalfwayLosesNothingAndKeepsOrder(t *testing.T) {
	t.Parallel()
	for name, arguments := range map[string]amqp.Table{"classic": nil, "quorum": quorum} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			from, n := newEither(t), 5_000
			if from.rabbitMQ && arguments == nil {
				n = 100_000
			}
			source := from.connect()
			source.fill("q", arguments, n)
			to := startLeveret(t, from.uri.Vhost)
			g := newGate(to, n/2*publishBytes)
			first := from.migrateTo(to, "--to-amqp", g.url).start()
			g.await()
			must(t, first.Process.Kill())
			first.exits(-1)
			g.cut()
			target := to.connect()
			if moved := target.ready("q"); moved < n/4 || moved > n*3/4 {
				t.Fatalf("%d of %d messages had moved, which is not about half", moved, n)
			}
			eventually(t, "the source has requeued", func() bool { return source.ready("q")+target.ready("q") >= n })

			output := from.migrateTo(to).exits(0)
			contains(t, output, "from 1 queue")
			equal(t, "warned of the default delivery limit", strings.Contains(output, "(limit 20)"), from.rabbitMQ && arguments != nil)
			target.holdsInOrder("q", n, maxRepeats)
			equal(t, "left at the source", source.ready("q"), 0)
			lacks(t, to.in("list", "exchanges").exits(0), "leveret-migrate")
		})
	}
}

func TestMigrationSurvivesTheLossOfEitherBroker(t *testing.T) {
	t.Parallel()
	const n = 5_000
	for _, side := range []string{"source", "target"} {
		t.Run(side, func(t *testing.T) {
			t.Parallel()
			from := newLeveret(t)
			from.connect().fill("q", nil, n)
			to := startLeveret(t, from.uri.Vhost)
			lost, flag := to, "--to-amqp"
			if side == "source" {
				lost, flag = from, "--from-amqp"
			}
			g := newGate(lost, n/2*publishBytes)
			first := from.migrateTo(to, flag, g.url).start()
			g.await()
			g.cut()
			first.says(3, "from the "+side)
			from.migrateTo(to).exits(0)
			to.connect().holdsInOrder("q", n, maxRepeats)
		})
	}
}

func TestInterruptedMigrationRepeatsNothing(t *testing.T) {
	t.Parallel()
	const n = 5_000
	from := newLeveret(t)
	from.connect().fill("q", quorum, n)
	to := startLeveret(t, from.uri.Vhost)
	g := newGate(to, n/4*publishBytes)
	first := from.migrateTo(to, "--to-amqp", g.url, "--follow").start()
	g.await()
	must(t, first.Process.Signal(os.Interrupt))
	g.open()
	_ = first.Wait() // whether anything is left depends on when the signal lands
	contains(t, first.stdout.String(), "Moved")
	from.migrateTo(to).exits(0)
	to.connect().holdsInOrder("q", n, 0)
}

func TestSecondMigrationDoesNotOvertakeTheFirst(t *testing.T) {
	t.Parallel()
	const n = 3_000
	from := newLeveret(t)
	from.connect().fill("q", nil, n)
	to := startLeveret(t, from.uri.Vhost)
	g := newGate(to, n/4*publishBytes)
	first := from.migrateTo(to, "--to-amqp", g.url).start()
	g.await()
	from.migrateTo(to).says(6, "Moved 0 messages", "another migration")
	g.open()
	first.exits(0)
	to.connect().holdsInOrder("q", n, 0)
}

func TestQueueThatRunsOutEarlyEndsItsMove(t *testing.T) {
	t.Parallel()
	const n = 3_000
	from := newEither(t)
	source := from.connect()
	source.fill("q", quorum, n)
	to := startLeveret(t, from.uri.Vhost)
	g := newGate(to, n/4*publishBytes)
	running := from.migrateTo(to, "--to-amqp", g.url).start()
	g.await()
	purged, err := source.QueuePurge("q", false)
	must(t, err)
	g.open()
	running.exits(0)
	to.connect().holdsInOrder("q", n-purged, 0)
}

func TestFollowMovesWhatArrivesUntilInterrupted(t *testing.T) {
	t.Parallel()
	from := newLeveret(t)
	source := from.connect()
	source.declare("q", nil)
	to := startLeveret(t, from.uri.Vhost)
	from.migrateTo(to, "--only", "definitions").exits(0)
	target := to.connect()
	following := from.migrateTo(to, "--follow", "--only", "messages").start()
	for round := range 3 {
		source.send("", "q", numbered(round*20, 20)...)
		eventually(t, fmt.Sprint("round ", round, " has moved"), func() bool { return target.ready("q") == (round+1)*20 })
	}
	must(t, following.Process.Signal(os.Interrupt))
	following.says(0, "Moved 60 messages")
	target.holdsInOrder("q", 60, 0)
}
