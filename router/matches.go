package router

// Matches is a reusable set of destinations, together with the scratch space
// that matching needs. The zero value is an empty set. It belongs to one
// goroutine, which may use it with any number of routers.
type Matches struct {
	dests   idSet[Dest]
	hits    int
	topic   topicMatch
	headers headersMatch
}

// Reset empties the set and keeps its memory.
func (m *Matches) Reset() {
	m.dests.reset()
	m.hits = 0
}

// Add adds d, unless the set already holds it.
func (m *Matches) Add(d Dest) {
	m.hits++
	m.dests.add(d)
}

// Hits counts the calls of Add since Reset, duplicates included. It grows
// during a Route exactly if that router matched something.
func (m *Matches) Hits() int { return m.hits }

// List returns the destinations in the order in which they were first added.
// The caller must not change the slice, which is valid until the next Reset.
// Add only appends, so a destination keeps its index.
func (m *Matches) List() []Dest { return m.dests.list }

// idSet is a set of small integers that is emptied in time proportional to its
// size, however large its members are.
type idSet[T ~uint32] struct {
	list []T
	bits []uint64
}

// add adds id and reports whether it was new.
func (s *idSet[T]) add(id T) bool {
	i, bit := int(id/64), uint64(1)<<(id%64)
	for i >= len(s.bits) {
		s.bits = append(s.bits, 0)
	}
	if s.bits[i]&bit != 0 {
		return false
	}
	s.bits[i] |= bit
	s.list = append(s.list, id)
	return true
}

func (s *idSet[T]) reset() {
	for _, id := range s.list {
		s.bits[id/64] = 0
	}
	s.list = s.list[:0]
}
