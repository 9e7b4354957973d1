package e2e

import (
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A relay is a set of durable routes on which the broker itself moves each
// message, by dead-lettering or after a delay, until it reaches one last queue.
type relay struct {
	end, delayed string
	rejected     string // a consumer rejects everything in it
	entries      []string
}

func (c *client) relay() relay {
	c.t.Helper()
	var r relay
	r.delayed, r.end = c.delayedQueue()
	toEnd := deadLettersTo(r.end)
	r.rejected = c.declare(toEnd)
	r.entries = []string{
		r.rejected,
		c.declare(toEnd, messageTTL(50)),
		c.declare(toEnd, quorumType, messageTTL(50)),
		c.declare(toEnd, maxLength(0)),
		c.declare(deadLettersTo(r.rejected), messageTTL(briefMillis), maxLength(20)),
		c.declare(amqp.Table{"x-dead-letter-exchange": r.delayed}, messageTTL(1)),
	}
	return r
}

func (r relay) route(m crashMessage) (exchange, key string, headers amqp.Table) {
	headers = amqp.Table{"x-delay": 1 + m.hash()%500}
	if m.fanned() {
		return r.delayed, "", headers
	}
	return "", r.entries[m.hash()/3%len(r.entries)], headers
}

// rejectAll rejects until the connection is lost.
func rejectAll(sub consumer) {
	for d := range sub.deliveries {
		_ = d.Reject(false) // fails once the broker is gone
	}
}

// crashWhileMoving lets the load run for the given time after its first confirm, and kills the broker.
func (b *broker) crashWhileMoving(after time.Duration, r relay, p *crashPublisher) {
	b.t.Helper()
	var load sync.WaitGroup
	defer load.Wait()
	defer b.kill()

	sub, c, started := b.connect().consume(r.rejected), b.connect(), make(chan bool, 1)
	load.Go(func() { rejectAll(sub) })
	load.Go(func() { p.run(c, r.route, sync.OnceFunc(func() { started <- true })) })
	receive(b.t, started)
	time.Sleep(after)
	b.crash()
}

func TestRandomKillsLoseNoDeadLetterOrDelayedMessage(t *testing.T) {
	t.Parallel()
	b := startBroker(t, "--memory-budget", "16MiB", "--journal-limit", "16MiB", "--gc-min-records", "100")
	upTo, r := crashTimes(t), b.connect().relay()
	var p crashPublisher
	for round := range numberFromEnv(t, "E2E_CRASH_ROUNDS", volume(6, 3)) {
		b.crashWhileMoving(upTo(time.Second), r, &p)
		if round%2 == 1 {
			// This kill is meant to fall within recovery, or the moves that follow it.
			b.spawn()
			time.Sleep(upTo(200 * time.Millisecond))
			b.crash()
		}
		b.start()
	}

	missing := map[crashMessage]bool{}
	for _, m := range p.confirmed {
		missing[m] = true
	}
	go rejectAll(b.connect().consume(r.rejected))
	c := b.connect()
	must(t, c.Qos(2000, 0, false))
	arrivals := c.consume(r.end).deliveries
	for len(missing) > 0 {
		select {
		case d := <-arrivals:
			m := crashMessage(payloadID(d.Body))
			must(t, checkPayload(d.Body, uint64(m), m.size()))
			must(t, d.Ack(false))
			delete(missing, m)
		case <-time.After(patience):
			lost := map[string]int{}
			for m := range missing {
				exchange, key, _ := r.route(m)
				lost[exchange+key]++
			}
			t.Fatalf("lost confirmed messages, by entry: %v, on the routes %+v", lost, r)
		}
	}
	t.Logf("%d messages confirmed", len(p.confirmed))
}
