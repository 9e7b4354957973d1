package loadgen

import "time"

// A pacer spreads publishes evenly, at so many a second. Message n is due at
// n/rate seconds whenever the others left, so lateness does not add up.
type pacer uint64

const nanosPerSecond = uint64(time.Second)

// dueBy is how many messages are due at or before now.
func (rate pacer) dueBy(now time.Duration) uint64 {
	seconds, nanos := uint64(now)/nanosPerSecond, uint64(now)%nanosPerSecond
	return seconds*uint64(rate) + nanos*uint64(rate)/nanosPerSecond + 1
}

// dueAt is the first instant at which message n is due.
func (rate pacer) dueAt(n uint64) time.Duration {
	seconds, rest := n/uint64(rate), n%uint64(rate)
	return time.Duration(seconds*nanosPerSecond + (rest*nanosPerSecond+uint64(rate)-1)/uint64(rate))
}

// spacing is the time from one message to the next, as [sendTimes] has it.
func (rate pacer) spacing() uint64 {
	if rate == 0 {
		return 0
	}
	return uint64(time.Second/tickLength) << tickFractionBits / uint64(rate)
}

// sendTimes gives the times of a batch's messages, with no division for each.
// Both fields are ticks with a binary fraction, rounded down, so that no time
// is later than the true one.
type sendTimes struct{ at, spacing uint64 }

const tickFractionBits = 32

func (rate pacer) timesFrom(first tick) sendTimes {
	return sendTimes{uint64(first) << tickFractionBits, rate.spacing()}
}

func (s *sendTimes) next() tick {
	t := tick(s.at >> tickFractionBits)
	s.at += s.spacing
	return t
}
