package cli

import (
	"context"

	"github.com/leveretmq/leveret/internal/management"
)

type permissionCommands struct {
	List   listPermissions  `cmd:"" default:"withargs" help:"List permissions."`
	Set    setPermission    `cmd:"" help:"Replace a user's permissions in a virtual host."`
	Delete deletePermission `cmd:"" help:"Take away a user's permissions in a virtual host."`
}

type listPermissions struct {
	scopedListing
	Topic bool `help:"List topic permissions."`
}

func (c *listPermissions) Run(ctx context.Context, p *Process) error {
	if c.Topic {
		return c.list(ctx, p, "topic-permissions")
	}
	return c.list(ctx, p, "permissions")
}

type permission struct {
	Name string `arg:"" name:"user" help:"Whose permissions."`
	inVHost
	Exchange string `placeholder:"NAME" help:"A topic exchange. The patterns are then of its routing keys."`
}

type setPermission struct {
	permission
	All       bool   `help:"Allow everything that has no pattern of its own."`
	Configure string `placeholder:"REGEX" help:"Names that it may declare and delete (default: none)."`
	Write     string `placeholder:"REGEX" help:"Names that it may publish to (default: none)."`
	Read      string `placeholder:"REGEX" help:"Names that it may consume from (default: none)."`
}

func (c *setPermission) Run(ctx context.Context, p *Process) error {
	switch {
	case !c.All && c.Configure+c.Write+c.Read == "":
		return failf(ExitUsage, "give --all, or any of --configure, --write and --read")
	case c.Exchange != "" && c.Configure != "":
		return failf(ExitUsage, "a topic permission has no --configure")
	}
	pattern := func(given string) string {
		switch {
		case given != "":
			return given
		case c.All:
			return ".*"
		}
		return "^$"
	}
	kind, body := "permissions", management.Object{"write": pattern(c.Write), "read": pattern(c.Read)}
	if c.Exchange == "" {
		body["configure"] = pattern(c.Configure)
	} else {
		kind, body["exchange"] = "topic-permissions", c.Exchange
	}
	return c.put(ctx, p, c.about("set the "+kind+" of user", c.Name), management.Path(kind, c.VHost, c.Name), body)
}

type deletePermission struct{ permission }

func (c *deletePermission) Run(ctx context.Context, p *Process) error {
	names := []string{"permissions", c.VHost, c.Name}
	if c.Exchange != "" {
		names = []string{"topic-permissions", c.VHost, c.Name, c.Exchange}
	}
	return c.delete(ctx, p, c.about("delete the "+names[0]+" of user", c.Name), management.Path(names...))
}
