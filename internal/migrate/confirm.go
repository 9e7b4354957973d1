package migrate

import "github.com/leveretmq/leveret/codec"

// awaitConfirms waits for the confirm of a message for each value from sent, on a
// channel that had published so many before. It returns how many are confirmed
// without a gap: acking one that lies past a gap would put it ahead of the gap's.
func awaitConfirms(l *link, before uint64, sent <-chan struct{}) (int, error) {
	through, last := before, before
	early := map[uint64]bool{} // RabbitMQ can confirm out of order
	for range sent {
		for last++; through < last; {
			ack, err := readAck(l)
			if err != nil {
				return int(through - before), err
			}
			if ack.Multiple {
				through = max(through, ack.DeliveryTag)
			} else {
				early[ack.DeliveryTag] = true
			}
			for early[through+1] {
				through++
				delete(early, through)
			}
		}
	}
	return int(last - before), nil
}

func readAck(l *link) (ack codec.BasicAck, err error) {
	id, args, err := l.readMethod()
	switch {
	case err != nil:
		return ack, err
	case id == codec.IDBasicAck:
		err = ack.Decode(args)
		return ack, l.blame(err)
	case id == codec.IDBasicNack:
		return ack, passing("the target refused a message, as it does when a queue is full")
	case id == codec.IDBasicReturn: // which comes before that message's ack
		return ack, passing("a message reached no queue at the target")
	}
	return ack, l.interruption(id, args)
}
