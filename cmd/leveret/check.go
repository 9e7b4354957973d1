package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/cli"
)

type checkCommand struct {
	DataDir string `placeholder:"DIR" help:"The data directory (default: LEVERET_DATA_DIR, or ${data_dir})."`
	Salvage bool   `help:"Keep what is damaged aside, and make the directory sound with the rest."`
	JSON    bool   `name:"json" help:"Print the result as JSON."`
}

func (c *checkCommand) Run(p *cli.Process) error {
	cfg := leveret.Config{
		DataDir: cmp.Or(c.DataDir, readVariables(p.Environ)[variableName("data-dir")], leveret.DefaultDataDir),
		Logger:  slog.New(slog.DiscardHandler), // the report has all that it would say
	}
	examine := leveret.Check
	if c.Salvage {
		examine = leveret.Salvage
	}
	report, err := examine(cfg)
	if err != nil {
		return err
	}
	if err := c.print(p, cfg.DataDir, report); err != nil || c.Salvage || len(report.Problems) == 0 {
		return err
	}
	return fmt.Errorf("%s is damaged; check --salvage keeps all that can be read", cfg.DataDir)
}

func (c *checkCommand) print(p *cli.Process, dir string, report leveret.Report) error {
	if c.JSON {
		return json.NewEncoder(p.Stdout).Encode(report)
	}
	for _, problem := range report.Problems {
		fmt.Fprintln(p.Stdout, problem)
	}
	verdict := "is sound"
	if len(report.Problems) > 0 && c.Salvage {
		verdict = "is salvaged, and its damaged files are kept aside"
	} else if len(report.Problems) > 0 {
		verdict = fmt.Sprintf("has problems (%d)", len(report.Problems))
	}
	_, err := fmt.Fprintf(p.Stdout, "%s %s; durable queues: %d, readable messages in them: %d\n", dir, verdict, report.Queues, report.Messages)
	return err
}
