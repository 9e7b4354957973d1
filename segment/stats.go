package segment

import (
	"time"

	"github.com/leveretmq/leveret/segment/journal"
)

// Stats is what a store holds now, and what it has done since it was opened.
type Stats struct {
	Journal journal.Stats
	Work
	// FreeBytes is what the file system had left at the last look.
	FreeBytes, DiskFloor int64
	TailBytes            int64
}

// Work counts what the worker has done.
type Work struct {
	Checkpoints  uint64
	SpilledBytes uint64
	GC           Copies
	Compression  Copies
	// Damages is the number of reports about what could not be read.
	Damages uint64
}

// Copies counts the times that segments were replaced by smaller ones.
type Copies struct {
	Count      uint64
	FreedBytes uint64
	Duration   time.Duration
}

// Stats returns the store's figures.
func (s *Store) Stats() Stats {
	stats := Stats{Journal: s.journal.Stats(), FreeBytes: s.space.freeBytes.Load(), DiskFloor: s.cfg.DiskFloor, TailBytes: s.tailBytes.Load()}
	s.count(func(w *Work) { stats.Work = *w })
	return stats
}

func (s *Store) count(use func(*Work)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	use(&s.done)
}
