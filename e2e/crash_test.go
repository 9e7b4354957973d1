package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	crashPublishers = 3
	crashWindow     = 200 // unconfirmed messages per publisher
	crashExchange   = "amq.fanout"
)

// The first queue is published to by name, and the others through crashExchange.
var crashQueues = []string{"direct", "fanout", "fanout with a backlog"}

// A crashMessage is a publisher, in the top byte, and its count of messages so
// far. All else about the message follows from that.
type crashMessage uint64

func (m crashMessage) publisher() int { return int(m >> 56) }

func (m crashMessage) String() string {
	return fmt.Sprintf("message %d of publisher %d", uint64(m<<8>>8), m.publisher())
}

func (m crashMessage) hash() int    { return int(uint64(m) * 0x9E3779B97F4A7C15 >> 33) }
func (m crashMessage) fanned() bool { return m.hash()%3 == 0 }

func (m crashMessage) goesTo(queue string) bool { return m.fanned() == (queue != crashQueues[0]) }

// size is mostly small, at times that of a shared body, and rarely that of a blob.
func (m crashMessage) size() int {
	switch h := m.hash(); {
	case h%2003 == 0:
		return mib + h%mib
	case h%251 == 0:
		return 60*kib + h%(140*kib)
	case h%11 == 0:
		return kib + h%(8*kib)
	default:
		return payloadIDSize + h%500
	}
}

// A crashPublisher remembers, across crashes, what was confirmed to it.
type crashPublisher struct {
	last      crashMessage
	confirmed []crashMessage
}

// A crashRoute says where a message is published, and with which headers.
type crashRoute func(crashMessage) (exchange, key string, headers amqp.Table)

func directOrFanned(m crashMessage) (exchange, key string, headers amqp.Table) {
	if m.fanned() {
		exchange = crashExchange
	}
	return exchange, crashQueues[0], nil
}

// run publishes until the connection is lost, and calls started at the first confirm.
func (p *crashPublisher) run(c *client, route crashRoute, started func()) {
	type pending struct {
		message crashMessage
		confirm *amqp.DeferredConfirmation
	}
	window := make(chan pending, crashWindow)
	go func() {
		defer close(window)
		for {
			p.last++
			exchange, key, headers := route(p.last)
			confirm, err := c.PublishWithDeferredConfirm(exchange, key, false, false,
				amqp.Publishing{DeliveryMode: amqp.Persistent, Headers: headers, Body: payload(uint64(p.last), p.last.size())})
			if err != nil {
				return
			}
			window <- pending{p.last, confirm}
		}
	}()
	for sent := range window {
		if sent.confirm.Wait() {
			p.confirmed = append(p.confirmed, sent.message)
			started()
		}
	}
}

// A crashLedger remembers, across crashes, what one queue has delivered.
type crashLedger struct {
	queue            string
	delivered, acked map[crashMessage]bool
	// newest is the last message of each publisher that was delivered for the first time.
	newest [crashPublishers]crashMessage
	// previous is the last message of each publisher since the broker started.
	previous [crashPublishers]crashMessage
}

func (l *crashLedger) record(d amqp.Delivery, ack bool) error {
	m := crashMessage(payloadID(d.Body))
	if err := checkPayload(d.Body, uint64(m), m.size()); err != nil {
		return fmt.Errorf("queue %q: %w", l.queue, err)
	}
	p, repeated := m.publisher(), l.delivered[m]
	switch {
	case !m.goesTo(l.queue):
		return fmt.Errorf("queue %q got %v, which was not routed to it", l.queue, m)
	case m <= l.previous[p]:
		return fmt.Errorf("queue %q delivered %v after %v", l.queue, m, l.previous[p])
	case !repeated && m < l.newest[p]:
		return fmt.Errorf("queue %q delivered %v only after %v and a crash", l.queue, m, l.newest[p])
	case repeated && !d.Redelivered:
		return fmt.Errorf("queue %q repeated %v without marking it redelivered", l.queue, m)
	}
	l.previous[p], l.newest[p] = m, max(m, l.newest[p])
	l.delivered[m] = true
	l.acked[m] = l.acked[m] || ack
	return nil
}

// run consumes until the connection is lost. It leaves some messages unacked,
// so that segments are copied, not just dropped.
func (l *crashLedger) run(t *testing.T, sub consumer) {
	failed := false
	for d := range sub.deliveries {
		ack := d.DeliveryTag%97 != 0
		if err := l.record(d, ack); err != nil && !failed {
			failed = true
			t.Error(err)
		}
		if ack {
			_ = d.Ack(false) // fails once the broker is killed
		}
	}
}

// finish empties the queue, and checks that every confirmed message was acked
// at some time: one that was only delivered had to come back.
func (l *crashLedger) finish(c *client, publishers []*crashPublisher) {
	c.t.Helper()
	l.previous = [crashPublishers]crashMessage{}
	count := c.inspect(l.queue).Messages
	must(c.t, c.Qos(2000, 0, false))
	sub := c.consume(l.queue)
	for range count {
		d := sub.next()
		must(c.t, l.record(d, true))
		must(c.t, d.Ack(false))
	}
	equal(c.t, "messages left", c.inspect(l.queue).Messages, 0)

	for _, p := range publishers {
		for _, m := range p.confirmed {
			if m.goesTo(l.queue) && !l.acked[m] {
				c.t.Fatalf("queue %q lost confirmed %v (delivered before: %t)", l.queue, m, l.delivered[m])
			}
		}
	}
}

func numberFromEnv(t *testing.T, name string, otherwise int) int {
	t.Helper()
	text := os.Getenv(name)
	if text == "" {
		return otherwise
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

// crashTimes returns a seeded source of durations below a limit.
func crashTimes(t *testing.T) func(limit time.Duration) time.Duration {
	t.Helper()
	seed := numberFromEnv(t, "E2E_CRASH_SEED", rand.IntN(1<<30))
	t.Logf("E2E_CRASH_SEED=%d", seed)
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	return func(limit time.Duration) time.Duration { return time.Duration(random.Int64N(int64(limit))) }
}

// crashUnderLoad lets the load run for the given time after its first confirm, and kills the broker.
func (b *broker) crashUnderLoad(after time.Duration, publishers []*crashPublisher, ledgers []*crashLedger) {
	b.t.Helper()
	var load sync.WaitGroup
	// On a failure too, the load ends with the broker, and before the test does.
	defer load.Wait()
	defer b.kill()

	for _, l := range ledgers {
		c := b.connect()
		must(b.t, c.Qos(2000, 0, false))
		sub := c.consume(l.queue)
		l.previous = [crashPublishers]crashMessage{}
		load.Go(func() { l.run(b.t, sub) })
	}
	started := make(chan bool, 1)
	announce := sync.OnceFunc(func() { started <- true })
	for _, p := range publishers {
		c := b.connect()
		load.Go(func() { p.run(c, directOrFanned, announce) })
	}
	receive(b.t, started)
	time.Sleep(after)
	b.crash()
}

func TestRandomKillsUnderLoadLoseNoConfirmedMessage(t *testing.T) {
	t.Parallel()
	killUnderLoad(t, "sync", volume(10, 4))
}

func TestAKillLosesNothingThatWasConfirmedBeforeItsSync(t *testing.T) {
	t.Parallel()
	killUnderLoad(t, "write", volume(3, 2))
}

func killUnderLoad(t *testing.T, confirmAfter string, rounds int) {
	b := startBroker(t, "--memory-budget", "16MiB", "--journal-limit", "16MiB", "--gc-min-records", "100", "--confirm-after", confirmAfter)
	upTo := crashTimes(t)

	var publishers []*crashPublisher
	for i := range crashPublishers {
		publishers = append(publishers, &crashPublisher{last: crashMessage(i) << 56})
	}
	var ledgers []*crashLedger
	c := b.connect()
	for i, q := range crashQueues {
		_, err := c.QueueDeclare(q, true, false, false, false, nil)
		must(t, err)
		if i > 0 {
			c.bind(q, crashExchange, "")
		}
		ledgers = append(ledgers, &crashLedger{queue: q, delivered: map[crashMessage]bool{}, acked: map[crashMessage]bool{}})
	}

	passes := 0
	for round := range numberFromEnv(t, "E2E_CRASH_ROUNDS", rounds) {
		consuming := ledgers
		if round%3 != 2 {
			consuming = ledgers[:len(ledgers)-1]
		}
		b.crashUnderLoad(upTo(2*time.Second), publishers, consuming)
		if t.Failed() {
			t.Fatalf("in round %d", round+1)
		}
		passes += len(b.logged("segment gc"))

		if round%2 == 1 {
			// This kill is meant to fall within recovery.
			b.spawn()
			time.Sleep(upTo(100 * time.Millisecond))
			b.crash()
		}
		b.start()
	}

	for _, l := range ledgers {
		l.finish(b.connect(), publishers)
	}
	confirmed := 0
	for _, p := range publishers {
		confirmed += len(p.confirmed)
	}
	t.Logf("%d messages confirmed, %d GC passes", confirmed, passes)
}
