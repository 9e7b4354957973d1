package broker

import "slices"

// An ackDeadline is when the deliveries with some tags must have been settled.
type ackDeadline struct {
	first, last     uint64
	atMs, timeoutMs int64
}

// CheckTimeouts fails if a delivery has been unacked for longer than its
// x-consumer-timeout. The number is the channel's, for the error.
func (ch *Channel) CheckTimeouts(number uint16) (err error) {
	ch.deadlines = slices.DeleteFunc(ch.deadlines, func(d ackDeadline) bool {
		outstanding := ch.unacked.anyIn(d.first, d.last)
		if outstanding && d.atMs < ch.session.loop.nowMs {
			err = errorf(PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
				"This timeout value can be configured, see consumers doc guide to learn more", number, d.timeoutMs)
		}
		return !outstanding
	})
	return err
}

// HasDeadlines reports whether CheckTimeouts has anything to check in any channel.
func (s *Session) HasDeadlines() bool { return s.timesOut && s.unacked > 0 }
