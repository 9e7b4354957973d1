package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/leveretmq/leveret/internal/plain"
	"github.com/leveretmq/leveret/loadgen/report"
)

type reportCommand struct {
	Files   []string `arg:"" name:"results" help:"Results in JSON. A workload in a later file replaces the same in an earlier one."`
	Groups  []string `placeholder:"NAME" help:"Only these groups."`
	Outputs outputs  `embed:""`
}

func (c *reportCommand) Run(out streams) error {
	results, err := report.Load(c.Files[0])
	if err = cmp.Or(err, c.Outputs.check()); err != nil {
		return mistake{err}
	}
	for _, path := range c.Files[1:] {
		later, err := report.Load(path)
		if err != nil {
			return mistake{err}
		}
		replaced, err := results.Merge(later)
		if err != nil {
			return mistake{fmt.Errorf("%s: %w", path, err)}
		}
		for _, name := range replaced {
			fmt.Fprintln(out.stderr, plain.Text("loadgen: "+path+" replaces "+name))
		}
	}
	if len(c.Groups) > 0 {
		if err := results.Keep(c.Groups); err != nil {
			return mistake{err}
		}
	}
	return c.Outputs.write(results, out.stdout)
}

type compareCommand struct {
	Old       string   `arg:"" help:"The results to hold the new ones against, in JSON."`
	New       string   `arg:"" help:"The new results."`
	Brokers   []string `placeholder:"NAME" help:"Only these brokers."`
	Tolerance float64  `default:"${tolerance}" placeholder:"PERCENT" help:"How much worse a rate or a CPU time may be (default: ${default}). Latency and memory are allowed five times that."`
}

func (c *compareCommand) Run(out streams) error {
	if inRange := c.Tolerance >= 0 && c.Tolerance < 100; !inRange {
		return mistake{errors.New("--tolerance must be at least 0, and under 100")}
	}
	old, oldErr := report.Load(c.Old)
	latest, err := report.Load(c.New)
	if err = cmp.Or(oldErr, err); err != nil {
		return mistake{err}
	}
	comparison := report.Compare(old, latest, c.Brokers, c.Tolerance/100)
	if err := comparison.Write(out.stdout); err != nil || comparison.Failures == 0 {
		return err
	}
	return fmt.Errorf("regressed, failed, missing or not comparable: %d", comparison.Failures)
}
