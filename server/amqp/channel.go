package amqp

import (
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

type channel struct {
	id     uint16
	conn   *connection
	broker *broker.Channel // nil once channel.close has been sent
	publish
	lastQueue string // which an empty queue name stands for
}

func (c *connection) openChannel(id uint16) (err error) {
	if len(c.channels) >= c.channelMax {
		c.method = 0
		return codec.Errorf(codec.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	ch := &channel{id: id, conn: c}
	if ch.broker, err = c.session.OpenChannel(ch); err != nil {
		return err
	}
	ch.broker.Register(int(id))
	c.channels[id] = ch
	c.send(id, &codec.ChannelOpenOk{})
	return nil
}

// end closes the broker's side of the channel.
func (ch *channel) end() {
	if ch.broker != nil {
		ch.dropPublish()
		ch.broker.Close()
		ch.broker = nil
	}
}

func (ch *channel) forget() {
	delete(ch.conn.channels, ch.id)
	ch.conn.recent = nil
}

func (ch *channel) handleMethod(payload []byte) error {
	c := ch.conn
	id, args, err := codec.SplitMethod(payload)
	switch c.method = id; {
	case err != nil:
		return err
	case ch.expects != 0:
		return ch.outOfOrder()
	case c.watchdog.BackedUp():
		return errAgain
	case ch.broker == nil:
		return ch.handleWhileClosing(id)
	case id == codec.IDBasicPublish:
		return ch.beginPublish(args)
	}
	if settles, err := ch.settle(id, args); settles {
		return err
	} else if c.watchdog.GivesWay() {
		return errAgain
	}
	m, err := c.decode(payload)
	if err != nil {
		return err
	}
	c.conn.Loop().Deliver()
	return ch.handleRequest(m)
}

func (ch *channel) handleWhileClosing(id codec.MethodID) error {
	switch id {
	case codec.IDChannelOpen:
		return errSecondOpen
	case codec.IDChannelClose:
		ch.reply(false, &codec.ChannelCloseOk{})
	case codec.IDChannelCloseOk:
		ch.conn.closingChannels--
		ch.forget()
	}
	return nil
}

// settle handles a method if it is an ack, a nack or a reject.
func (ch *channel) settle(id codec.MethodID, args []byte) (settles bool, err error) {
	var m codec.BasicNack
	switch id {
	case codec.IDBasicAck:
		var ack codec.BasicAck
		err = ack.Decode(args)
		m.DeliveryTag, m.Multiple = ack.DeliveryTag, ack.Multiple
	case codec.IDBasicReject:
		var reject codec.BasicReject
		err = reject.Decode(args)
		m.DeliveryTag, m.Requeue = reject.DeliveryTag, reject.Requeue
	case codec.IDBasicNack:
		err = m.Decode(args)
	default:
		return false, nil
	}
	if err != nil {
		return true, err
	}
	outcome := broker.Ack
	if m.Requeue {
		outcome = broker.Requeue
	} else if id != codec.IDBasicAck {
		outcome = broker.Reject
	}
	if err = ch.broker.Settle(m.DeliveryTag, m.Multiple, outcome); m.Multiple {
		if wait := ch.broker.Settling(); wait != nil {
			ch.conn.conn.Park(wait, nil)
		}
	}
	return true, err
}

var errSecondOpen = codec.Errorf(codec.ChannelError, "second 'channel.open' seen")

func (ch *channel) handleRequest(m codec.Method) error {
	switch m := m.(type) {
	case *codec.ChannelOpen:
		return errSecondOpen
	case *codec.ChannelClose:
		ch.end()
		ch.forget()
		ch.reply(false, &codec.ChannelCloseOk{})
	case *codec.ChannelFlow:
		if !m.Active {
			return codec.Errorf(codec.NotImplemented, "active=false")
		}
		ch.reply(false, &codec.ChannelFlowOk{Active: true})
	case *codec.AccessRequest: // left from AMQP 0-8, and a formality in RabbitMQ too
		ch.reply(false, &codec.AccessRequestOk{Ticket: 1})
	case *codec.ConfirmSelect:
		return ch.replyUnless(ch.broker.SelectConfirms(), m.NoWait, &codec.ConfirmSelectOk{})
	case *codec.TxSelect:
		return ch.replyUnless(ch.broker.SelectTransactions(), false, &codec.TxSelectOk{})
	case *codec.TxCommit:
		return ch.commit()
	case *codec.TxRollback:
		return ch.replyUnless(ch.broker.Rollback(), false, &codec.TxRollbackOk{})
	case *codec.ExchangeBind:
		spec := exchangeBinding(m.Source, m.Destination, m.RoutingKey, m.Arguments)
		return ch.answer(ch.conn.session.Bind(spec), m.NoWait, &codec.ExchangeBindOk{})
	case *codec.ExchangeUnbind:
		spec := exchangeBinding(m.Source, m.Destination, m.RoutingKey, m.Arguments)
		return ch.answer(ch.conn.session.Unbind(spec), m.NoWait, &codec.ExchangeUnbindOk{})
	case *codec.ExchangeDeclare:
		return ch.declareExchange(m)
	case *codec.ExchangeDelete:
		return ch.deleteExchange(m)
	case *codec.QueueDeclare:
		return ch.declareQueue(m)
	case *codec.QueueDelete:
		return ch.deleteQueue(m)
	case *codec.QueueBind:
		return ch.bind(m)
	case *codec.QueueUnbind:
		return ch.unbind(m)
	case *codec.QueuePurge:
		return ch.purge(m)
	case *codec.BasicQos:
		return ch.qos(m)
	case *codec.BasicConsume:
		return ch.consume(m)
	case *codec.BasicCancel:
		ch.broker.Cancel(string(m.ConsumerTag))
		ch.reply(m.NoWait, &codec.BasicCancelOk{ConsumerTag: m.ConsumerTag})
	case *codec.BasicCancelOk: // some clients answer the broker's cancel
	case *codec.BasicGet:
		return ch.get(m)
	case *codec.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *codec.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	default:
		return codec.Errorf(codec.CommandInvalid, "unimplemented method")
	}
	return nil
}

func (ch *channel) reply(noWait bool, m codec.Method) {
	if !noWait {
		ch.conn.send(ch.id, m)
	}
}

// replyAfter holds up the connection until a wait is over, and then replies unless
// the result is an error. The reply must have no view of the input.
func (ch *channel) replyAfter(wait broker.Wait, result func() error, noWait bool, m codec.Method) error {
	if wait == nil {
		return ch.replyUnless(result(), noWait, m)
	}
	c, method := ch.conn, ch.conn.method
	c.conn.Park(wait, func() {
		if ch.broker == nil { // a delivery has timed out meanwhile
			return
		}
		if err := ch.replyUnless(result(), noWait, m); err != nil {
			c.method = method
			c.fail(ch, err)
		}
	})
	return nil
}

func (ch *channel) replyUnless(err error, noWait bool, m codec.Method) error {
	if err == nil {
		ch.reply(noWait, m)
	}
	return err
}

func (ch *channel) commit() error {
	wait, result, err := ch.broker.Commit()
	if err != nil {
		return err
	}
	return ch.replyAfter(wait, result, false, &codec.TxCommitOk{})
}
