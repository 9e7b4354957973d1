//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/leveretmq/leveret/codec"
)

// rest measures a broker whose connections each consume from an empty durable queue, and
// send only heartbeats: at the interval that the broker offers, and at amqp091-go's default.
func (b *bench) rest() {
	count := b.scaled(10_000)
	for _, interval := range []time.Duration{60 * time.Second, 10 * time.Second} {
		broker := b.leveret()
		b.api(broker, "POST", "definitions/%2F", definitionsOf(count, count))
		for _, queue := range queueNames(count) {
			l := b.connectBeating(broker, interval)
			l.call(&codec.BasicConsume{Queue: []byte(queue)}, &codec.BasicConsumeOk{})
			check(l.socket.SetDeadline(time.Time{}))
		}
		// Each client beats twice in the interval, and no two together, which is the dearest way.
		round, heartbeat := interval/2, codec.AppendHeartbeat(nil)
		beat := func(rounds int) {
			for i, start := 0, time.Now(); i < rounds*count; i++ {
				check(b.ctx.Err())
				time.Sleep(time.Until(start.Add(round * time.Duration(i+1) / time.Duration(count))))
				must(b.links[i%count].socket.Write(heartbeat))
			}
		}
		time.Sleep(2 * time.Second) // for what the setting up has left to do
		c := once(broker, func() { beat(max(int(10*time.Second/round), 1)) })
		holds(b.api(broker, "GET", "consumers?columns=consumer_tag", ""), "consumer_tag", count)
		row(fmt.Sprintf("CPU with %d idle queues, consumers and connections, and heartbeats of %.0f s", count, interval.Seconds()),
			fmt.Sprintf("%.2f%% of a core", 100*c.cpu/c.clock), "")
		b.clear()
	}
}
