package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/leveretmq/leveret/internal/migrate"
)

type migrateCommand struct {
	From string `required:"" placeholder:"URL" help:"The source's management API, such as http://admin@old:15672."`
	To   string `required:"" placeholder:"URL" help:"The target's management API."`

	VHosts       []string       `name:"vhost" short:"V" sep:"none" placeholder:"NAME" help:"Migrate only this virtual host and its users. Repeatable."`
	Queues       *regexp.Regexp `placeholder:"REGEX" help:"Move messages only from queues whose name matches."`
	Only         string         `default:"both" enum:"definitions,messages,both" placeholder:"PART" help:"One of ${enum} (default: ${default})."`
	DryRun       bool           `help:"Say what would be copied, moved and left."`
	Follow       bool           `help:"Go on moving messages as they arrive, until interrupted."`
	IgnoreLimits bool           `help:"Move messages even where a length limit or a delivery limit could drop some."`
	Parallel     int            `default:"8" placeholder:"N" help:"Queues to move at once (default: ${default})."`
	JSON         bool           `name:"json" help:"Print the result as JSON."`

	FromPasswordFile string        `group:"Connection" placeholder:"FILE" help:"File that holds the source's password (default: the URL's, LEVERET_FROM_PASSWORD, or a prompt)."`
	ToPasswordFile   string        `group:"Connection" placeholder:"FILE" help:"The same for the target, with LEVERET_TO_PASSWORD."`
	FromAMQP         string        `group:"Connection" name:"from-amqp" placeholder:"URL" help:"The source's amqp[s]://host:port (default: the API's host, and the port that it reports)."`
	ToAMQP           string        `group:"Connection" name:"to-amqp" placeholder:"URL" help:"The same for the target."`
	CAFile           string        `group:"Connection" name:"ca-file" placeholder:"FILE" help:"Authorities to trust on both sides, in PEM (default: LEVERET_CA_FILE, or the system's)."`
	Timeout          time.Duration `group:"Connection" placeholder:"TIME" default:"10m" help:"Longest wait for an answer of the API (default: ${default})."`
}

// maxParallel bounds the connections to each broker.
const maxParallel = 256

func (*migrateCommand) Help() string {
	return "Either side can be Leveret or RabbitMQ. A message is acked at the source only once the target has confirmed it, " +
		"so a migration can be interrupted and run again. The exit code is 6 if it had to leave something."
}

func (c *migrateCommand) Validate() error {
	switch {
	case c.Parallel < 1 || c.Parallel > maxParallel:
		return fmt.Errorf("--parallel must be from 1 to %d", maxParallel)
	case c.Follow && (c.DryRun || c.Only == "definitions"):
		return errors.New("--follow moves messages, so it goes with neither --dry-run nor --only definitions")
	}
	return nil
}

func (c *migrateCommand) Run(ctx context.Context, p *Process) error {
	from, err := c.side(ctx, p, "--from", c.From, c.FromAMQP, c.FromPasswordFile, fromPasswordVariable)
	if err != nil {
		return err
	}
	to, err := c.side(ctx, p, "--to", c.To, c.ToAMQP, c.ToPasswordFile, toPasswordVariable)
	if err != nil {
		return err
	}
	progress := new(migrate.Progress)
	stop := showProgress(p.Stderr, progress)
	report, err := migrate.Run(ctx, migrate.Options{
		From: from, To: to, VHosts: c.VHosts, Queues: c.Queues,
		Definitions: c.Only != "messages", Messages: c.Only != "definitions",
		DryRun: c.DryRun, Follow: c.Follow, IgnoreLimits: c.IgnoreLimits, Parallel: c.Parallel, Progress: progress,
	})
	stop()

	var printErr error
	if c.JSON {
		printErr = printJSON(p.Stdout, report)
	} else {
		printErr = c.print(p.Stdout, report, err == nil)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return failf(exitInterrupted, "interrupted; run it again to go on")
	case err == nil && len(report.Left) > 0:
		return failf(exitIncomplete, "not everything can be migrated: see what is left")
	}
	return cmp.Or(err, printErr)
}

func (c *migrateCommand) side(ctx context.Context, p *Process, flag, url, amqp, passwordFile, variable string) (side migrate.Side, err error) {
	if amqp != "" {
		if side.AMQP, err = migrate.ParseAddress(amqp); err != nil {
			return side, failf(ExitUsage, "%s-amqp: %w", flag, err)
		}
	}
	side.API, err = login{
		url: url, passwordFile: passwordFile, passwordFlag: flag + "-password-file", passwordVariable: variable,
		caFile: cmp.Or(c.CAFile, p.variable(caFileVariable)), timeout: c.Timeout,
	}.connect(ctx, p)
	if err != nil {
		return side, fmt.Errorf("%s: %w", flag, err)
	}
	return side, nil
}

func (c *migrateCommand) print(w io.Writer, report *migrate.Report, finished bool) error {
	if report.Imported {
		printChanges(w, report.Changes, c.DryRun)
	}
	verb, total := "Moved", int64(0)
	rows := [][]string{{"VHOST", "QUEUE", "MESSAGES"}}
	for _, q := range report.Queues {
		rows = append(rows, []string{q.VHost, q.Name, humanize.Comma(q.Messages)})
		total += q.Messages
	}
	if c.DryRun {
		verb = "Would move"
		if total > 0 {
			if err := printRows(w, rows); err != nil {
				return err
			}
		}
	}
	if c.Only != "definitions" && (finished || total > 0) {
		fmt.Fprintf(w, "%s %s from %s.\n", verb, migrate.Count(total, "message"), migrate.Count(int64(len(report.Queues)), "queue"))
	}
	printList(w, "Notes", report.Notes)
	printList(w, "Left", report.Left)
	return nil
}
