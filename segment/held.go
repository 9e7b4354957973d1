package segment

import (
	"math/bits"
	"slices"
	"sort"
)

// A heldSet is the messages that have been taken from a log and not settled.
// Behind the log's cursor, those are the only live ones.
//
// It is a sorted list of bitmaps. Messages join in order, and a page that has
// emptied stays until half of them have, so each change takes amortized constant
// time, after a search.
type heldSet struct {
	pages     []heldPage
	start     int // the first page in use
	usedPages int
	returned  int    // messages that wait to be taken again
	lowest    uint64 // none of those is below it
}

const (
	pageSeqs = 64
	// maxIdlePages is the most that an empty set keeps for reuse.
	maxIdlePages = 512
)

type heldPage struct {
	base      uint64
	held      uint64
	returned  uint64 // a subset of held
	delivered uint64 // those that were returned after a consumer saw them
}

func pageBit(seq uint64) uint64 { return 1 << (seq % pageSeqs) }

// mask returns the page's bits for a range that overlaps it.
func (p *heldPage) mask(r Range) uint64 {
	mask := ^uint64(0)
	if r.First > p.base {
		mask <<= r.First - p.base
	}
	if r.Last < p.base+pageSeqs-1 {
		mask &= pageBit(r.Last)<<1 - 1
	}
	return mask
}

// add holds a message, which must be newer than all that are held.
func (s *heldSet) add(seq uint64) {
	base := seq &^ (pageSeqs - 1)
	if n := len(s.pages); n == 0 || s.pages[n-1].base != base {
		s.pages = append(s.pages, heldPage{base: base})
	}
	p := &s.pages[len(s.pages)-1]
	if p.held == 0 {
		s.usedPages++
	}
	p.held |= pageBit(seq)
}

// from returns the pages from the one that has seq, or would.
func (s *heldSet) from(seq uint64) []heldPage {
	pages := s.pages[s.start:]
	if len(pages) == 0 || seq < pages[0].base+pageSeqs {
		return pages
	}
	return pages[sort.Search(len(pages), func(i int) bool { return seq < pages[i].base+pageSeqs }):]
}

// within returns the pages that overlap a range.
func (s *heldSet) within(r Range) []heldPage {
	pages, n := s.from(r.First), 0
	for n < len(pages) && pages[n].base <= r.Last {
		n++
	}
	return pages[:n]
}

func (s *heldSet) count(r Range) (n int) {
	for _, p := range s.within(r) {
		n += bits.OnesCount64(p.held & p.mask(r))
	}
	return n
}

func (s *heldSet) has(seq uint64) bool {
	pages := s.from(seq)
	return len(pages) > 0 && pages[0].base <= seq && pages[0].held&pageBit(seq) != 0
}

// oldest returns the lowest held sequence number, or otherwise the given one.
func (s *heldSet) oldest(otherwise uint64) uint64 {
	if s.usedPages == 0 {
		return otherwise
	}
	p := &s.pages[s.start]
	return p.base + uint64(bits.TrailingZeros64(p.held))
}

func (s *heldSet) remove(r Range) {
	pages := s.within(r)
	for i := range pages {
		p := &pages[i]
		mask := p.mask(r) & p.held
		s.returned -= bits.OnesCount64(p.returned & mask)
		p.returned &^= mask
		if p.held &^= mask; p.held == 0 && mask != 0 {
			s.usedPages--
		}
	}
	switch {
	case s.usedPages == 0 && cap(s.pages) > maxIdlePages:
		s.pages, s.start = nil, 0
	case s.usedPages*2 < len(s.pages):
		s.pages, s.start = slices.DeleteFunc(s.pages, func(p heldPage) bool { return p.held == 0 }), 0
	case s.usedPages > 0:
		for s.pages[s.start].held == 0 {
			s.start++
		}
	}
}

func (s *heldSet) giveBack(r Range, delivered bool) {
	if s.returned == 0 || r.First < s.lowest {
		s.lowest = r.First
	}
	pages := s.within(r)
	for i := range pages {
		p := &pages[i]
		mask := p.mask(r) & p.held
		s.returned += bits.OnesCount64(mask &^ p.returned)
		p.returned |= mask
		if delivered {
			p.delivered |= mask
		}
	}
}

// firstReturned returns the oldest returned message. There must be one.
func (s *heldSet) firstReturned() (seq uint64, p *heldPage) {
	s.lowest, p = s.returnedFrom(0)
	return s.lowest, p
}

// returnedFrom returns the oldest returned message from seq on, or no page if there is none.
func (s *heldSet) returnedFrom(seq uint64) (uint64, *heldPage) {
	if s.returned == 0 {
		return 0, nil
	}
	pages := s.from(max(seq, s.lowest))
	for i := range pages {
		if p := &pages[i]; p.returned != 0 {
			if left := p.returned & p.mask(Range{First: seq, Last: p.base + pageSeqs}); left != 0 {
				return p.base + uint64(bits.TrailingZeros64(left)), p
			}
		}
	}
	return 0, nil
}

// retake takes a returned message again, and reports whether it was ever delivered.
func (s *heldSet) retake(seq uint64, p *heldPage) bool {
	p.returned &^= pageBit(seq)
	s.returned--
	return p.delivered&pageBit(seq) != 0
}

// copyFrom returns a copy that covers the messages from seq on.
func (s *heldSet) copyFrom(seq uint64) heldSet { return heldSet{pages: slices.Clone(s.from(seq))} }
