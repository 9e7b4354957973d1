package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// These tests use raw connections, which unlike clients may last as long as a large run does.

const (
	scaleBodySize = 64

	// The broker keeps delayedBudgetCount messages pending within delayedBudget of memory.
	delayedBudget      = 200 * mib
	delayedBudgetCount = 5_000_000
)

// scatter maps ids evenly, and in no order, to the numbers below n.
func scatter(id uint64, n int) int { return crashMessage(id).hash() % n }

// delayMany publishes count messages to the exchange, each with the delay for its id.
func (b *broker) delayMany(exchange string, count int, delayMillis func(id uint64) int) {
	b.t.Helper()
	s := openRaw(b.t, b.uri).stream(&codec.BasicPublish{Exchange: []byte(exchange)}, scaleBodySize)
	s.properties = func(id uint64) []byte {
		headers := codec.Table{}.AppendInt("x-delay", int64(delayMillis(id)))
		return (&codec.PropertyValues{DeliveryMode: codec.Persistent, Headers: headers}).Append(nil)
	}
	s.publish(count)
}

// collect takes from the queue, in any order and once each, every step-th id below count.
func (b *broker) collect(queue string, count, step int) {
	b.t.Helper()
	r, seen := openRaw(b.t, b.uri), make([]bool, count)
	r.call(&codec.BasicConsume{Queue: []byte(queue), NoAck: true})
	for range (count + step - 1) / step {
		_, body := r.delivery()
		id := payloadID(body)
		if err := checkPayload(body, id, scaleBodySize); err != nil || id >= uint64(count) || id%uint64(step) != 0 || seen[id] {
			b.t.Fatalf("message %d is early, repeated or damaged: %v", id, err)
		}
		seen[id] = true
	}
	r.roundTrip()
	r.call(&codec.ChannelClose{})
}

func delayedScale(t *testing.T) (count, memory int) {
	t.Helper()
	count = numberFromEnv(t, "E2E_DELAYED", volume(100_000, 10_000))
	return count, max(delayedBudget, count*delayedBudget/delayedBudgetCount)
}

func TestManyPendingDelaysTakeLittleMemoryBeforeAndAfterARestart(t *testing.T) {
	t.Parallel()
	const briefEvery = 1000
	count, memory := delayedScale(t)
	b := startBroker(t)
	b.watchMemoryUpTo(memory)
	x, q := b.connect().delayedQueue()
	b.delayMany(x, count, func(id uint64) int {
		if id%briefEvery == 0 {
			return 1 + scatter(id, 1000)
		}
		return distantMillis + scatter(id, 24*distantMillis)
	})
	b.collect(q, count, briefEvery)

	b.stop()
	b.start()
	b.watchMemoryUpTo(memory)
	c := b.connect()
	c.send(x, "", withDelay("brief", briefMillis))
	c.consume(q).gets("brief")
}

func TestManyRandomDelaysEachEndOnce(t *testing.T) {
	t.Parallel()
	count, memory := delayedScale(t)
	b := startBroker(t, smallLimits...)
	b.watchMemoryUpTo(memory)
	x, q := b.connect().delayedQueue()
	spanMillis := max(1000, count/100)
	b.delayMany(x, count, func(id uint64) int { return 1 + scatter(id, spanMillis) })
	b.collect(q, count, 1)
}

// worstRoundTrip passes messages through a queue of its own until the context ends.
func worstRoundTrip(ctx context.Context, uri amqp.URI, queue string) (time.Duration, error) {
	conn, err := amqp.Dial(uri.String())
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(patience)) }()
	ch, err := conn.Channel()
	if err != nil {
		return 0, err
	}
	deliveries, err := ch.Consume(queue, "", true, false, false, false, nil)
	if err != nil {
		return 0, err
	}
	var worst time.Duration
	for tick := time.Tick(pollInterval); ctx.Err() == nil; <-tick {
		start := time.Now()
		if err := ch.Publish("", queue, false, false, amqp.Publishing{}); err != nil {
			return worst, err
		}
		select {
		case <-deliveries:
			worst = max(worst, time.Since(start))
		case <-time.After(patience):
			return worst, errors.New("the other queue stopped answering")
		}
	}
	return worst, nil
}

// watchNeighbor keeps the queue busy for the rest of the test, and logs how long it had to wait.
func (b *broker) watchNeighbor(queue string) {
	done := make(chan error)
	go func() {
		worst, err := worstRoundTrip(b.t.Context(), b.uri, queue)
		b.t.Logf("worst round trip through another queue: %v", worst)
		done <- err
	}()
	b.t.Cleanup(func() { must(b.t, <-done) })
}

func TestDeepBacklogExpiresByPriorityInBoundedMemory(t *testing.T) {
	t.Parallel()
	const levels = 4
	perLevel := numberFromEnv(t, "E2E_BACKLOG", volume(200_000, 20_000)) / levels
	b := startBroker(t, smallLimits...)
	b.watchMemory()
	c := b.connect()
	dead, neighbor := c.declare(), c.queue()
	q := c.declare(maxPriority(levels-1), deadLettersTo(dead))

	// Only the head expires, so one lasting message per priority holds back all behind it.
	for level := range levels {
		c.send("", q, ranked(fmt.Sprint("p", level))...)
	}
	s := openRaw(t, b.uri).stream(to(q), scaleBodySize)
	for level := levels - 1; level >= 0; level-- {
		properties := (&codec.PropertyValues{DeliveryMode: codec.Persistent, Priority: uint8(level), Expiration: []byte("1")}).Append(nil)
		s.properties = func(uint64) []byte { return properties }
		s.publish(perLevel)
	}
	r := openRaw(t, b.uri)
	ready := func() int {
		return int(r.call(&codec.QueueDeclare{Queue: []byte(q), Passive: true}).(*codec.QueueDeclareOk).MessageCount)
	}
	equal(t, "backlog", ready(), levels*(perLevel+1))

	b.watchNeighbor(neighbor)
	deadLetters := openRaw(t, b.uri).drain(dead, scaleBodySize)
	for level := levels - 1; level >= 0; level-- {
		r.call(&codec.BasicGet{Queue: []byte(q), NoAck: true})
		_, body := r.content()
		equal(t, "head", string(body), fmt.Sprint("p", level))
		deadLetters.consume(perLevel)
	}
	equal(t, "messages left", ready(), 0)
}
