//go:build linux

package main

import (
	"fmt"
	"syscall"
	"time"

	"github.com/leveretmq/leveret/internal/rig"
)

// idle measures connections and empty queues, each on a new broker.
func (b *bench) idle() {
	count := b.scaled(10_000)
	var connection, queue [2]string
	var declares [2][]float64
	each := func(broker *rig.Broker, work func(*rig.Broker)) string {
		b.connect(broker) // what the first client costs is not counted
		before := must(broker.Usage()).HeapBytes
		work(broker)
		time.Sleep(2 * time.Second)
		defer b.clear()
		return fmt.Sprintf("%.1f KiB", float64(must(broker.Usage()).HeapBytes-before)/1024/float64(count))
	}
	starts := []func() *rig.Broker{func() *rig.Broker { return b.leveret() }}
	if b.RabbitMQ != "" {
		starts = append(starts, b.rabbit)
	}
	for side, start := range starts {
		connection[side] = each(start(), func(broker *rig.Broker) {
			for range count {
				b.connect(broker)
			}
		})
	}
	for range b.Runs {
		for side, start := range starts {
			queue[side] = each(start(), func(broker *rig.Broker) {
				l := b.connect(broker)
				syscall.Sync() // or the first declares would wait behind the last broker's files
				declares[side] = append(declares[side], rate(count, func() {
					for _, name := range queueNames(count) {
						l.declare(name, "classic")
					}
				}))
			})
		}
	}
	row(fmt.Sprintf("Heap for an idle connection with a channel, of %d", count), connection[0], connection[1])
	row(fmt.Sprintf("Heap for an empty durable queue, of %d", count), queue[0], queue[1])
	compared("Declare those one by one", declares[0], declares[1], "RabbitMQ")
}

func queueNames(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("queue-", i))
	}
	return names
}

// many gives each of fifty thousand queues enough messages to have a file.
func (b *bench) many() {
	const perQueue, perSecond = 4, 50 << 10
	names, broker := queueNames(b.scaled(50_000)), b.leveret()
	const declarers = 50 // whose commits are shared
	declared := make(chan error, declarers)
	for i := range declarers {
		l := b.connect(broker)
		go func() {
			declared <- caught(func() {
				for ; i < len(names); i += declarers {
					l.declare(names[i], "classic")
				}
			})
		}()
	}
	for range declarers {
		check(<-declared)
	}
	var most rig.Usage
	watched := func(work func()) string {
		return b.beside(broker, func() {
			done := make(chan error, 1)
			go func() { done <- caught(work) }()
			for ; len(done) == 0; time.Sleep(100 * time.Millisecond) {
				u := must(broker.Usage())
				most = rig.Usage{HeapBytes: max(most.HeapBytes, u.HeapBytes), Descriptors: max(most.Descriptors, u.Descriptors), Mappings: max(most.Mappings, u.Mappings)}
			}
			check(<-done)
		})
	}

	publisher, body := b.connect(broker).confirming(), noise(1024)
	var filled float64
	trips := watched(func() {
		filled = rate(perQueue*len(names), func() { publisher.publish(perQueue*len(names), body, names...) })
	})
	row(fmt.Sprintf("Round trips while %d queues get %d KiB each, in turn and at full speed", len(names), perQueue), trips, fmt.Sprintf("the fill: %.0f/s", filled))
	time.Sleep(10 * time.Second) // for the last checkpoint of that

	busy := b.connect(broker)
	busy.declare("busy", "classic")
	busy.subscribe(window, "busy")
	row(fmt.Sprintf("Round trips after that, beside %d MiB a second that force checkpoints", perSecond>>10), watched(func() {
		const steps, step = 1000, perSecond / 100
		for i, start := 0, time.Now(); i < b.scaled(steps); i++ {
			time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / 100)))
			publisher.publish(step, body, "busy")
			busy.consume(step, true)
		}
	}), "")
	b.hangUp()
	row("Stop cleanly with those", timed(func() { check(broker.End(syscall.SIGTERM)) }).String(), "")
	row("Start again", timed(func() { check(broker.Restart(b.ctx)) }).String(), "")
	consumer := b.connect(broker).subscribe(perQueue, names...)
	var drained float64
	trips = watched(func() { drained = rate(perQueue*len(names), func() { consumer.consume(perQueue*len(names), false) }) })
	row("Round trips while they are all drained at once", trips, fmt.Sprintf("the drain: %.0f/s", drained))
	row("The most that it held", fmt.Sprintf("%d descriptors, %d mappings, %s", most.Descriptors, most.Mappings, mib(most.HeapBytes)), "")
}
