package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/campaign"
)

type runCommand struct {
	URL string `required:"" env:"LOADGEN_URL" placeholder:"URL" help:"The broker, as amqp://user:password@host:port/vhost, or amqps:// for TLS. With leveret:// or leverets://, messages go by Leveret's native protocol, and with relay:// through the relay."`
	CA  string `name:"ca" placeholder:"FILE" help:"PEM certificates to trust for TLS, instead of the system's."`

	Flags        flags        `embed:""`
	StallTimeout stallTimeout `group:"Length" default:"${stall}" help:"Fail when messages are outstanding and nothing has moved for this long."`

	BrokerPID int  `group:"Output" name:"broker-pid" placeholder:"PID" help:"Also report the CPU time and memory of this local process (Linux)."`
	JSON      bool `group:"Output" help:"Print the result as JSON."`
	Quiet     bool `group:"Output" short:"q" help:"Show no progress."`
}

// A stallTimeout is a positive time.
type stallTimeout time.Duration

func (s *stallTimeout) UnmarshalText(text []byte) error {
	d, err := time.ParseDuration(string(text))
	if *s = stallTimeout(d); err == nil && d <= 0 {
		return errors.New("must be positive")
	}
	return err
}

// Run is called by kong, as every command's is.
func (c *runCommand) Run(ctx context.Context, out streams) error {
	display := newDisplay(out.stderr)
	w, opts, err := c.prepare(display)
	if err != nil {
		return mistake{err}
	}
	result, err := loadgen.Run(ctx, c.URL, w, opts)
	if display.clear(); err != nil {
		return err
	}
	return c.print(out.stdout, result)
}

func (c *runCommand) prepare(display display) (loadgen.Workload, loadgen.Options, error) {
	opts := loadgen.Options{StallTimeout: time.Duration(c.StallTimeout), BrokerPID: c.BrokerPID, Dedicated: true}
	if !c.Quiet {
		opts.Progress = display.show
	}
	w, err := c.Flags.workload()
	if err != nil {
		return w, opts, err
	}
	if opts.RootCAs, err = campaign.ReadCertificates(c.CA); err != nil {
		return w, opts, fmt.Errorf("--ca: %w", err)
	}
	return w, opts, loadgen.CheckRun(c.URL, w, opts)
}

func (c *runCommand) print(w io.Writer, result fmt.Stringer) error {
	if !c.JSON {
		_, err := fmt.Fprint(w, result)
		return err
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

type searchCommand struct {
	P99      time.Duration `name:"p99" required:"" placeholder:"1ms" help:"The latency that 99% of deliveries must keep to."`
	MaxRate  int           `placeholder:"N" help:"The highest rate to offer. By default, a run at full speed finds the scale."`
	MaxSteps int           `default:"${steps}" help:"The most rates to try."`
	MaxTime  time.Duration `default:"${search_time}" help:"Start no step after this long."`

	Step runCommand `embed:""`
}

// Run prints the steps that were made, even if a later one fails.
func (c *searchCommand) Run(ctx context.Context, out streams) error {
	display := newDisplay(out.stderr)
	goal := loadgen.SearchOptions{P99: c.P99, MaxRate: c.MaxRate, MaxSteps: c.MaxSteps, MaxTime: c.MaxTime}
	w, opts, err := c.Step.prepare(display)
	if c.Step.Flags.Rate != nil {
		err = errors.New("a search sets the rate itself; --max-rate bounds it")
	}
	if err = cmp.Or(err, campaign.CheckSearch(w, goal)); err != nil {
		return mistake{err}
	}
	run, err := campaign.Search(ctx, w, goal, func(w loadgen.Workload) (loadgen.Result, error) {
		return loadgen.Run(ctx, c.Step.URL, w, opts)
	})
	if display.clear(); len(run.Search.Steps) > 0 {
		err = errors.Join(err, c.Step.print(out.stdout, run.Search))
	}
	if err == nil && run.Search.Rate == 0 {
		return errors.New("no rate held")
	}
	return err
}
