package router

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
)

// Headers routes by a message's headers. Each argument of a binding is a
// condition on the header of its name. The argument x-match says whether "all"
// of them must hold, which is the default, or "any". Arguments that start with
// "x-" count only under "all-with-x" and "any-with-x".
//
// As in RabbitMQ, a void argument asks only that the header is there; numbers
// match whatever their width, but an integer never matches a float; a string
// matches a byte array; and of a message's headers of one name, the last
// counts. Tables and arrays match if their canonical forms do.
//
// The bindings form a trie whose edges are conditions. One that needs all its
// conditions is a path, and one that needs any is a path of one edge for each.
// A match follows only the edges whose conditions the message meets.
type Headers struct {
	root       headersNode
	conditions conditionSet
	bindings   shrinkingMap[headersBinding, boundConditions]
}

type headersNode struct {
	children shrinkingMap[*condition, *headersNode]
	dests    destSet // of the bindings that end here
}

type headersBinding struct {
	arguments string
	dest      Dest
}

type boundConditions struct {
	conditions []*condition // sorted by compareConditions, and possibly repeated
	any        bool
	count      int
}

// paths returns the binding's paths through the trie.
func (b boundConditions) paths() [][]*condition {
	distinct := slices.Compact(slices.Clone(b.conditions))
	if b.any {
		return slices.Collect(slices.Chunk(distinct, 1))
	}
	return [][]*condition{distinct}
}

// NewHeaders returns a Headers with no bindings.
func NewHeaders() *Headers { return new(Headers) }

// Bind adds a binding, counted as by [Router]. The arguments must be in
// canonical form and pass [CheckHeadersBinding]. Bind does not keep them.
func (r *Headers) Bind(arguments codec.Table, d Dest) {
	key := headersBinding{string(arguments), d}
	b := r.bindings.entries[key]
	if b.count++; b.count == 1 {
		mode, _ := parseMatchMode(arguments)
		b.any = mode.any
		for name, v := range arguments.All() {
			if mode.isCondition(name) {
				b.conditions = append(b.conditions, r.conditions.acquire(name, v))
			}
		}
		slices.SortFunc(b.conditions, compareConditions)
		for _, path := range b.paths() {
			r.root.bind(path, d)
		}
	}
	r.bindings.put(key, b)
}

// Unbind undoes one Bind. It does nothing if the pair is not bound.
func (r *Headers) Unbind(arguments codec.Table, d Dest) {
	key := headersBinding{string(arguments), d}
	b, ok := r.bindings.entries[key]
	if !ok {
		return
	}
	if b.count--; b.count > 0 {
		r.bindings.put(key, b)
		return
	}
	r.bindings.delete(key)
	for _, path := range b.paths() {
		r.root.unbind(path, d)
	}
	for _, c := range b.conditions {
		r.conditions.release(c)
	}
}

func (n *headersNode) bind(path []*condition, d Dest) {
	for _, c := range path {
		child := n.children.entries[c]
		if child == nil {
			child = new(headersNode)
			n.children.put(c, child)
		}
		n = child
	}
	n.dests.bind(d)
}

func (n *headersNode) unbind(path []*condition, d Dest) {
	if len(path) == 0 {
		n.dests.unbind(d)
		return
	}
	child := n.children.entries[path[0]]
	child.unbind(path[1:], d)
	if child.dests.empty() && len(child.children.entries) == 0 {
		n.children.delete(path[0])
	}
}
