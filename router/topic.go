package router

import (
	"bytes"
	"hash/maphash"
	"iter"
)

// Topic routes by patterns. Keys are words joined by dots. In a binding key
// the word "*" matches exactly one word, and the word "#" matches zero or more.
//
// Any bytes make a valid key, read as RabbitMQ reads them: the empty key has
// no words, but "." has two empty ones; and "*" and "#" are plain text in a
// routing key, or as part of a longer word.
//
// The bindings form a trie with a node per word. Unbind leaves the nodes that
// it empties in place, for a later Bind to reuse, and rebuilds the trie once
// they outnumber the rest. So nodes are only ever appended, a parent always
// comes before its children, and the edge table needs no deletion.
type Topic struct {
	nodes []node    // indexed by nodeID
	text  []byte    // the nodes' words
	edges edgeTable // finds the children that are not wildcards
	dead  int       // nodes that lead to no binding
	seed  maphash.Seed
}

// nodeID is an index into Topic.nodes.
type nodeID uint32

const (
	root nodeID = 0
	none nodeID = 0 // as a child, which the root never is
)

type node struct {
	star, hash nodeID // the children for "*" and "#"
	filter     uint32 // the filterBit of every other child's word
	parent     nodeID
	start, end uint32  // the node's word, in Topic.text
	bindings   uint32  // that end here or below; not kept for the root
	dests      destSet // of the bindings that end here
}

// filterBit picks the bit of node.filter that stands for a word. Most nodes
// have few children or none, so most failing lookups end at the filter.
func filterBit(wordHash uint64) uint32 { return 1 << (wordHash % 32) }

// NewTopic returns a Topic with no bindings.
func NewTopic() *Topic {
	return &Topic{nodes: make([]node, 1), seed: maphash.MakeSeed()}
}

// Bind implements [Router].
func (t *Topic) Bind(key string, d Dest) {
	id := root
	for word := range bindingWords(key) {
		next := t.child(id, word)
		if next == none {
			next = t.addChild(id, word)
		} else if t.nodes[next].bindings == 0 {
			t.dead--
		}
		id = next
		t.nodes[id].bindings++
	}
	t.nodes[id].dests.bind(d)
}

// Unbind implements [Router].
func (t *Topic) Unbind(key string, d Dest) {
	id := root
	for word := range bindingWords(key) {
		if id = t.child(id, word); id == none {
			return
		}
	}
	if !t.nodes[id].dests.unbind(d) {
		return
	}
	for ; id != root; id = t.nodes[id].parent {
		if t.nodes[id].bindings--; t.nodes[id].bindings == 0 {
			t.dead++
		}
	}
	if 2*t.dead >= len(t.nodes) {
		t.compact()
	}
}

func bindingWords(key string) iter.Seq[[]byte] {
	if key == "" {
		return func(func([]byte) bool) {}
	}
	return bytes.SplitSeq([]byte(key), []byte("."))
}

// child returns the child of parent for a word of a binding key, or none.
func (t *Topic) child(parent nodeID, word []byte) nodeID {
	switch string(word) {
	case "*":
		return t.nodes[parent].star
	case "#":
		return t.nodes[parent].hash
	default:
		return t.literalChild(parent, word, maphash.Bytes(t.seed, word))
	}
}

func (t *Topic) addChild(parent nodeID, word []byte) nodeID {
	id, start := nodeID(len(t.nodes)), uint32(len(t.text))
	t.text = append(t.text, word...)
	t.nodes = append(t.nodes, node{parent: parent, start: start, end: uint32(len(t.text))})

	switch p := &t.nodes[parent]; string(word) {
	case "*":
		p.star = id
	case "#":
		p.hash = id
	default:
		wordHash := maphash.Bytes(t.seed, word)
		p.filter |= filterBit(wordHash)
		t.edges.insert(edgeHash(parent, wordHash), id)
	}
	return id
}

// literalChild returns the child of parent whose word is exactly word, or
// none. It never returns a wildcard.
func (t *Topic) literalChild(parent nodeID, word []byte, wordHash uint64) nodeID {
	for id := range t.edges.candidates(edgeHash(parent, wordHash)) {
		if n := &t.nodes[id]; n.parent == parent && bytes.Equal(t.text[n.start:n.end], word) {
			return id
		}
	}
	return none
}

// compact rebuilds the trie without its dead nodes.
func (t *Topic) compact() {
	old := *t
	*t = Topic{nodes: make([]node, 1, len(old.nodes)-old.dead), seed: old.seed}
	t.nodes[root].dests = old.nodes[root].dests

	moved := make([]nodeID, len(old.nodes))
	for i, n := range old.nodes {
		if n.bindings == 0 {
			continue
		}
		id := t.addChild(moved[n.parent], old.text[n.start:n.end])
		t.nodes[id].bindings, t.nodes[id].dests = n.bindings, n.dests
		moved[i] = id
	}
}
