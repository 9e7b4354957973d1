package loadgen

// A seqSet is a set of sequence numbers that fills from zero, nearly in order.
// It takes memory only for the stretch between its first gap and its last member.
type seqSet struct {
	next  uint64   // the lowest number that is not in the set
	above uint64   // how many members are higher than next
	ring  []uint64 // a bit for each of those, at its number modulo the ring's bits
}

func (s *seqSet) len() uint64 { return s.next + s.above }

// add reports false if n was in the set already.
func (s *seqSet) add(n uint64) bool {
	switch {
	case s.has(n):
		return false
	case n == s.next:
		for s.next++; s.above > 0 && s.has(s.next); s.next++ {
			s.flip(s.next)
			s.above--
		}
	default:
		for n-s.next >= s.span() {
			s.grow()
		}
		s.flip(n)
		s.above++
	}
	return true
}

// addBelow adds every number that is lower than end.
func (s *seqSet) addBelow(end uint64) {
	for s.above > 0 && s.next < end {
		s.add(s.next)
	}
	s.next = max(s.next, end)
}

// addRun adds count numbers from first on, and reports false if it had one of them.
func (s *seqSet) addRun(first, count uint64) bool {
	if first == s.next && s.above == 0 {
		s.next += count
		return true
	}
	for n := range count {
		if !s.add(first + n) {
			return false
		}
	}
	return true
}

func (s *seqSet) has(n uint64) bool {
	if n < s.next {
		return true
	}
	return n-s.next < s.span() && s.ring[n&(s.span()-1)/64]&(1<<(n%64)) != 0
}

// span is the number of bits in the ring: zero or a power of two.
func (s *seqSet) span() uint64 { return uint64(len(s.ring)) * 64 }

func (s *seqSet) flip(n uint64) { s.ring[n&(s.span()-1)/64] ^= 1 << (n % 64) }

func (s *seqSet) grow() {
	old := *s
	s.ring = make([]uint64, max(1, 2*len(old.ring)))
	for n := old.next; n < old.next+old.span(); n++ {
		if old.has(n) {
			s.flip(n)
		}
	}
}
