//go:build linux

package main

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/rig"
)

const backlogBodyBytes = 256

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start).Round(10 * time.Microsecond)
}

func rate(count int, work func()) float64 { return float64(count) / timed(work).Seconds() }

// backlog fills a queue and then drains it, on each broker in turn.
func (b *bench) backlog() {
	count := b.scaled(500_000)
	var fills, drains [2][]float64
	measure := func(side int, broker *rig.Broker, kind string) {
		l := b.connect(broker)
		l.declare("q", kind)
		l.confirming()
		fills[side] = append(fills[side], rate(count, func() { l.publish(count, noise(backlogBodyBytes), "q") }))
		drains[side] = append(drains[side], rate(count, func() { b.connect(broker).subscribe(window, "q").consume(count, true) }))
		b.clear()
	}
	for range b.Runs {
		if measure(0, b.leveret(), "classic"); b.RabbitMQ != "" {
			measure(1, b.rabbit(), "quorum")
		}
	}
	compared(fmt.Sprintf("Fill a backlog of %d", count), fills[0], fills[1], "a quorum queue")
	compared("Drain it", drains[0], drains[1], "a quorum queue")
}

// deep queues twenty million messages, and then restarts, drains, purges and deletes.
func (b *bench) deep() {
	count, broker := b.scaled(20_000_000), b.leveret()
	fill := func(stages ...int) {
		l := b.connect(broker)
		l.declare("q", "classic")
		l.confirming()
		for _, stage := range stages {
			l.publish(stage-int(l.published), noise(backlogBodyBytes), "q")
			if len(stages) > 1 {
				row(fmt.Sprintf("Heap with %d queued", stage), mib(must(broker.Usage()).HeapBytes), "")
			}
		}
	}
	fill(count/10, count/2, count)

	var peer string
	if b.RabbitMQ != "" {
		var rabbit *rig.Broker
		peer = fmt.Sprint("an empty RabbitMQ: ", timed(func() { rabbit = b.rabbit() }))
		check(rabbit.Stop())
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		b.hangUp()
		check(broker.End(signal))
		row("Restart to the first delivery, after "+unix.SignalName(signal), timed(func() {
			check(broker.Restart(b.ctx))
			b.connect(broker).subscribe(1, "q").consume(1, false)
		}).String(), peer)
	}
	b.hangUp()
	row("Heap after that", mib(must(broker.Usage()).HeapBytes), "")

	chill(broker)
	var drained float64
	trips := b.beside(broker, func() {
		drained = rate(count/4, func() { b.connect(broker).subscribe(window, "q").consume(count/4, true) })
	})
	row("Round trips through another queue during a cold drain", trips, fmt.Sprintf("the drain: %.0f/s", drained))
	b.hangUp()

	var purged codec.QueuePurgeOk
	l := b.connect(broker)
	took := timed(func() { l.call(&codec.QueuePurge{Queue: []byte("q")}, &purged) })
	row(fmt.Sprint("Purge ", purged.MessageCount), took.String(), "")
	fill(count)
	took = timed(func() { l.call(&codec.QueueDelete{Queue: []byte("q")}, &codec.QueueDeleteOk{}) })
	row(fmt.Sprint("Delete ", count), took.String(), "")
}

// chill takes a broker's files out of the page cache.
func chill(broker *rig.Broker) {
	unix.Sync()
	check(broker.EachFile(func(path string, _ int64) error {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED)
	}))
}

// beside describes the round trips of confirmed messages, one a millisecond, during some work.
func (b *bench) beside(broker *rig.Broker, work func()) string {
	publisher := b.connect(broker)
	publisher.declare("beside", "classic")
	publisher.confirming()
	consumer, body := b.connect(broker).subscribe(1, "beside"), noise(backlogBodyBytes)
	var trips []time.Duration
	done, result := make(chan struct{}), make(chan error, 1)
	go func() {
		result <- caught(func() {
			for ; ; time.Sleep(time.Millisecond) {
				trips = append(trips, timed(func() {
					publisher.publish(1, body, "beside")
					consumer.consume(1, false)
				}))
				select {
				case <-done:
					return
				default:
				}
			}
		})
	}()
	err := caught(work)
	close(done)
	check(<-result)
	check(err)
	_ = consumer.socket.Close()
	slices.Sort(trips)
	return fmt.Sprintf("p50 %v, p99 %v, worst %v", trips[len(trips)/2], trips[len(trips)*99/100], trips[len(trips)-1])
}

// cold compares a backlog of JSON with and without compression.
func (b *bench) cold() {
	count := b.scaled(3_000_000)
	var drains [2][]float64
	var disk [2]int64
	var bodyBytes int64
	for range b.Runs {
		for side, compression := range []string{"zstd", "off"} {
			broker, order := b.leveret("--compression", compression), orders()
			l := b.connect(broker)
			l.declare("q", "classic")
			bodyBytes = 0
			l.confirming().publish(count, func(dst []byte, number uint64) []byte {
				dst = order(dst, number)
				bodyBytes += int64(len(dst))
				return dst
			}, "q")
			for before := int64(0); disk[side] != before || before == 0; disk[side] = must(broker.DiskBytes()) {
				before = must(broker.DiskBytes())
				time.Sleep(3 * time.Second)
			}
			chill(broker)
			drains[side] = append(drains[side], rate(count, func() { b.connect(broker).subscribe(window, "q").consume(count, true) }))
			b.clear()
		}
	}
	row(fmt.Sprintf("Data directory with %d JSON messages", count), mib(disk[0]),
		fmt.Sprintf("uncompressed: %s, so %.2f; their bodies: %s, so %.2f", mib(disk[1]), float64(disk[0])/float64(disk[1]), mib(bodyBytes), float64(disk[0])/float64(bodyBytes)))
	compared("Drain it from a cold page cache", drains[0], drains[1], "uncompressed")
}
