package loadgen

// This file is the consumers that do not acknowledge at once: those that shuffle
// their acks, and slow ones.

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// unlimitedHeld stands in for half of the prefetch where there is no limit.
const unlimitedHeld = 250

// A held is a delivery that has been checked and not acknowledged.
type held struct {
	tag uint64
	id  []byte // in the native protocol
}

// shuffle holds a delivery back, in place of a random other that it acknowledges.
func (c *connection) shuffle(ch *channel) {
	if len(ch.held) < cmp.Or(c.workload.Prefetch/2, unlimitedHeld) {
		ch.hold()
		return
	}
	h := &ch.held[rand.IntN(len(ch.held))]
	c.appendAck(ch, h.tag, h.id, false)
	h.tag, h.id, ch.messageID = ch.deliveryTag, ch.messageID, h.id
}

func (ch *channel) hold() {
	ch.held = append(ch.held, held{ch.deliveryTag, slices.Clone(ch.messageID)})
}

// release acknowledges the first n deliveries that ch holds.
func (c *connection) release(ch *channel, n int) {
	for _, h := range ch.held[:n] {
		c.appendAck(ch, h.tag, h.id, false)
	}
	ch.held = ch.held[n:]
}

// work acknowledges what slow consumers have finished by now, one message after another.
func (c *connection) work(now time.Duration) {
	each := c.workload.ConsumeTime
	for i := range c.channels {
		ch := &c.channels[i]
		finished := min(len(ch.held), int((now-ch.workingSince)/each))
		c.release(ch, finished)
		if ch.workingSince += time.Duration(finished) * each; len(ch.held) == 0 {
			ch.workingSince = now
		}
	}
}
