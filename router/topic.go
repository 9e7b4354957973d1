package router

import "bytes"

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
	text  []byte    // of the nodes' long words
	edges edgeTable // finds the children that are not wildcards
	dead  int       // nodes that lead to no binding
	seed  wordSeed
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
	word       word
	bindings   uint32  // that end here or below; not kept for the root
	dests      destSet // of the bindings that end here
}

// filterBit picks the bit of node.filter that stands for a word. Most nodes
// have few children or none, so most failing lookups end at the filter.
func filterBit(wordHash uint64) uint32 { return 1 << (wordHash % 32) }

// usualWords is how many words of a binding key fit on the stack.
const usualWords = 16

// NewTopic returns a Topic with no bindings.
func NewTopic() *Topic {
	return &Topic{nodes: make([]node, 1), seed: newWordSeed()}
}

// Bind implements [Router].
func (t *Topic) Bind(key string, d Dest) {
	id, text := root, []byte(key)
	for _, w := range t.seed.split(make([]hashedWord, 0, usualWords), text) {
		next := t.child(id, w, text)
		if next == none {
			next = t.addChild(id, w, text)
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
	id, text := root, []byte(key)
	for _, w := range t.seed.split(make([]hashedWord, 0, usualWords), text) {
		if id = t.child(id, w, text); id == none {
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

// child returns the child of parent for a word of a binding key, or none.
func (t *Topic) child(parent nodeID, w hashedWord, text []byte) nodeID {
	switch w.word {
	case starWord:
		return t.nodes[parent].star
	case hashWord:
		return t.nodes[parent].hash
	default:
		return t.literalChild(parent, w, text)
	}
}

func (t *Topic) addChild(parent nodeID, w hashedWord, text []byte) nodeID {
	id := nodeID(len(t.nodes))
	switch p := &t.nodes[parent]; w.word {
	case starWord:
		p.star = id
	case hashWord:
		p.hash = id
	default:
		p.filter |= filterBit(w.hash)
		t.edges.insert(edgeHash(parent, w.hash), id)
	}

	own := w.word
	if w.isLong() {
		own = longWord(len(t.text), len(w.in(text)))
		t.text = append(t.text, w.in(text)...)
	}
	t.nodes = append(t.nodes, node{parent: parent, word: own})
	return id
}

// literalChild returns the child of parent whose word is exactly w, or none.
// It never returns a wildcard.
func (t *Topic) literalChild(parent nodeID, w hashedWord, text []byte) nodeID {
	for id := range t.edges.candidates(edgeHash(parent, w.hash)) {
		n := &t.nodes[id]
		if n.parent != parent {
			continue
		}
		if w.isLong() {
			if n.word.isLong() && bytes.Equal(n.word.in(t.text), w.in(text)) {
				return id
			}
		} else if n.word == w.word {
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
		id := t.addChild(moved[n.parent], t.seed.hash(n.word, old.text), old.text)
		t.nodes[id].bindings, t.nodes[id].dests = n.bindings, n.dests
		moved[i] = id
	}
}
