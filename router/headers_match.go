package router

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
)

// headersMatch is the state of one Headers.Route.
type headersMatch struct {
	found []foundHeader
	met   []*condition // sorted by compareConditions
	key   []byte
	steps int // edges tried, for tests to bound
}

// foundHeader is a header of the message that some binding names.
type foundHeader struct {
	present *condition
	value   *condition // nil if no binding asks for this value
}

// lookupsPerIteration is about how many map lookups cost as much as one step
// of iterating over a small map.
const lookupsPerIteration = 8

// Route adds to m the destinations of all bindings that match headers, which it
// does not keep. It allocates only while m is still growing, and to compare a
// table or an array when a binding has one under the same name.
func (r *Headers) Route(headers codec.Table, m *Matches) {
	state := &m.headers
	state.steps = 0
	state.find(headers, &r.conditions)
	state.collectMet()
	r.root.walk(state.met, m)

	// Otherwise m would keep conditions alive after their router has gone.
	clear(state.found)
	clear(state.met)
}

func (s *headersMatch) find(headers codec.Table, conditions *conditionSet) {
	s.found = s.found[:0]
	for name, v := range headers.All() {
		h := conditions.headers.entries[string(name)]
		if h == nil {
			continue
		}
		found := foundHeader{present: &h.present}
		if h.nested > 0 || !isNested(v) {
			s.key = appendValueKey(s.key[:0], v, headerTicksPerSecond)
			found.value = h.values.entries[string(s.key)]
		}
		s.found = append(s.found, found)
	}
}

// collectMet lists the conditions that the last header of each name meets.
func (s *headersMatch) collectMet() {
	slices.SortStableFunc(s.found, func(a, b foundHeader) int { return compareConditions(a.present, b.present) })
	s.met = s.met[:0]
	for i, found := range s.found {
		if i+1 < len(s.found) && s.found[i+1].present == found.present {
			continue
		}
		if found.present.uses > 0 {
			s.met = append(s.met, found.present)
		}
		if found.value != nil {
			s.met = append(s.met, found.value)
		}
	}
}

// walk matches the trie below n against the conditions in met. It goes through
// those or through n's children, whichever is less work.
func (n *headersNode) walk(met []*condition, m *Matches) {
	n.dests.addTo(m)
	children := n.children.entries
	switch {
	case len(children) == 0:
	case len(met) <= len(children)*lookupsPerIteration:
		m.headers.steps += len(met)
		for i, c := range met {
			if child := children[c]; child != nil {
				child.walk(met[i+1:], m)
			}
		}
	default:
		m.headers.steps += len(children)
		for c, child := range children {
			if i, ok := slices.BinarySearchFunc(met, c, compareConditions); ok {
				child.walk(met[i+1:], m)
			}
		}
	}
}
