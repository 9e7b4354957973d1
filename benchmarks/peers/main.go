// Peers runs the standard workloads against RabbitMQ and Leveret in turn, and
// prints their figures side by side as Markdown tables.
//
// Both brokers have their default settings and share one CPU, and loadgen has
// another. It needs Linux, two CPUs and taskset.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type flags struct {
	Leveret  string `default:"bin/leveret" help:"The leveret binary."`
	Loadgen  string `default:"bin/loadgen" help:"The loadgen binary."`
	RabbitMQ string `name:"rabbitmq" placeholder:"DIR" help:"Where RabbitMQ is installed: the prefix of conda-forge's rabbitmq-server."`

	Workloads []string      `default:"core,features" help:"The workloads to run, by name or by table: core or features."`
	Only      string        `enum:",leveret,rabbitmq" default:"" placeholder:"BROKER" help:"Run one broker only: leveret or rabbitmq."`
	Native    bool          `help:"Also run Leveret by its native protocol, and compare that with AMQP in a further table."`
	Runs      int           `default:"3" help:"Runs of each workload on each broker."`
	Warmup    time.Duration `default:"1s" help:"Time before each run is measured."`
	Duration  time.Duration `placeholder:"TIME" help:"Time that each run is measured: 4s for core workloads and 2s for features by default."`

	Dir       string `default:"/var/tmp" help:"Where the brokers' data directories go. It must be on a disk."`
	BrokerCPU string `default:"0" help:"The brokers' CPU."`
	LoadCPU   string `default:"1" help:"Loadgen's CPU."`
}

// Validate is called by kong.
func (f *flags) Validate() error {
	switch {
	case f.Runs < 1:
		return errors.New("--runs must be at least 1")
	case f.Duration < 0:
		return errors.New("--duration must be positive")
	case f.Native && f.Only == "rabbitmq":
		return errors.New("--native needs Leveret")
	case f.RabbitMQ == "" && f.Only != "leveret":
		return errors.New("give --rabbitmq=DIR, or --only=leveret")
	}
	return nil
}

func main() {
	var f flags
	cli := kong.Parse(&f, kong.Name("peers"), kong.Description("Compare Leveret with RabbitMQ on the standard workloads."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, f)
	stop()
	cli.FatalIfErrorf(err)
}

// run prints the workloads that were completed, even if a later one fails.
func run(ctx context.Context, f flags) (err error) {
	suites, err := chooseSuites(f.Workloads)
	if err != nil {
		return err
	}
	if _, err := exec.LookPath(f.Loadgen); err != nil {
		return err
	}
	filesystem, err := diskFilesystem(f.Dir)
	if err != nil {
		return err
	}
	c := comparison{flags: f}
	defer func() { err = errors.Join(err, c.stop()) }()
	for _, s := range suites {
		duration := cmp.Or(f.Duration, s.duration)
		rows, err := c.measureAll(ctx, s.workloads, duration)
		if len(rows) > 0 {
			fmt.Println(table(s.heading, rows))
			if f.Native {
				fmt.Println(nativeTable(s.heading, rows))
			}
			fmt.Printf("%s. %s, %s. Median of %d runs of %v, with their range; brokers on CPU %s, loadgen on CPU %s.\n\n",
				rows[0].versions(), describeMachine(), filesystem, f.Runs, duration, f.BrokerCPU, f.LoadCPU)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
