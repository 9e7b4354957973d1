package migrate

import "github.com/leveretmq/leveret/codec"

// confirms follows the target's answers to a batch, by delivery tag.
type confirms struct {
	through uint64          // all up to here are confirmed
	early   map[uint64]bool // confirmed past that, as RabbitMQ may do
	refused uint64          // the first that is, or 0
}

// awaitConfirms waits for the confirm of a message for each value from sent, on a
// channel that had published so many before. It returns how many are confirmed
// without a gap: acking one that lies past a gap would put it ahead of the gap's.
func awaitConfirms(l *link, before uint64, sent <-chan struct{}) (int, error) {
	c := confirms{through: before, early: map[uint64]bool{}}
	last := before
	for range sent {
		for last++; c.through < last; {
			// A refusal can overtake the confirms of the messages before it.
			if c.refused == c.through+1 {
				return int(c.through - before), passing("the target refused a message, as it does when a queue is full")
			} else if err := c.read(l); err != nil {
				return int(c.through - before), err
			}
		}
	}
	return int(last - before), nil
}

func (c *confirms) read(l *link) error {
	id, args, err := l.readMethod()
	switch {
	case err != nil:
		return err
	case id == codec.IDBasicAck:
		var m codec.BasicAck
		if err = m.Decode(args); err == nil {
			c.ack(m.DeliveryTag, m.Multiple)
		}
	case id == codec.IDBasicNack:
		var m codec.BasicNack
		if err = m.Decode(args); err == nil {
			c.nack(m.DeliveryTag, m.Multiple)
		}
	case id == codec.IDBasicReturn: // which comes before that message's ack, and has no tag
		return passing("a message reached no queue at the target")
	default:
		return l.interruption(id, args)
	}
	return l.blame(err)
}

func (c *confirms) ack(tag uint64, multiple bool) {
	switch {
	case !multiple:
		c.early[tag] = true
	case c.refused != 0:
		c.through = max(c.through, min(tag, c.refused-1))
	default:
		c.through = max(c.through, tag)
	}
	for c.early[c.through+1] {
		c.through++
		delete(c.early, c.through)
	}
}

func (c *confirms) nack(tag uint64, multiple bool) {
	if multiple {
		tag = c.through + 1
	}
	if c.refused == 0 || tag < c.refused {
		c.refused = tag
	}
}
