package broker

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
)

// maxDefinitionBytes limits a policy, beside maxPatternBytes.
const maxDefinitionBytes = 16 << 10

// A Policy gives settings to the queues and exchanges whose names match its
// pattern. An object has at most one policy and one operator policy: of those that
// match, the one with the highest priority, and then the first by name.
type Policy struct {
	VHost, Name string
	Operator    bool
	Pattern     string
	ApplyTo     string // "all" if empty
	Priority    int64
	Definition  codec.Table
}

// A policy is a Policy that has been checked. It never changes.
type policy struct {
	Policy
	targets target
	pattern pattern
}

func (p Policy) compile() (_ *policy, err error) {
	p.ApplyTo, p.Definition = cmp.Or(p.ApplyTo, "all"), p.Definition.Canonical()
	compiled := &policy{Policy: p, targets: applyTo[p.ApplyTo]}
	if p.ApplyTo == "streams" {
		return nil, errorf(NotImplemented, "streams, and so apply-to 'streams', are not supported")
	} else if compiled.targets == 0 {
		return nil, errorf(PreconditionFailed, "apply-to '%.255s' unrecognised; should be one of: 'queues', 'classic_queues', "+
			"'quorum_queues', 'exchanges', or 'all'", p.ApplyTo)
	}
	excluded, err := checkDefinition(p.Definition, p.Operator)
	compiled.targets &^= excluded
	var patternErr error
	compiled.pattern, patternErr = compilePattern("policy", cmp.Or(p.Pattern, ".*")) // unlike a permission's, an empty one matches everything
	return compiled, cmp.Or(CheckName("policy", p.Name), err, patternErr)
}

func (p *policy) matches(name string, kind target) bool {
	return p.targets&kind != 0 && p.pattern.matches([]byte(name))
}

func (p *policy) sameAs(o *policy) bool {
	return p.Pattern == o.Pattern && p.ApplyTo == o.ApplyTo && p.Priority == o.Priority && bytes.Equal(p.Definition, o.Definition)
}

func (p *policy) put() meta.Change {
	return meta.PutPolicy(meta.Policy{
		VHost: p.VHost, Name: p.Name, Operator: p.Operator, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: p.Definition,
	})
}

// A policyList is a virtual host's policies of both kinds, in order of precedence.
// A change makes a new one, under the locks of access.
type policyList []*policy

func (l policyList) find(name string, operator bool) *policy {
	for _, p := range l {
		if p.Name == name && p.Operator == operator {
			return p
		}
	}
	return nil
}

func (l policyList) without(old *policy) policyList {
	return slices.DeleteFunc(slices.Clone(l), func(p *policy) bool { return p == old })
}

// with adds a policy, in place of any of its kind and name.
func (l policyList) with(p *policy) policyList {
	l = l.without(l.find(p.Name, p.Operator))
	i, _ := slices.BinarySearchFunc(l, p, func(x, y *policy) int {
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(x.Name, y.Name))
	})
	return slices.Insert(l, i, p)
}

func (l policyList) checkRoom() error { return checkCount("policies in a vhost", len(l), maxPolicies) }

func (b *Broker) restorePolicies(t *meta.Topology) {
	restoreEach(b, &t.Policies, func(row meta.Policy) error {
		if err := codec.Table(row.Definition).Validate(); err != nil {
			return fmt.Errorf("policy %q: %w", row.Name, err)
		}
		p, err := Policy{row.VHost, row.Name, row.Operator, row.Pattern, row.ApplyTo, row.Priority, row.Definition}.compile()
		v, missing := b.vhost(row.VHost)
		if err := cmp.Or(err, missing); err != nil {
			return fmt.Errorf("policy %q: %w", row.Name, err)
		}
		v.policies = v.policies.with(p)
		return nil
	})
	for _, v := range b.vhosts {
		for _, x := range v.exchanges { // the built-in ones
			x.setTerms(v.policies.governing(x.Name, allExchanges))
		}
	}
}

// Policies returns a virtual host's policies or its operator policies, by name. An
// empty name stands for all virtual hosts.
func (b *Broker) Policies(vhost string, operator bool) (list []Policy) {
	b.access.mu.Lock()
	for _, v := range b.vhosts {
		for _, p := range v.policies {
			if p.Operator == operator && (vhost == "" || vhost == v.name) {
				list = append(list, p.Policy)
			}
		}
	}
	b.access.mu.Unlock()
	slices.SortFunc(list, func(x, y Policy) int { return compareNames(x.VHost, x.Name, y.VHost, y.Name) })
	return list
}

// FindPolicy returns an existing policy.
func (b *Broker) FindPolicy(vhost, name string, operator bool) (Policy, error) {
	b.access.mu.Lock()
	defer b.access.mu.Unlock()
	_, p, err := b.findPolicy(vhost, name, operator)
	if err != nil {
		return Policy{}, err
	}
	return p.Policy, nil
}

func (b *Broker) findPolicy(vhost, name string, operator bool) (*vhost, *policy, error) {
	v, err := b.vhost(vhost)
	if err != nil {
		return nil, nil, err
	}
	if p := v.policies.find(name, operator); p != nil {
		return v, p, nil
	}
	return nil, nil, objectName{"policy", name, vhost}.notFound()
}

// PutPolicy creates or replaces a policy, and returns once it is stored and in force.
func (b *Broker) PutPolicy(spec Policy) (created bool, err error) {
	p, err := spec.compile()
	if err != nil {
		return false, err
	}
	err = b.govern(func(changed policyChanges) ([]meta.Change, error) {
		v, err := b.vhost(p.VHost)
		if err != nil {
			return nil, err
		}
		if created = v.policies.find(p.Name, p.Operator) == nil; created {
			if err := v.policies.checkRoom(); err != nil {
				return nil, err
			}
		}
		return []meta.Change{changed.put(v, p)}, nil
	})
	return created, err
}

// DeletePolicy deletes a policy, and returns once that is stored and in force.
func (b *Broker) DeletePolicy(vhost, name string, operator bool) error {
	return b.govern(func(changed policyChanges) ([]meta.Change, error) {
		v, p, err := b.findPolicy(vhost, name, operator)
		if err != nil {
			return nil, err
		}
		v.policies, changed[v] = v.policies.without(p), policyList{p}
		return []meta.Change{meta.DeletePolicy(vhost, name, operator)}, nil
	})
}
