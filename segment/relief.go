package segment

import (
	"cmp"
	"slices"
)

// maxTailBytes is the most that one log keeps in memory, however large the budget.
const maxTailBytes = 32 << 20

// spillsPerTurn of small tails are made before those that are due get a turn.
const spillsPerTurn = 256

// Shares of the memory budget, in eighths.
const (
	reliefShare  = 2 // spilling stops here,
	spillShare   = 4 // starts here,
	congestShare = 8 // and publishers wait here.
)

// tailsOver reports whether more than a share of the budget is in use, and
// spilling would help.
func (s *Store) tailsOver(eighths int64) bool {
	eighth := s.cfg.MemoryBudget / 8
	return s.tailBytes.Load() > eighth && s.cfg.Pool.UsedBytes() > eighth*eighths // the first changes less often
}

// relieveMemory spills the logs that have asked for it and then, while memory is
// short, the largest tails.
func (s *Store) relieveMemory() error {
	s.mu.Lock()
	due := s.due
	s.due = nil
	s.mu.Unlock()
	blobs := blobSources{}
	for _, l := range due {
		// Its last spill, or its consumers, may have emptied the tail since it asked.
		l.mu.Lock()
		overflows, awaited := l.overflows(), l.spillAwaited
		l.spillDue, l.spillAwaited = overflows, false
		l.mu.Unlock()
		if !overflows && !awaited {
			continue
		}
		if err := l.spill(blobs); err != nil {
			return err
		} else if awaited {
			s.errands.add(l.onLoaded)
		}
	}
	if !s.tailsOver(spillShare) {
		return nil
	}
	for _, t := range s.largestTails(func(*Log) bool { return true }) {
		if !s.tailsOver(reliefShare) {
			break
		}
		if err := t.log.spill(blobs); err != nil {
			return err
		}
	}
	return nil
}

// restingTails are those of durable logs that nobody takes from. Each checkpoint
// would carry them again, or spill them all while publishers use up the journal.
type restingTails struct {
	tails []tailSize
	bytes int
}

// note is called under the log's lock.
func (r *restingTails) note(l *Log) {
	if bytes := l.tailUsedBytes(); l.resting && l.journalSince() != 0 {
		r.tails, r.bytes = append(r.tails, tailSize{l, bytes}), r.bytes+bytes
	}
}

// spillResting spills a few of them ahead of that checkpoint, unless they are next to nothing.
func (s *Store) spillResting() error {
	r, blobs := &s.resting, blobSources{}
	for range spillsPerTurn {
		if r.bytes <= s.carryAllowance()/16 {
			*r = restingTails{}
			return nil
		}
		t := r.tails[0]
		r.tails, r.bytes = r.tails[1:], r.bytes-t.bytes
		if err := t.log.spill(blobs); err != nil {
			return err
		}
	}
	s.kick()
	return nil
}

type tailSize struct {
	log   *Log
	bytes int
}

// largestTails sorts the logs that have a tail and pass a test, run under their lock.
// It frees idle chunks on its way.
func (s *Store) largestTails(test func(*Log) bool) (tails []tailSize) {
	for _, l := range s.allLogs() {
		l.mu.Lock()
		if l.dropIdleChunk(); l.tailSize > 0 && test(l) {
			tails = append(tails, tailSize{l, l.tailUsedBytes()})
		}
		l.mu.Unlock()
	}
	slices.SortFunc(tails, func(a, b tailSize) int { return cmp.Compare(b.bytes, a.bytes) })
	return tails
}
