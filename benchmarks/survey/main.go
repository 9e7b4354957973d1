//go:build linux

// Survey measures what loadgen does not, beside RabbitMQ where a figure has a peer,
// and prints Markdown tables: the footprint of deep backlogs, many queues and idle
// connections, and the speed of client libraries, HTTP, the commands, an embedded
// broker and a slow disk.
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
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/rig"
)

type flags struct {
	Leveret  string   `default:"bin/leveret" help:"The leveret binary."`
	RabbitMQ string   `name:"rabbitmq" placeholder:"DIR" help:"Where RabbitMQ is installed. Without it, only Leveret is measured."`
	Python   string   `default:"python3" help:"A Python that has pika."`
	Parts    []string `required:"" enum:"backlog,idle,rest,deep,many,cold,clients,management,data,embedded,disk" help:"What to measure: ${enum}."`
	Runs     int      `default:"3" help:"Runs of what is compared."`
	Scale    float64  `default:"1" help:"A factor for every number of messages, queues and connections, and below 1 for the length of runs."`

	Dir       string `default:"/var/tmp" help:"Where the brokers' data directories go. It must be on a disk."`
	BrokerCPU string `default:"0" help:"The brokers' CPU."`
}

// A bench is one invocation. Its methods panic with a failure, which ends the part.
type bench struct {
	flags
	ctx     context.Context
	brokers []*rig.Broker
	links   []*link
	heading string // of the table that is being printed
	answer  []byte // the last over HTTP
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
	var commands struct {
		Measure flags `cmd:"" default:"withargs" help:"Measure. This is the default."`
		Serve   host  `cmd:"" hidden:""`
	}
	cli := kong.Parse(&commands, kong.Name("survey"))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if cli.Command() == "serve" {
		cli.FatalIfErrorf(commands.Serve.serve(ctx))
		return
	}
	b := bench{flags: commands.Measure, ctx: ctx}
	footprint := map[string]func(){"backlog": b.backlog, "idle": b.idle, "rest": b.rest, "deep": b.deep, "many": b.many, "cold": b.cold}
	interfaces := map[string]func(){"clients": b.clients, "management": b.management, "data": b.data, "embedded": b.embedded, "disk": b.disk}
	for _, name := range b.Parts {
		part := interfaces[name]
		if runtime.SetDefaultGOMAXPROCS(); part == nil {
			runtime.GOMAXPROCS(4) // or a goroutine that moves messages would hold up one that times them
			b.table("Measure", "Leveret", "Compared with")
			part = footprint[name]
		}
		cli.FatalIfErrorf(errors.Join(caught(part), caught(b.clear)), name)
	}
}

func (b *bench) scaled(count int) int { return max(int(float64(count)*b.Scale), 1) }

func (b *bench) lasting(d time.Duration) time.Duration {
	return time.Duration(float64(d) * min(b.Scale, 1))
}

func (b *bench) leveret(flags ...string) *rig.Broker {
	return b.launch(b.Leveret, strings.Join(flags, " "))
}

func (b *bench) launch(binary, flags string) *rig.Broker {
	b.brokers = append(b.brokers, must(rig.StartLeveret(b.ctx, binary, rig.Options{Dir: b.Dir, CPUs: b.BrokerCPU, Flags: flags})))
	return b.brokers[len(b.brokers)-1]
}

func (b *bench) rabbit() *rig.Broker { return b.rabbitWith(rig.Options{}) }

func (b *bench) rabbitWith(opts rig.Options) *rig.Broker {
	opts.Dir, opts.CPUs = b.Dir, b.BrokerCPU
	b.brokers = append(b.brokers, must(rig.StartRabbitMQ(b.ctx, b.RabbitMQ, opts)))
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

// table starts a table, unless the last one has the same columns.
func (b *bench) table(columns ...string) {
	if heading := strings.Join(columns, " | "); heading != b.heading {
		b.heading = heading
		fmt.Printf("\n| %s |\n|%s\n", heading, strings.Repeat(" --- |", len(columns)))
	}
}

func row(cells ...string) { fmt.Printf("| %s |\n", strings.Join(cells, " | ")) }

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
