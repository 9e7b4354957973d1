package loadgen

import (
	"math"
	"time"
)

// choreInterval is how often the loop sees to slow consumers and binding churn.
const choreInterval = time.Millisecond

// doChores sends what falls due by time alone, other than publishes.
func (e *engine) doChores(now time.Duration) error {
	if e.workload.ConsumeTime == 0 && e.workload.BindingChurn == 0 {
		e.nextChore = math.MaxInt64
		return nil
	}
	e.nextChore = now + choreInterval
	for _, s := range e.sockets {
		switch {
		case s.leaving || s.publisher != nil:
			continue
		case s.rebinder != nil && e.published < e.quota:
			s.replies = s.rebinder.appendChange(s.replies, now)
		case e.workload.ConsumeTime > 0:
			s.work(now)
		}
		if err := s.flush(e.poller); err != nil {
			return s.blame(err)
		}
	}
	return nil
}
