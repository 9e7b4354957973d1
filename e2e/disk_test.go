package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/internal/rig"
)

const (
	// diskBound has room for the journal of smallLimits, a few segments and meta.db.
	diskBound = 56 * mib
	holdEvery = 1000
)

func (b *broker) diskUse() int64 {
	b.t.Helper()
	total, err := rig.DiskBytesIn(b.dir)
	must(b.t, err)
	return total
}

func (b *broker) awaitDiskWithinBound() {
	b.t.Helper()
	eventually(b.t, func() error {
		if use := b.diskUse(); use > diskBound {
			return fmt.Errorf("the data directory takes %d MiB, want at most %d", use/mib, diskBound/mib)
		}
		return nil
	})
}

// heldTraffic is several times diskBound.
func heldTraffic() (count, size int) {
	return volume(2_000_000, 200_000), volume(100, 600)
}

// checkHeldComeBack restarts the broker both ways, and expects just the held messages.
func (b *broker) checkHeldComeBack(queue string, count, size int) {
	b.t.Helper()
	for _, stop := range []func(){b.stop, b.crash} {
		stop()
		b.start()
		c := b.connect()
		equal(b.t, "message count", c.inspect(queue).Messages, count/holdEvery)
		sub := c.consume(queue)
		for id := 0; id < count; id += holdEvery {
			d := sub.next()
			must(b.t, checkPayload(d.Body, uint64(id), size))
			equal(b.t, "redelivered", d.Redelivered, true)
		}
		equal(b.t, "messages left", c.inspect(queue).Messages, 0)
	}
}

func TestHeldMessagesDoNotPinTheTrafficAroundThem(t *testing.T) {
	t.Parallel()
	const stages, step = 4, 5000
	count, size := heldTraffic()
	b := startBroker(t, smallLimits...)
	q := b.connect().durableQueue()
	publisher, consumer := openRaw(t, b.uri).stream(to(q), size), openRaw(t, b.uri).drain(q, size)
	consumer.holdEvery = holdEvery

	for range stages {
		for range count / stages / step {
			publisher.publish(step)
			consumer.consume(step)
		}
		b.awaitDiskWithinBound()
	}
	consumer.r.roundTrip()
	b.checkHeldComeBack(q, count, size)
}

func TestCopyGCFreesABacklogAroundHeldMessages(t *testing.T) {
	t.Parallel()
	count, size := heldTraffic()
	b := startBroker(t, smallLimits...)
	q := b.connect().durableQueue()
	openRaw(t, b.uri).stream(to(q), size).publish(count)
	if use := b.diskUse(); use <= diskBound {
		t.Fatalf("the backlog takes only %d MiB of disk", use/mib)
	}

	consumer := openRaw(t, b.uri).drain(q, size)
	consumer.holdEvery = holdEvery
	consumer.consume(count)
	consumer.r.roundTrip()

	b.awaitDiskWithinBound()
	eventually(t, func() error {
		for _, pass := range b.logged("segment gc") {
			if freed, _ := pass["freed_bytes"].(float64); freed > 0 && pass["duration"] != nil {
				return nil
			}
		}
		return errors.New("no GC pass has logged its duration and the bytes that it freed")
	})
	b.checkHeldComeBack(q, count, size)
}

func TestDiskIsFreedWhenMessagesGo(t *testing.T) {
	t.Parallel()
	sizes := slices.Concat(slices.Repeat([]int{32 * kib}, 2000), slices.Repeat([]int{4 * mib}, 16))
	for name, empty := range map[string]func(c *client, q string){
		"acked":   func(c *client, q string) { must(c.t, c.consume(q).getsSizes(sizes).Ack(true)) },
		"purged":  func(c *client, q string) { equal(c.t, "purged", c.purge(q), len(sizes)) },
		"deleted": func(c *client, q string) { equal(c.t, "deleted", c.deleteQueue(q), len(sizes)) },
	} {
		t.Run(name, func(t *testing.T) {
			b := startBroker(t, smallLimits...)
			c := b.connect()
			q := c.durableQueue()
			c.sendSizes("", q, amqp.Persistent, sizes)
			empty(c, q)
			b.awaitDiskWithinBound()
		})
	}
}
