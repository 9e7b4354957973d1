package management

import (
	"context"
	"errors"
	"net/http"
	"strings"
)

// An Overview says what a broker is, and where it listens.
type Overview struct {
	Product   string `json:"product_name"`
	Version   string `json:"rabbitmq_version"`
	Node      string `json:"node"`
	Listeners []struct {
		Node     string `json:"node"`
		Protocol string `json:"protocol"`
		Port     int    `json:"port"`
	} `json:"listeners"`
	ExchangeTypes []struct {
		Name string `json:"name"`
	} `json:"exchange_types"`
}

// IsLeveret reports whether the broker has Leveret's additions to the API.
func (o Overview) IsLeveret() bool { return o.Product == "Leveret" }

// RequireLeveret fails at any other broker, and says what only Leveret can do.
func (c *Client) RequireLeveret(ctx context.Context, ability string) error {
	overview, err := c.Overview(ctx)
	if err == nil && !overview.IsLeveret() {
		return errors.New("only Leveret can " + ability)
	}
	return err
}

// Overview fetches the broker's overview.
func (c *Client) Overview(ctx context.Context) (o Overview, err error) {
	err = c.Get(ctx, "overview", &o)
	return o, err
}

// Tags returns a user's tags, which RabbitMQ before 3.9 joins with commas.
func Tags(user Object) []string {
	var tags []string
	list, _ := user["tags"].([]any)
	for _, tag := range list {
		if text, ok := tag.(string); ok {
			tags = append(tags, text)
		}
	}
	return append(tags, strings.FieldsFunc(user.Text("tags"), func(r rune) bool { return r == ',' })...)
}

// Changes counts what an import made and replaced, by kind.
type Changes struct {
	Created map[string]int `json:"created"`
	Updated map[string]int `json:"updated"`
}

// An ImportReport is Leveret's account of an import.
type ImportReport struct {
	Changes
	Ignored []string `json:"ignored"` // what means nothing on one node
	Skipped []string `json:"skipped"` // what it cannot honour
}

// ImportReporting imports definitions into Leveret. It must not be used on
// RabbitMQ, which ignores the options and so would carry out a dry run.
func (c *Client) ImportReporting(ctx context.Context, definitions any, skipUnsupported, dryRun bool) (r ImportReport, err error) {
	path := "definitions?report=true"
	if skipUnsupported {
		path += "&skip_unsupported=true"
	}
	if dryRun {
		path += "&dry_run=true"
	}
	err = c.Call(ctx, http.MethodPost, path, definitions, &r)
	return r, err
}

// Import imports definitions into any broker.
func (c *Client) Import(ctx context.Context, definitions any) error {
	return c.Call(ctx, http.MethodPost, "definitions", definitions, nil)
}
