package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/leveretmq/leveret/internal/management"
)

// listing holds the flags of every command that prints a list.
type listing struct {
	connection
	Match   *regexp.Regexp `short:"m" placeholder:"REGEX" help:"List only those whose name matches."`
	Columns []string       `short:"c" placeholder:"FIELD" help:"Fields to show, such as name,message_stats.publish. --json shows all that there are."`
	Sort    string         `placeholder:"FIELD" help:"Field to sort by: numbers from the largest, and text from A."`
}

// A table is how one collection is shown.
type table struct {
	name    string // the field that --match looks at
	columns []string
}

var tables = map[string]table{
	"queues":      {"name", []string{"vhost", "name", "type", "messages_ready", "messages_unacknowledged", "consumers", "policy"}},
	"exchanges":   {"name", []string{"vhost", "name", "type", "durable", "arguments"}},
	"bindings":    {"source", []string{"vhost", "source", "routing_key", "destination_type", "destination", "arguments"}},
	"connections": {"name", []string{"vhost", "name", "user", "state", "channels", "client_properties.connection_name"}},
	"channels":    {"name", []string{"vhost", "name", "user", "consumer_count", "prefetch_count", "messages_unacknowledged"}},
	"consumers":   {"queue.name", []string{"queue.vhost", "queue.name", "consumer_tag", "channel_details.name", "prefetch_count", "active"}},

	"users":             {"name", []string{"name", "tags"}},
	"vhosts":            {"name", []string{"name", "default_queue_type", "description"}},
	"permissions":       {"user", []string{"vhost", "user", "configure", "write", "read"}},
	"topic-permissions": {"user", []string{"vhost", "user", "exchange", "write", "read"}},
	"policies":          {"name", policyColumns},
	"operator-policies": {"name", policyColumns},
}

var policyColumns = []string{"vhost", "name", "pattern", "apply-to", "priority", "definition"}

// scopedListing is a listing that can be narrowed to a virtual host.
type scopedListing struct {
	listing
	VHost string `name:"vhost" short:"V" placeholder:"NAME" help:"List only this virtual host (default: all)."`
}

type listCommands struct {
	Queues      listCommand `cmd:"" help:"List queues."`
	Exchanges   listCommand `cmd:"" help:"List exchanges."`
	Bindings    listCommand `cmd:"" help:"List bindings. --match looks at their source."`
	Connections listCommand `cmd:"" help:"List connections."`
	Channels    listCommand `cmd:"" help:"List channels."`
	Consumers   listCommand `cmd:"" help:"List consumers. --match looks at their queue."`
}

type listCommand struct{ scopedListing }

func (c *listCommand) Run(ctx context.Context, parsed *kong.Context, p *Process) error {
	return c.list(ctx, p, parsed.Selected().Name)
}

func (l *scopedListing) list(ctx context.Context, p *Process, kind string) error {
	path := management.Path(kind, l.VHost)
	switch {
	case l.VHost == "":
		path = kind
	case slices.Contains([]string{"connections", "channels", "permissions", "topic-permissions"}, kind):
		path = management.Path("vhosts", l.VHost, kind)
	}
	return l.print(ctx, p, kind, path)
}

func (l *listing) print(ctx context.Context, p *Process, kind, path string) error {
	client, err := l.connect(ctx, p)
	if err != nil {
		return err
	}
	t := tables[kind]
	if len(l.Columns) > 0 {
		t.columns = l.Columns
	}
	var fields []string
	if !l.JSON || len(l.Columns) > 0 {
		fields = slices.Compact(slices.Sorted(slices.Values(append([]string{t.name, cmp.Or(l.Sort, t.name)}, t.columns...))))
	}
	list := client.List
	if top, _, _ := strings.Cut(path, "/"); slices.Contains([]string{"queues", "exchanges", "connections", "channels"}, top) {
		list = client.ListByPage
	}
	objects, err := list(ctx, path, fields...)
	if err != nil {
		return fmt.Errorf("list %s: %w", kind, err)
	}
	if l.Match != nil {
		objects = slices.DeleteFunc(objects, func(o management.Object) bool { return !l.Match.MatchString(o.Text(t.name)) })
	}
	if l.Sort != "" {
		slices.SortStableFunc(objects, func(a, b management.Object) int { return compare(a.Field(l.Sort), b.Field(l.Sort)) })
	}
	for _, o := range objects {
		delete(o, "password_hash") // lists end up in logs; an export has the hashes
	}
	if l.JSON {
		return printJSON(p.Stdout, objects)
	}
	return printRows(p.Stdout, t.rows(objects))
}

func (t table) rows(objects []management.Object) [][]string {
	rows := make([][]string, len(objects)+1)
	for _, column := range t.columns {
		rows[0] = append(rows[0], strings.ToUpper(column))
		for i, o := range objects {
			rows[i+1] = append(rows[i+1], cell(o.Field(column)))
		}
	}
	return rows
}

func compare(a, b any) int {
	number := func(value any) float64 {
		text, _ := value.(json.Number)
		n, _ := text.Float64() // zero for what is not a number
		return n
	}
	return cmp.Or(cmp.Compare(number(b), number(a)), strings.Compare(cell(a), cell(b)))
}
