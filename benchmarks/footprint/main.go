//go:build linux

// Footprint measures what deep backlogs, many queues and idle connections cost
// Leveret, beside RabbitMQ where a figure has a peer, and prints a Markdown table.
//
// Run it pinned to a CPU other than the brokers'. It needs taskset, about 8 GB of
// disk, and a limit of more than 10,000 open files.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/rig"
)

type flags struct {
	Leveret  string   `default:"bin/leveret" help:"The leveret binary."`
	RabbitMQ string   `name:"rabbitmq" placeholder:"DIR" help:"Where RabbitMQ is installed. Without it, only Leveret is measured."`
	Parts    []string `default:"backlog,idle,deep,many,cold" enum:"backlog,idle,deep,many,cold" help:"What to measure."`
	Runs     int      `default:"3" help:"Runs of what is compared."`
	Scale    float64  `default:"1" help:"A factor for every number of messages, queues and connections."`

	Dir       string `default:"/var/tmp" help:"Where the brokers' data directories go. It must be on a disk."`
	BrokerCPU string `default:"0" help:"The brokers' CPU."`
}

// A bench is one invocation. Its methods panic with a failure, which ends the part.
type bench struct {
	flags
	ctx     context.Context
	brokers []*rig.Broker
	links   []*link
}

type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// caught returns the failure of some work.
func caught(work func()) (err error) {
	defer func() {
		p := recover()
		if f, ok := p.(failure); ok {
			err = f.error
		} else if p != nil {
			panic(p)
		}
	}()
	work()
	return nil
}

func main() {
	var b bench
	cli := kong.Parse(&b.flags, kong.Name("footprint"))
	runtime.GOMAXPROCS(4) // or a goroutine that moves messages would hold up one that times them
	var stop func()
	b.ctx, stop = signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	fmt.Println("| Measure | Leveret | Compared with |\n| --- | --- | --- |")
	parts := map[string]func(){"backlog": b.backlog, "idle": b.idle, "deep": b.deep, "many": b.many, "cold": b.cold}
	for _, name := range b.Parts {
		cli.FatalIfErrorf(errors.Join(caught(parts[name]), caught(b.clear)), name)
	}
}

func (b *bench) scaled(count int) int { return max(int(float64(count)*b.Scale), 1) }

func (b *bench) leveret(flags ...string) *rig.Broker {
	b.brokers = append(b.brokers, must(rig.StartLeveret(b.ctx, b.Leveret, rig.Options{Dir: b.Dir, CPUs: b.BrokerCPU, Flags: strings.Join(flags, " ")})))
	return b.brokers[len(b.brokers)-1]
}

func (b *bench) rabbit() *rig.Broker {
	b.brokers = append(b.brokers, must(rig.StartRabbitMQ(b.ctx, b.RabbitMQ, rig.Options{Dir: b.Dir, CPUs: b.BrokerCPU})))
	return b.brokers[len(b.brokers)-1]
}

// clear closes all connections, and stops all brokers.
func (b *bench) clear() {
	b.hangUp()
	var errs []error
	for _, broker := range b.brokers {
		errs = append(errs, broker.End(syscall.SIGKILL), broker.Stop())
	}
	b.brokers = nil
	check(errors.Join(errs...))
}

func (b *bench) hangUp() {
	for _, l := range b.links {
		_ = l.socket.Close()
	}
	b.links = nil
}

func row(measure, ours, theirs string) { fmt.Printf("| %s | %s | %s |\n", measure, ours, theirs) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// compared prints two series of rates, of which the second may be empty.
func compared(measure string, ours, theirs []float64, them string) {
	rates := func(values []float64) string {
		return fmt.Sprintf("%.0f/s (%.0f-%.0f)", median(values), slices.Min(values), slices.Max(values))
	}
	if len(theirs) == 0 {
		row(measure, rates(ours), "")
		return
	}
	row(measure, rates(ours), fmt.Sprintf("%s: %s, so %.2fx", them, rates(theirs), median(ours)/median(theirs)))
}

func mib[N int | int64](bytes N) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
