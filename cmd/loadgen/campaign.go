package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/leveretmq/leveret/internal/plain"
	"github.com/leveretmq/leveret/internal/version"
	"github.com/leveretmq/leveret/loadgen"
	"github.com/leveretmq/leveret/loadgen/campaign"
)

type campaignCommand struct {
	Source string `arg:"" name:"campaign" help:"A TOML file, or one that is built in: quick, full or stress."`
	Print  bool   `xor:"instead" help:"Print the campaign's file, to start your own from, and run nothing."`
	Check  bool   `xor:"instead" help:"Check the campaign, list its workloads, and run nothing."`

	Leveret   string `group:"Brokers" xor:"leveret" placeholder:"FILE" help:"The leveret binary. By default it is the one beside loadgen, or on the PATH."`
	RabbitMQ  string `group:"Brokers" xor:"rabbitmq,rival" name:"rabbitmq" placeholder:"DIR" help:"Where RabbitMQ is installed: the prefix of conda-forge's rabbitmq-server."`
	Against   string `group:"Brokers" xor:"rival" placeholder:"FILE" help:"Another leveret binary, as the baseline and the only rival."`
	URL       string `group:"Brokers" xor:"leveret,rabbitmq,rival,brokers" placeholder:"URL" help:"Run against this running broker alone."`
	BrokerPID int    `group:"Brokers" name:"broker-pid" placeholder:"PID" help:"Its process, for CPU time and memory (Linux)."`

	Groups    []string       `group:"Choosing" placeholder:"NAME" help:"Only these groups."`
	Workloads []string       `group:"Choosing" placeholder:"NAME" help:"Only these workloads."`
	Brokers   []string       `group:"Choosing" xor:"brokers" placeholder:"NAME" help:"Only these brokers."`
	Repeats   *int           `group:"Choosing" placeholder:"N" help:"Runs of each workload on each broker."`
	Warmup    *time.Duration `group:"Choosing" placeholder:"1s" help:"Time before each run is measured."`
	Duration  *time.Duration `group:"Choosing" placeholder:"4s" help:"Time that each run is measured."`

	Dir          string       `group:"Machine" default:"/var/tmp" help:"Where the brokers' data directories go. It must be on a disk."`
	AllowTmpfs   bool         `group:"Machine" help:"Accept a --dir that is in memory."`
	BrokerCPUs   string       `group:"Machine" xor:"pin-brokers" name:"broker-cpus" placeholder:"LIST" help:"The brokers' CPUs, such as 0 or 0-3. By default, the first."`
	LoadCPUs     string       `group:"Machine" xor:"pin-load" name:"load-cpus" placeholder:"LIST" help:"Loadgen's CPUs. By default, the last."`
	NoPin        bool         `group:"Machine" xor:"pin-brokers,pin-load" help:"Pin nothing."`
	StallTimeout stallTimeout `group:"Machine" default:"30s" help:"Fail a run when messages are outstanding and nothing has moved for this long."`

	Outputs        outputs `embed:"" group:"Output"`
	EnforceTargets bool    `group:"Output" help:"Also fail if a target is missed."`
	Quiet          bool    `group:"Output" short:"q" help:"Show no progress."`
}

// Run writes whatever was finished, however the campaign ends.
func (c *campaignCommand) Run(ctx context.Context, out streams) error {
	if c.Print {
		text, err := campaign.Text(c.Source)
		if err != nil {
			return mistake{err}
		}
		_, err = out.stdout.Write(text)
		return err
	}
	plan, err := c.plan()
	if err != nil {
		return mistake{err}
	}
	for _, notice := range plan.Notices {
		fmt.Fprintln(out.stderr, "loadgen:", plain.Text(notice))
	}
	runs, least := plan.Size()
	size := fmt.Sprintf("runs to make: %d, timed for %v in all", runs, least.Round(time.Second))
	results := plan.Results
	if c.Check {
		for _, g := range results.Groups {
			for _, in := range g.Cases {
				fmt.Fprintln(out.stdout, plain.Text(g.Name+"/"+in.Name))
			}
		}
		_, err := fmt.Fprintln(out.stdout, size)
		return err
	}

	results.Loadgen = version.String()
	display := newDisplay(out.stderr)
	host := c.host(display)
	host.Save = func() { _ = c.Outputs.save(results) } // The last save reports what is wrong.
	host.Log(size)
	err = plan.Run(ctx, host)
	if display.clear(); results.Started.IsZero() {
		return mistake{err}
	}
	host.Log("")
	err = errors.Join(err, c.Outputs.write(results, out.stdout))
	if failed := results.Failures(); failed > 0 {
		err = errors.Join(err, fmt.Errorf("%d of %d runs failed", failed, runs))
	}
	if missed := results.Missed(); missed > 0 && c.EnforceTargets {
		err = errors.Join(err, fmt.Errorf("targets missed: %d", missed))
	}
	return err
}

func (c *campaignCommand) plan() (*campaign.Plan, error) {
	if c.BrokerPID != 0 && c.URL == "" {
		return nil, errors.New("--broker-pid needs --url")
	}
	if err := c.Outputs.check(); err != nil {
		return nil, err
	}
	return campaign.Load(c.Source, campaign.Options{
		Syntax: newFlagSyntax(), Leveret: c.Leveret, RabbitMQ: c.RabbitMQ, Against: c.Against, URL: c.URL, PID: c.BrokerPID,
		Groups: c.Groups, Workloads: c.Workloads, Brokers: c.Brokers, Repeats: c.Repeats, Warmup: c.Warmup, Duration: c.Duration,
	})
}

// host shows a run's own progress only on a terminal, where it leaves no lines.
func (c *campaignCommand) host(display display) campaign.Host {
	return campaign.Host{
		Dir: c.Dir, AllowTmpfs: c.AllowTmpfs, BrokerCPUs: c.BrokerCPUs, LoadCPUs: c.LoadCPUs, NoPin: c.NoPin,
		StallTimeout: time.Duration(c.StallTimeout),
		Progress: func(p loadgen.Progress) {
			if display.terminal && !c.Quiet {
				display.show(p)
			}
		},
		Log: func(line string) {
			if !c.Quiet {
				display.clear()
				fmt.Fprintln(display.out, plain.Text(line))
			}
		},
	}
}
