package router

// topicMatch is the state of one Topic.Route.
type topicMatch struct {
	words   []hashedWord
	entered idSet[nodeID] // the "#" nodes reached so far
	visits  int           // pairs of node and position tried, for tests to bound
}

// Route implements [Router].
//
// It visits only nodes whose pattern matches a prefix of the key, and each of
// them at most once for each position in the key.
func (t *Topic) Route(key []byte, m *Matches) {
	m.topic.words = t.seed.split(m.topic.words[:0], key)
	m.topic.entered.reset()
	m.topic.visits = 0
	t.walk(root, 0, key, m)
}

// walk matches the key's words from pos onwards against the trie below id.
func (t *Topic) walk(id nodeID, pos int, key []byte, m *Matches) {
	words := m.topic.words
	for {
		m.topic.visits++
		n := &t.nodes[id]
		if n.hash != none {
			t.enterHash(n.hash, pos, key, m)
		}
		if pos == len(words) {
			n.dests.addTo(m)
			return
		}

		next := none
		if w := words[pos]; n.filter&filterBit(w.hash) != 0 {
			next = t.literalChild(id, w, key)
		}
		pos++
		if n.star != none {
			if next != none {
				t.walk(next, pos, key, m)
			}
			next = n.star
		}
		if next == none {
			return
		}
		id = next
	}
}

// enterHash lets the "#" node id take any number of words from pos onwards.
//
// Only the first entry does any work, which is what keeps matching from being
// exponential. It covers all later ones because it has the lowest pos: a fixed
// number of words separates the node from the "#" above it, or from the root,
// and that one too is entered once and tries its positions in rising order.
func (t *Topic) enterHash(id nodeID, pos int, key []byte, m *Matches) {
	for id != none && m.topic.entered.add(id) {
		m.topic.visits++
		n := &t.nodes[id]
		n.dests.addTo(m)
		if n.star != none || n.filter != 0 {
			for p := pos; p < len(m.topic.words); p++ {
				t.walk(id, p, key, m)
			}
		}
		id = n.hash
	}
}
