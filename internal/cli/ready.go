package cli

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/leveretmq/leveret/internal/management"
)

// readyCommand is the health check of an image that has no other program.
type readyCommand struct {
	URL     string        `placeholder:"URL" help:"The management API (default: LEVERET_URL, or http://127.0.0.1:15672)."`
	CAFile  string        `name:"ca-file" placeholder:"FILE" help:"Authorities to trust for HTTPS, in PEM (default: LEVERET_CA_FILE, or the system's)."`
	Timeout time.Duration `placeholder:"TIME" default:"4s" help:"Longest wait for an answer (default: ${default})."`
}

func (c *readyCommand) Run(ctx context.Context, p *Process) error {
	at, err := management.ParseURL(cmp.Or(c.URL, p.variable(urlVariable), defaultURL))
	if err != nil {
		return codedError{err, ExitUsage}
	}
	config, err := trust(cmp.Or(c.CAFile, p.variable(caFileVariable)))
	if err != nil {
		return codedError{err, ExitUsage}
	}
	if err := management.New(at, "", "", config, c.Timeout).Ready(ctx); err != nil {
		// Docker gives a meaning only to the codes 0 and 1.
		return failf(ExitFailure, "not ready: %w", err)
	}
	_, err = fmt.Fprintln(p.Stdout, "ready")
	return err
}
