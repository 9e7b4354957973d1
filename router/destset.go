package router

// destSet is the counted set of destinations bound to one key. The zero value
// is empty. Most keys have a single destination, which is held inline so that
// routing to it follows no pointer.
type destSet struct {
	only  Dest      // the destination, if count > 0
	count uint32    // how many times only is bound; 0 if many is in use
	many  *destList // set while there are two destinations or more
}

// destList holds destinations densely, for routing, and indexes them, so that
// one is removed in constant time.
type destList struct {
	dests []Dest
	index shrinkingMap[Dest, destEntry]
}

type destEntry struct {
	position uint32 // in destList.dests
	count    uint32
}

func (s *destSet) empty() bool { return s.count == 0 && s.many == nil }

func (s *destSet) addTo(m *Matches) {
	if s.count > 0 {
		m.Add(s.only)
	} else if s.many != nil {
		for _, d := range s.many.dests {
			m.Add(d)
		}
	}
}

func (s *destSet) bind(d Dest) {
	if s.many == nil {
		if s.count == 0 || s.only == d {
			s.only = d
			s.count++
			return
		}
		many := new(destList)
		many.bind(s.only, s.count)
		*s = destSet{many: many}
	}
	s.many.bind(d, 1)
}

// unbind undoes one bind of d, and reports whether there was one.
func (s *destSet) unbind(d Dest) bool {
	if s.many == nil {
		if s.count == 0 || s.only != d {
			return false
		}
		s.count--
		return true
	}
	if !s.many.unbind(d) {
		return false
	}
	if len(s.many.dests) == 1 {
		only := s.many.dests[0]
		*s = destSet{only: only, count: s.many.index.entries[only].count}
	}
	return true
}

func (l *destList) bind(d Dest, times uint32) {
	e, ok := l.index.entries[d]
	if !ok {
		e.position = uint32(len(l.dests))
		l.dests = append(l.dests, d)
	}
	e.count += times
	l.index.put(d, e)
}

func (l *destList) unbind(d Dest) bool {
	e, ok := l.index.entries[d]
	if !ok {
		return false
	}
	if e.count--; e.count > 0 {
		l.index.put(d, e)
		return true
	}

	// The last destination fills the gap.
	end := len(l.dests) - 1
	last := l.dests[end]
	l.dests[e.position] = last
	l.index.put(last, destEntry{position: e.position, count: l.index.entries[last].count})
	l.index.delete(d)

	l.dests = shrink(l.dests[:end])
	return true
}
