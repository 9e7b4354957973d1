package broker

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/meta"
)

const (
	// maxSentences are in each list of a report, and then one that counts the rest.
	maxSentences = 1000
	// sentencesInError are in the text of a refusal.
	sentencesInError = 20
	plannedPerGlance = 128
)

// ImportOptions say how definitions are imported.
type ImportOptions struct {
	// SkipUnsupported goes on without what cannot be honoured, and what depends on that.
	SkipUnsupported bool
	// DryRun only checks and reports.
	DryRun bool
	// Creator, unless it is empty, gets every permission in new virtual hosts.
	Creator string
}

// An ImportReport says what an import did, or would do.
type ImportReport struct {
	// Created and Updated count objects by kind, such as "queues".
	Created, Updated map[string]int
	// Ignored are sentences about what has no effect, and Skipped about what was left out.
	Ignored, Skipped []string
}

// An ImportRefusal has a sentence for each thing that cannot be honoured.
type ImportRefusal struct{ Unsupported []string }

func (r *ImportRefusal) Error() string {
	return "nothing was imported, because of: " + strings.Join(abridged(r.Unsupported, sentencesInError), "; ")
}

func abridged(sentences []string, limit int) []string {
	if len(sentences) <= limit+1 {
		return sentences
	}
	return append(sentences[:limit:limit], fmt.Sprintf("%d more", len(sentences)-limit))
}

// Import adds definitions, and returns once they are stored and in force. It deletes
// nothing. It replaces users, permissions, policies and limits of the same name,
// while a queue or an exchange that exists must be the same. All of it happens in
// one commit, or else none of it and the error is an *ImportRefusal.
func (b *Broker) Import(ctx context.Context, d *Definitions, options ImportOptions) (ImportReport, error) {
	prepared := newPlan(b, ImportReport{Ignored: d.Ignored, Skipped: d.Unsupported}, nil)
	users, rules, policies := prepared.prepareUsers(ctx, d.Users), prepared.prepareRules(d), prepared.preparePolicies(d.Policies)
	if err := context.Cause(ctx); err != nil {
		return ImportReport{}, err
	}
	var p *plan
	// draw makes the plan, and has guard run each of its looks at the broker.
	draw := func(guard func(look func())) error {
		p = newPlan(b, prepared.report, prepared.refused)
		eachGuarded(guard, users, p.addUser)
		eachGuarded(guard, d.VHosts, func(spec VHostSpec) { p.addVHost(spec, options.Creator) })
		eachGuarded(guard, d.VHostLimits, p.addLimits)
		eachGuarded(guard, rules, p.addRule)
		eachGuarded(guard, policies, p.addPolicy)
		eachGuarded(guard, d.Exchanges, p.addExchange)
		eachGuarded(guard, d.Queues, p.addQueue)
		eachGuarded(guard, d.Bindings, p.addBinding)
		if len(p.report.Skipped) > 0 && !options.SkipUnsupported {
			return &ImportRefusal{abridged(p.report.Skipped, maxSentences)}
		}
		return nil
	}
	// The plan is drawn while routing goes on. Only if the topology has changed
	// meanwhile is it drawn again, in the hold of the locks in which it is carried out.
	version := b.topologyVersion.Load()
	err := draw(b.glance)
	if err == nil && !options.DryRun {
		err = b.govern(func(changed policyChanges) ([]meta.Change, error) {
			if len(p.steps) > 0 && b.topologyVersion.Load() != version {
				if err := draw(func(look func()) { look() }); err != nil {
					return nil, err
				}
			}
			p.changed = changed
			b.commitTogether(func() { each(p.steps, func(step func()) { step() }) })
			return nil, nil
		})
	}
	if err != nil {
		return ImportReport{}, err
	}
	return p.finish(), nil
}

// glance lets a goroutine that is not a loop look briefly at topology and access.
func (b *Broker) glance(look func()) {
	b.readTopology(func(func()) {
		b.access.mu.Lock()
		defer b.access.mu.Unlock()
		look()
	})
	runtime.Gosched()
}

func eachGuarded[T any](guard func(func()), list []T, use func(T)) {
	for some := range slices.Chunk(list, plannedPerGlance) {
		guard(func() { each(some, use) })
	}
}

func each[T any](list []T, use func(T)) {
	for _, item := range list {
		use(item)
	}
}

// A plan is an import that is being checked. It sees the broker as that will be,
// through stand-ins for what is new, and changes nothing until its steps are run.
// No step can fail.
type plan struct {
	broker  *Broker
	steps   []func()
	report  ImportReport
	changed policyChanges // is set when the steps are run

	users         map[string]bool   // that are new
	vhosts        map[string]*vhost // stand-ins, which hold only the queues and exchanges that are new
	rights        map[holder]rights // that have changed
	permissions   int               // that are new
	bindings      map[binding]struct{}
	ownQueueLimit map[string]bool // by virtual host
	refused       map[objectName]bool
	idle          map[string]*idleUse // by what it is that means nothing
}

// An idleUse counts the objects that have one key that means nothing on one node.
type idleUse struct {
	first objectName
	count int
}

// newPlan starts from what has been ignored, skipped and refused so far.
func newPlan(b *Broker, report ImportReport, refused map[objectName]bool) *plan {
	p := &plan{
		broker: b,
		report: ImportReport{make(map[string]int), make(map[string]int), slices.Clone(report.Ignored), slices.Clone(report.Skipped)},
		users:  make(map[string]bool), vhosts: make(map[string]*vhost), rights: make(map[holder]rights),
		ownQueueLimit: make(map[string]bool),
		bindings:      make(map[binding]struct{}), refused: make(map[objectName]bool), idle: make(map[string]*idleUse),
	}
	maps.Copy(p.refused, refused)
	return p
}

// do adds a step, which creates or updates one object of a kind.
func (p *plan) do(kind string, isNew bool, step func()) {
	if p.steps = append(p.steps, step); isNew {
		p.report.Created[kind]++
	} else {
		p.report.Updated[kind]++
	}
}

// store is do for a step that leaves its changes to be committed.
func (p *plan) store(kind string, isNew bool, step func() []meta.Change) {
	p.do(kind, isNew, func() { p.broker.commit(nil, step()...) })
}

// skip leaves something out. The words may hold any name, but no secret.
func (p *plan) skip(what any, why error) {
	p.report.Skipped = append(p.report.Skipped, fmt.Sprintf("%.1000v: %.1000v", what, why))
}

// refuse leaves an object out, and whatever needs it.
func (p *plan) refuse(name objectName, why error) {
	p.refused[name] = true
	p.skip(name, why)
}

// need checks that an object has not been refused, and exists or will.
func (p *plan) need(name objectName, exists bool) error {
	if p.refused[name] {
		return fmt.Errorf("it needs %s, which cannot be imported", name)
	} else if !exists {
		return fmt.Errorf("it needs %s, which is not defined", name)
	}
	return nil
}

func (p *plan) noteIdle(key string, object objectName) {
	if p.idle[key] == nil {
		p.idle[key] = &idleUse{first: object}
	}
	p.idle[key].count++
}

func (p *plan) finish() ImportReport {
	r := p.report
	for _, key := range slices.Sorted(maps.Keys(p.idle)) {
		use, others := p.idle[key], ""
		if use.count > 1 {
			others = fmt.Sprintf(" and %d more", use.count-1)
		}
		r.Ignored = append(r.Ignored, fmt.Sprintf("%s%s: '%s' means nothing on one node", use.first, others, key))
	}
	r.Ignored, r.Skipped = abridged(r.Ignored, maxSentences), abridged(r.Skipped, maxSentences)
	return r
}

// Log writes the report to a log.
func (r ImportReport) Log(logger *slog.Logger) {
	each(r.Ignored, func(sentence string) { logger.Info("ignored in definitions", "what", sentence) })
	each(r.Skipped, func(sentence string) { logger.Warn("skipped in definitions", "what", sentence) })
	logger.Info("imported definitions", countsAttr("created", r.Created), countsAttr("updated", r.Updated))
}

func countsAttr(name string, counts map[string]int) slog.Attr {
	var attrs []slog.Attr
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		attrs = append(attrs, slog.Int(kind, counts[kind]))
	}
	return slog.GroupAttrs(name, attrs...)
}
