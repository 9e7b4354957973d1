package cli

import (
	"context"

	"github.com/leveretmq/leveret/internal/management"
)

type policyCommands struct {
	List   listPolicies `cmd:"" default:"withargs" help:"List policies."`
	Set    setPolicy    `cmd:"" help:"Add or replace a policy."`
	Delete deletePolicy `cmd:"" help:"Delete a policy."`
}

type policyKind struct {
	Operator bool `help:"Work on operator policies."`
}

func (k policyKind) collection() string {
	if k.Operator {
		return "operator-policies"
	}
	return "policies"
}

type listPolicies struct {
	scopedListing
	policyKind
}

func (c *listPolicies) Run(ctx context.Context, p *Process) error {
	return c.list(ctx, p, c.collection())
}

type policy struct {
	Name string `arg:"" help:"The policy's name."`
	inVHost
	policyKind
}

func (c *policy) path() string { return management.Path(c.collection(), c.VHost, c.Name) }

type setPolicy struct {
	policy
	Pattern    string `arg:"" help:"A regular expression for the names that it applies to."`
	Definition []pair `arg:"" name:"key=value" sep:"none" help:"What it sets, such as max-length=1000. A value is JSON, or else a string."`
	ApplyTo    string `placeholder:"KIND" help:"Such as queues, quorum_queues or exchanges (default: all, or queues for an operator policy)."`
	Priority   int    `placeholder:"N" help:"Of several policies that match, the highest applies (default: 0)."`
}

func (c *setPolicy) Run(ctx context.Context, p *Process) error {
	body := management.Object{"pattern": c.Pattern, "definition": object(c.Definition), "priority": c.Priority}
	switch {
	case c.ApplyTo != "":
		body["apply-to"] = c.ApplyTo
	case c.Operator:
		body["apply-to"] = "queues"
	}
	return c.put(ctx, p, c.about("set policy", c.Name), c.path(), body)
}

type deletePolicy struct{ policy }

func (c *deletePolicy) Run(ctx context.Context, p *Process) error {
	return c.delete(ctx, p, c.about("delete policy", c.Name), c.path())
}
