package cli

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/management"
)

// isNumber has the properties that --property can set. RabbitMQ would drop any
// other without a word.
var isNumber = map[string]bool{
	"content_type": false, "content_encoding": false, "correlation_id": false, "reply_to": false,
	"expiration": false, "message_id": false, "type": false, "user_id": false, "app_id": false,
	"priority": true, "timestamp": true,
}

type publishCommand struct {
	Key  string  `arg:"" help:"The routing key. Without --exchange, that is a queue's name."`
	Body *string `arg:"" optional:"" help:"The body (default: --file, or standard input)."`
	inVHost
	Exchange   string `short:"e" placeholder:"NAME" help:"The exchange."`
	File       string `short:"f" placeholder:"FILE" help:"File that holds the body."`
	Headers    []pair `name:"header" short:"H" sep:"none" placeholder:"NAME=VALUE" help:"A header. The value is JSON, or else a string. Repeatable."`
	Properties []pair `name:"property" short:"p" sep:"none" placeholder:"NAME=VALUE" help:"A property, such as content_type=text/plain or priority=5. Repeatable."`
	Transient  bool   `help:"Do not mark the message persistent."`
}

func (*publishCommand) Help() string {
	return "The exit code is 6 if the message reached no queue."
}

func (c *publishCommand) Run(ctx context.Context, p *Process) error {
	properties, err := c.properties()
	if err != nil {
		return err
	}
	body, err := c.body(ctx, p)
	if err != nil {
		return err
	}
	exchange := cmp.Or(c.Exchange, "amq.default")
	return c.change(ctx, p, c.about("publish to exchange", exchange), func(client *management.Client) error {
		var answer struct{ Routed bool }
		err := client.Call(ctx, http.MethodPost, management.Path("exchanges", c.VHost, exchange, "publish"),
			management.Object{"routing_key": c.Key, "properties": properties, "payload": body, "payload_encoding": "base64"}, &answer)
		if err == nil && !answer.Routed {
			return failf(exitIncomplete, "the key %q reached no queue", c.Key)
		}
		return err
	})
}

func (c *publishCommand) body(ctx context.Context, p *Process) ([]byte, error) {
	switch {
	case c.Body == nil:
		return p.read(ctx, cmp.Or(c.File, "-"))
	case c.File != "":
		return nil, failf(ExitUsage, "there is both a body and --file")
	}
	return []byte(*c.Body), nil
}

func (c *publishCommand) properties() (management.Object, error) {
	properties := management.Object{"delivery_mode": codec.Persistent}
	if c.Transient {
		properties["delivery_mode"] = codec.Transient
	}
	if len(c.Headers) > 0 {
		properties["headers"] = object(c.Headers)
	}
	for _, property := range c.Properties {
		name := strings.ReplaceAll(property.name, "-", "_")
		switch number, known := isNumber[name]; {
		case !known:
			names := strings.Join(slices.Sorted(maps.Keys(isNumber)), ", ")
			return nil, failf(ExitUsage, "--property: %q is not one of %s", property.name, names)
		case number:
			properties[name] = property.value()
		default:
			properties[name] = property.text
		}
	}
	return properties, nil
}
