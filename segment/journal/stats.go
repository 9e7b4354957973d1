package journal

import "math/bits"

// Stats is a journal's size, and what it has written since it was started.
type Stats struct {
	LiveBytes  int64
	BatchBytes Histogram
	// SyncMicros is the time of each sync, with that of its write if it follows at once.
	SyncMicros Histogram
}

// A Histogram counts values by their magnitude.
type Histogram struct {
	// Counts[i] is for the values of at most 1<<i that no earlier one counts. The
	// last has no upper bound.
	Counts [26]uint64
	Sum    uint64
}

func (h *Histogram) add(value uint64) {
	h.Counts[min(bits.Len64(max(value, 1)-1), len(h.Counts)-1)]++
	h.Sum += value
}

// Stats returns the journal's figures.
func (j *Journal) Stats() Stats {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stats.LiveBytes = j.files.liveBytes
	return j.stats
}
