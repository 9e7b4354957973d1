package broker

import "github.com/leveretmq/leveret/codec"

// An IDChannel is a channel on which every message has an id, and deliveries are
// settled by that instead of by their tags.
type IDChannel struct {
	*Channel
	lastID   uuid
	speller  Speller
	receipts receiptList
	charged  int // the bytes of those that the session is charged for
}

var noProperties = new(codec.PropertyValues).Append(nil)

// PublishWithID is Publish for a message whose properties, which may be empty, lack
// message-id. Consumers see id as that or, if id is empty, a new UUID.
func (ch *IDChannel) PublishWithID(m *Publishing, id []byte) (Wait, error) {
	if len(m.Properties) == 0 {
		m.Properties = noProperties
	} else if codec.HasMessageID(m.Properties) {
		return nil, errorf(PreconditionFailed, "message-id has a field of its own, and must not be among the properties")
	}
	if len(id) == 0 {
		m.id = ch.lastID.next()
		return ch.Publish(m)
	}
	var split codec.SplitProperties
	if err := split.Split(m.Properties); err != nil {
		return nil, err
	}
	d := &ch.session.loop.draft
	d.identified = split.AppendWithID(d.identified[:0], id)
	m.Properties, m.id = d.identified, uuid{}
	return ch.Publish(m)
}

// A Handover gives ids to the records of one call of Sink.Deliver.
type Handover struct {
	channel  *IDChannel
	consumer *Consumer
	tag      uint64
}

// Handover is for the channel's sink, which must pass each record to Identify, in order.
func (ch *IDChannel) Handover(consumerTag string, firstTag uint64) Handover {
	return Handover{ch, ch.consumers[consumerTag], firstTag}
}

// Identify splits a record's properties, and returns its id as a view that is good until
// the next call. A message that has none is named for its place in its queue.
func (h *Handover) Identify(r *Record, properties []byte, split *codec.SplitProperties) (id []byte) {
	ch, c := h.channel, h.consumer
	if r.Envelope[0] == withID {
		split.Whole(properties)
		id = ch.speller.text(idOf(r.Envelope))
	} else if _ = split.Split(properties); len(split.ID) > 0 { // they were checked when they arrived
		id = split.ID
	} else {
		id = ch.speller.text(uuidOfPlace(c.queue.id<<levelBits|uint64(r.Level), r.Seq))
	}
	if !c.spec.AutoAck {
		ch.receipts.add(&c.spec.Queue, id, h.tag)
	}
	h.tag++
	return id
}

// SettleByID settles the channel's oldest outstanding delivery from a queue that has
// an id and, with multiple, all of the channel's before it.
func (ch *IDChannel) SettleByID(queue, id []byte, multiple bool, outcome Outcome) error {
	tag, ok := ch.receipts.take(queue, id, multiple)
	if !ok {
		return errorf(NotFound, "this channel has no unacknowledged message with id %q from queue '%s'", string(id), string(queue))
	}
	ch.ChargeReceipts()
	return ch.Settle(tag, multiple, outcome)
}

// ChargeReceipts counts what the channel keeps of ids against the memory budget. Its
// sink calls it after a Handover.
func (ch *IDChannel) ChargeReceipts() {
	if size := ch.receipts.bytes(); size != ch.charged {
		ch.session.holdForUnacked(int64(size - ch.charged))
		ch.charged = size
	}
}

// Close is Channel.Close.
func (ch *IDChannel) Close() {
	ch.receipts = receiptList{}
	ch.ChargeReceipts()
	ch.Channel.Close()
}
