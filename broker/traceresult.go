package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/router"
)

// A trace lists no more than a picture can show.
const (
	maxTracedQueues   = 1000
	maxTracedBindings = 500
	// Of each exchange, it lists the first bindings, and the first of those that match.
	tracedFirst   = 25
	tracedMatches = 100
)

// A Trace is where an exchange leads, and where a probe would go.
type Trace struct {
	QueueCount int
	Queues     []string         // the first of those that are reached, by name
	Exchanges  []TracedExchange // the first is where the trace starts
	Bindings   []TracedBinding
}

// A TracedExchange is an exchange in a trace.
type TracedExchange struct {
	Name, Type      string
	Reached         bool
	Delays          bool // the probe would wait here, and be routed on only later
	BindingsOmitted int
}

// A TracedBinding is a binding in a trace, or the way to an alternate exchange.
type TracedBinding struct {
	BindingSpec
	Alternate, Matched bool
}

func (sv *survey) trace() Trace {
	t := Trace{QueueCount: len(sv.queues), Queues: make([]string, len(sv.queues))}
	for i, q := range sv.queues {
		t.Queues[i] = q.spec.Name
	}
	slices.Sort(t.Queues)
	t.Queues = t.Queues[:min(len(t.Queues), maxTracedQueues)]

	seen := map[*exchange]bool{sv.root: true}
	for pending := []*exchange{sv.root}; len(pending) > 0; {
		// Those on the probe's way have the first claim to the room.
		i := max(slices.IndexFunc(pending, func(x *exchange) bool { return sv.reached[&x.endpoint] }), 0)
		x := pending[i]
		pending = slices.Delete(pending, i, i+1)
		for _, next := range sv.list(x, &t) {
			if !seen[next] {
				seen[next], pending = true, append(pending, next)
			}
		}
	}
	return t
}

// list adds an exchange and some of its bindings to a trace, and returns the
// exchanges that those lead to.
func (sv *survey) list(x *exchange, t *Trace) (next []*exchange) {
	c, reached := cmp.Or(sv.exchanges[x], new(surveyed)), sv.reached[&x.endpoint]
	slices.SortFunc(c.bindings, compareForTrace)
	var matched map[int]bool
	if reached && !c.delays {
		matched = sv.match(x, c.bindings)
	}
	listed, matches := 0, 0
	for i, bd := range c.bindings {
		if matched[i] {
			matches++
		}
		if len(t.Bindings) >= maxTracedBindings || i >= tracedFirst && (!matched[i] || matches > tracedMatches) {
			continue
		}
		listed++
		t.Bindings = append(t.Bindings, TracedBinding{Matched: matched[i], BindingSpec: bd.spec()})
		if bd.target.exchange != nil {
			next = append(next, bd.target.exchange)
		}
	}
	if c.alternate != nil && len(t.Bindings) < maxTracedBindings {
		next = append(next, c.alternate)
		t.Bindings = append(t.Bindings, TracedBinding{
			BindingSpec: BindingSpec{Source: x.Name, Destination: c.alternate.Name, ToExchange: true},
			Alternate:   true, Matched: reached && !c.delays && matches == 0 && sv.reached[&c.alternate.endpoint],
		})
	}
	t.Exchanges = append(t.Exchanges, TracedExchange{x.Name, x.Type, reached, c.delays, c.total - listed})
	return next
}

// compareForTrace puts exchanges first, since a large part of the picture may hang on one.
func compareForTrace(a, b binding) int {
	x, y := a.target.objectName(), b.target.objectName()
	return cmp.Or(
		strings.Compare(x.kind, y.kind), strings.Compare(x.name, y.name),
		strings.Compare(a.key, b.key), strings.Compare(a.arguments, b.arguments))
}

// match returns the indexes of the sorted bindings that the probe matches. Routing
// only tells where a message goes. To learn by which bindings, those that lead there
// go into a new matcher of the same type, each with its index as its destination.
func (sv *survey) match(x *exchange, bindings []binding) map[int]bool {
	typ := matchingType(x.Type, x.arguments)
	if typ == ByNameType {
		typ = "direct" // the survey has made bindings of the names
	}
	m, dests := matchers[typ](nil, x.arguments), make(map[router.Dest][]int)
	dest := router.Dest(0)
	for i, bd := range bindings {
		if !sv.reached[bd.target] {
			continue
		}
		// The weights of all of a destination's bindings count together.
		if typ != hashType || i == 0 || bindings[i-1].target != bd.target {
			dest = router.Dest(i)
		}
		dests[dest] = append(dests[dest], i)
		bd.target = &endpoint{dest: dest, queue: bd.target.queue, exchange: bd.target.exchange}
		m.bind(bd)
	}
	var d draft
	var matches router.Matches
	_ = sv.probe.fill(&d, nil) // it has succeeded once
	m.match(&d, &matches)
	matched := make(map[int]bool)
	for _, dest := range matches.List() {
		for _, i := range dests[dest] {
			matched[i] = true
		}
	}
	return matched
}
