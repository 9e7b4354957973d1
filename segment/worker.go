package segment

import (
	"time"
)

func (s *Store) work() {
	ticker := time.NewTicker(passInterval)
	defer ticker.Stop()
	for s.failure.Load() == nil {
		var ticked bool
		select {
		case <-s.stopping:
			return
		case <-s.kicks:
		case <-ticker.C:
			ticked = true
		}
		before := s.givenUp
		_ = s.fail(s.maintain(ticked))
		if s.cfg.OnProgress(); s.givenUp > before {
			s.pause(spaceRetryDelay) // those who wait for it would have it tried again at once
		}
	}
}

func (s *Store) maintain(ticked bool) error {
	s.working.Lock()
	defer s.working.Unlock()
	s.measureSpace()
	defer s.measureSpace()
	if err := s.journal.Shrink(s.LowOnSpace()); err != nil {
		return err
	}
	if err := s.relieveMemory(); err != nil {
		return err
	}
	if promising := ticked && s.lookAround(); promising || s.journal.Floor() > s.covered {
		if err := s.runPass(routinePass); err != nil {
			return err
		}
	}
	if err := s.spillResting(); err != nil {
		return err
	}
	return s.compressNext()
}

// lookAround drops idle views and chunks, finds cold segments, and reports whether a pass
// might free files.
func (s *Store) lookAround() (promising bool) {
	s.compression.reset(s.cfg.CPUs)
	s.resting = restingTails{}
	for _, l := range s.allLogs() {
		l.mu.Lock()
		l.dropIdleViews()
		l.dropIdleChunk()
		promising = promising || l.stirred && len(l.segments) > 0 || len(l.deadBlobs) > 0
		cursor, moved := l.cursor.seq, l.cursor.seq-l.lastCursor
		l.lastCursor, l.resting = cursor, moved == 0
		s.resting.note(l)
		l.mu.Unlock()
		if s.cfg.CPUs > 0 {
			s.compression.noteCold(l, cursor, moved)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return promising || len(s.tombstones)+len(s.paths) > 0
}

func (s *Store) kick() {
	select {
	case s.kicks <- struct{}{}:
	default:
	}
}

func (s *Store) spillSoon(l *Log) {
	s.mu.Lock()
	s.due = append(s.due, l)
	s.mu.Unlock()
	s.kick()
}

// pause waits for a while, and reports false if the store is stopping.
func (s *Store) pause(delay time.Duration) bool {
	select {
	case <-time.After(delay):
		return true
	case <-s.stopping:
		return false
	}
}
