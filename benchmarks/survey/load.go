//go:build linux

package main

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// runFor is how long messages flow in one run.
const runFor = time.Second

// load has loadgen run a workload, and check every message of it.
func (b *bench) load(broker *rig.Broker, w loadgen.Workload) cost {
	w.Warmup, w.Duration = b.lasting(runFor/5), b.lasting(runFor)
	result := must(loadgen.Run(b.ctx, broker.URL, w, loadgen.Options{BrokerPID: broker.PID}))
	return cost{1 / result.MessagesPerSecond, result.BrokerCPUPerMessage.Seconds()}
}

// embedded measures a broker inside a program that leaves Go's runtime as it is.
func (b *bench) embedded() {
	brokers, table := b.withRabbit(b.hosted(""), rig.Options{}), b.contest("Embedded, for each message", perSecond)
	for _, name := range []string{"small", "large", "durable"} {
		w := must(loadgen.Preset(name))
		table.run(name, humanize.IBytes(uint64(w.Size)), brokers, func(broker *rig.Broker, _ int) cost {
			if w.Persistent {
				w.QueueType = brokers.syncing(broker)
			}
			return b.load(broker, w)
		})
	}
}

// disk measures confirms on a slow disk. At best, each sync confirms every publisher's whole window.
func (b *bench) disk() {
	b.table(fmt.Sprint("Syncs of ", slowSync, ": publishers"), "Unconfirmed, each", "Leveret", "Its CPU", "The limit", "Share of it")
	broker, w := b.hosted("--slow-disk"), must(loadgen.Preset("durable"))
	for _, shape := range [][2]int{{1, 1}, {64, 1}, {1, 500}, {4, 500}} {
		w.Publishers, w.Confirms = shape[0], shape[1]
		c := b.medians(pair{broker}, func(*rig.Broker, int) cost { return b.load(broker, w) })[0]
		limit := slowSync.Seconds() / float64(w.Publishers*w.Confirms)
		row(fmt.Sprint(w.Publishers), fmt.Sprint(w.Confirms), perSecond(c.clock), span(c.cpu), perSecond(limit), fmt.Sprintf("%.0f%%", 100*limit/c.clock))
	}
}
