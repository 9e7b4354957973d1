// Peers runs the standard workloads against RabbitMQ and Leveret in turn, and
// prints their figures side by side as a Markdown table.
//
// Both brokers have their default settings and share one CPU, and loadgen has
// another. It needs Linux, two CPUs and taskset.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/loadgen"
)

type flags struct {
	Leveret  string `default:"bin/leveret" help:"The leveret binary."`
	Loadgen  string `default:"bin/loadgen" help:"The loadgen binary."`
	RabbitMQ string `name:"rabbitmq" placeholder:"DIR" help:"Where RabbitMQ is installed: the prefix of conda-forge's rabbitmq-server."`

	Workloads []string      `placeholder:"NAME" help:"The workloads to run; all ten by default."`
	Only      string        `enum:",leveret,rabbitmq" default:"" placeholder:"BROKER" help:"Run one broker only: leveret or rabbitmq."`
	Runs      int           `default:"3" help:"Runs of each workload on each broker."`
	Warmup    time.Duration `default:"1s" help:"Time before each run is measured."`
	Duration  time.Duration `default:"4s" help:"Time that each run is measured."`

	Dir       string `default:"/var/tmp" help:"Where the brokers' data directories go. It must be on a disk."`
	BrokerCPU string `default:"0" help:"The brokers' CPU."`
	LoadCPU   string `default:"1" help:"Loadgen's CPU."`
}

// Validate is called by kong.
func (f *flags) Validate() error {
	switch {
	case f.Runs < 1:
		return errors.New("--runs must be at least 1")
	case f.RabbitMQ == "" && f.Only != "leveret":
		return errors.New("give --rabbitmq=DIR, or --only=leveret")
	}
	return nil
}

func (f *flags) workloads() ([]loadgen.Workload, error) {
	if len(f.Workloads) == 0 {
		return loadgen.Presets(), nil
	}
	var chosen []loadgen.Workload
	for _, name := range f.Workloads {
		w, err := loadgen.Preset(name)
		if err != nil {
			return nil, err
		}
		chosen = append(chosen, w)
	}
	return chosen, nil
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
	workloads, err := f.workloads()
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
	if err := c.start(ctx); err != nil {
		return err
	}

	var rows []row
	for _, w := range workloads {
		var r row
		if r, err = c.measure(ctx, w); err != nil {
			break
		}
		rows = append(rows, r)
	}
	if len(rows) > 0 {
		fmt.Println(table(rows))
		fmt.Printf("%s. %s, %s. Median of %d runs of %v, with their range; brokers on CPU %s, loadgen on CPU %s.\n",
			rows[0].versions(), describeMachine(), filesystem, f.Runs, f.Duration, f.BrokerCPU, f.LoadCPU)
	}
	return err
}
