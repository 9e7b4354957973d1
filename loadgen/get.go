package loadgen

import "github.com/leveretmq/leveret/codec"

// polled takes the answer to a basic.get. An empty queue is asked again at once.
func (c *connection) polled(number uint16, id codec.MethodID, args []byte) error {
	ch := c.channelAwaiting(number, codec.FrameMethod)
	if ch == nil {
		return outOfPlace("an answer to basic.get", number)
	}
	if id == codec.IDBasicGetEmpty {
		c.poll(ch)
		return nil
	}
	var m codec.BasicGetOk
	err := m.Decode(args)
	ch.deliveryTag, ch.awaits = m.DeliveryTag, codec.FrameHeader
	return err
}

func (c *connection) poll(ch *channel) {
	if !c.leaving {
		c.replies = c.appendGet(c.replies, ch)
	}
}

func (c *connection) appendGet(dst []byte, ch *channel) []byte {
	get := codec.BasicGet{Queue: ch.queue, NoAck: c.workload.Ack == AckAuto}
	return get.Append(dst, ch.number)
}
