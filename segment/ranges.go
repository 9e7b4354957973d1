package segment

import (
	"cmp"
	"slices"
	"sort"

	"github.com/leveretmq/leveret/segment/journal"
)

// A Range is the sequence numbers from First to Last, both included.
type Range = journal.Range

// Ranges collects sequence numbers, joining those that follow one another.
type Ranges []Range

// Add adds one sequence number.
func (rs *Ranges) Add(seq uint64) {
	if n := len(*rs); n > 0 && (*rs)[n-1].Last+1 == seq {
		(*rs)[n-1].Last = seq
		return
	}
	*rs = append(*rs, Range{First: seq, Last: seq})
}

// merged sorts and joins the ranges, in place, without what is below from.
func (rs Ranges) merged(from uint64) Ranges {
	slices.SortFunc(rs, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	merged := rs[:0]
	for _, r := range rs {
		if n := len(merged); n > 0 && r.First <= merged[n-1].Last+1 {
			merged[n-1].Last = max(merged[n-1].Last, r.Last)
		} else if r.Last >= from {
			merged = append(merged, Range{First: max(r.First, from), Last: r.Last})
		}
	}
	return merged
}

// overlapping returns those of merged ranges that share a number with r.
func (rs Ranges) overlapping(r Range) Ranges {
	rs = rs[sort.Search(len(rs), func(i int) bool { return rs[i].Last >= r.First }):]
	return rs[:sort.Search(len(rs), func(i int) bool { return rs[i].First > r.Last })]
}

// cover reports whether merged ranges have every number of r.
func (rs Ranges) cover(r Range) bool {
	rs = rs.overlapping(r)
	return len(rs) == 1 && rs[0].First <= r.First && rs[0].Last >= r.Last
}
