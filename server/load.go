package server

import "time"

// rest ends a stretch of work, which began at the last reading of the clock.
func (lp *loop) rest() {
	lp.idleSince = time.Now()
	lp.busy.Add(int64(lp.idleSince.Sub(lp.now)))
}

// LoopsBusy returns how long each loop has worked, apart from gnet's polls and reads.
func (s *Server) LoopsBusy() []time.Duration {
	busy := make([]time.Duration, len(s.loops))
	for i, lp := range s.loops {
		busy[i] = time.Duration(lp.busy.Load())
	}
	return busy
}
