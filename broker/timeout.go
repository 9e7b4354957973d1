package broker

import "slices"

// An ackDeadline is deliveries that must be settled within their consumer's timeout.
type ackDeadline struct {
	first, last uint64
	sinceMs     int64
	consumer    *Consumer
}

// timeout is the consumer's own, or else its queue's, which a policy can change.
func (c *Consumer) timeout() (ms int64) {
	if c.timeoutMs != none {
		return c.timeoutMs
	}
	return c.queue.ackTimeoutMs.Load()
}

// CheckTimeouts fails if a delivery has been unacked for longer than its
// x-consumer-timeout. The number is the channel's, for the error.
func (ch *Channel) CheckTimeouts(number uint16) (err error) {
	ch.deadlines = slices.DeleteFunc(ch.deadlines, func(d ackDeadline) bool {
		outstanding := ch.unacked.anyIn(d.first, d.last)
		if ms := d.consumer.timeout(); outstanding && ms != none && ch.session.loop.nowMs-d.sinceMs > ms {
			err = errorf(PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
				"This timeout value can be configured, see consumers doc guide to learn more", number, ms)
		}
		return !outstanding
	})
	return err
}

// HasDeadlines reports whether CheckTimeouts has anything to check in any channel.
func (s *Session) HasDeadlines() bool { return s.timesOut && s.unacked > 0 }
