//go:build linux

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/loadgen"
)

// repeatFor is how long a short operation is repeated in one run.
const repeatFor = 200 * time.Millisecond

// A cost is the seconds that one operation takes, on the clock and of the broker's CPU.
type cost struct{ clock, cpu float64 }

// costOf measures some work, which returns its number of operations.
func costOf(broker *rig.Broker, work func() int) cost {
	before, start := must(loadgen.ProcessCPU(broker.PID)), time.Now()
	count := float64(work())
	return cost{time.Since(start).Seconds() / count, (must(loadgen.ProcessCPU(broker.PID)) - before).Seconds() / count}
}

func once(broker *rig.Broker, operation func()) cost {
	return costOf(broker, func() int {
		operation()
		return 1
	})
}

func (b *bench) repeated(broker *rig.Broker, operation func()) cost {
	return costOf(broker, func() (count int) {
		for start := time.Now(); count == 0 || time.Since(start) < b.lasting(repeatFor); count++ {
			operation()
		}
		return count
	})
}

// A trial is one run on one broker.
type trial func(broker *rig.Broker, run int) cost

// medians gives the brokers their runs in turn.
func (b *bench) medians(brokers []*rig.Broker, try trial) (costs []cost) {
	clocks, cpus := make([][]float64, len(brokers)), make([][]float64, len(brokers))
	for run := range b.Runs {
		for i, broker := range brokers {
			c := try(broker, run)
			clocks[i], cpus[i] = append(clocks[i], c.clock), append(cpus[i], c.cpu)
		}
	}
	for i := range brokers {
		costs = append(costs, cost{median(clocks[i]), median(cpus[i])})
	}
	return costs
}

// A pair is a Leveret, and then a RabbitMQ if there is one.
type pair []*rig.Broker

func (b *bench) withRabbit(leveret *rig.Broker, opts rig.Options) pair {
	if b.RabbitMQ == "" {
		return pair{leveret}
	}
	return pair{leveret, b.rabbitWith(opts)}
}

func (p pair) isRabbit(broker *rig.Broker) bool { return broker != p[0] }

// syncing is the type of queue that syncs before it confirms.
func (p pair) syncing(broker *rig.Broker) string {
	if p.isRabbit(broker) {
		return "quorum"
	}
	return "classic"
}

// A contest is a table of costs. It prints each row as soon as it has it.
type contest struct {
	*bench
	pace func(seconds float64) string
	// smaller has Leveret's last cost for each measure, which may come again at a larger size.
	smaller map[string]cost
}

func (b *bench) contest(heading string, pace func(seconds float64) string) *contest {
	b.table(heading, "Size", "Leveret", "Its CPU", "RabbitMQ", "Its CPU", "Speed", "CPU", "Leveret's growth")
	return &contest{b, pace, map[string]cost{}}
}

func (c *contest) run(measure, size string, brokers pair, try trial) {
	costs := c.medians(brokers, try)
	ours, theirs, growth := costs[0], make([]string, 4), ""
	if len(costs) > 1 {
		peer := costs[1]
		theirs = []string{c.pace(peer.clock), span(peer.cpu), fmt.Sprintf("%.1fx", peer.clock/ours.clock), fmt.Sprintf("1/%.1f", peer.cpu/ours.cpu)}
	}
	if before, ok := c.smaller[measure]; ok {
		growth = fmt.Sprintf("%.1fx", ours.clock/before.clock)
	}
	c.smaller[measure] = ours
	row(measure, size, c.pace(ours.clock), span(ours.cpu), strings.Join(theirs, " | "), growth)
}

// repeat is run for a short operation that leaves the broker as it was.
func (c *contest) repeat(measure, size string, brokers pair, operation func(*rig.Broker)) {
	c.run(measure, size, brokers, func(broker *rig.Broker, _ int) cost {
		return c.repeated(broker, func() { operation(broker) })
	})
}

func span(seconds float64) string {
	value, prefix := humanize.ComputeSI(seconds)
	return fmt.Sprintf("%.3g %ss", value, prefix)
}

func perSecond(seconds float64) string { return humanize.Comma(int64(1/seconds)) + "/s" }

func counted(count int, things string) string { return humanize.Comma(int64(count)) + " " + things }

// same fails unless a result is what it should be.
func same[T comparable](what string, got, want T) {
	if got != want {
		check(fmt.Errorf("%s: got %v, want %v", what, got, want))
	}
}
