package native

import (
	"bytes"
	"unicode/utf8"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

// answer replies to a request about topology, or refuses it, once all that the
// answer rests on is stored. The result must have no view of the input.
func (ch *channel) answer(h wire.Header, result wire.Fields, err error) error {
	c := ch.conn
	send := func() {
		switch {
		case ch.closed:
		case err != nil:
			c.refuse(h, err)
		default:
			c.reply(h, result)
		}
	}
	if wait := ch.login.session.Committed(); wait != nil {
		c.conn.Park(wait, send)
	} else {
		send()
	}
	return nil
}

// checkName refuses a name that an AMQP client could not use.
func checkName(name []byte) error {
	if !utf8.Valid(name) || bytes.ContainsAny(name, "\r\n") {
		return codec.Errorf(codec.PreconditionFailed, "invalid name %q: it must be UTF-8, without line breaks", name)
	}
	return nil
}

func (ch *channel) declareExchange(h wire.Header, arguments []byte) error {
	var m wire.DeclareExchange
	if err := m.Decode(arguments); err != nil {
		return err
	} else if err := checkName(m.Name); err != nil {
		return err
	}
	spec := broker.ExchangeSpec{Name: string(m.Name), Type: string(m.Type), Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal}
	if spec.Type == "direct" {
		spec.Type = broker.ByNameType
	}
	switch {
	case spec.Name == "" && (m.Passive || spec.Type == broker.ByNameType): // it always exists
		return ch.answer(h, nil, nil)
	case m.Passive:
		return ch.answer(h, nil, ch.login.session.FindExchange(spec.Name))
	}
	return ch.answer(h, nil, ch.login.session.DeclareExchange(spec, m.Arguments))
}

func (ch *channel) deleteExchange(h wire.Header, arguments []byte) error {
	var m wire.DeleteExchange
	if err := m.Decode(arguments); err != nil {
		return err
	}
	return ch.answer(h, nil, ch.login.session.DeleteExchange(string(m.Name), m.IfUnused))
}

func (ch *channel) declareQueue(h wire.Header, arguments []byte) (err error) {
	var m wire.DeclareQueue
	if err := m.Decode(arguments); err != nil {
		return err
	} else if err := checkName(m.Name); err != nil {
		return err
	}
	var status broker.QueueStatus
	if m.Passive {
		status, err = ch.login.session.FindQueue(string(m.Name))
	} else {
		spec := broker.QueueSpec{Name: string(m.Name), Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete}
		status, err = ch.login.session.DeclareQueue(spec, m.Arguments)
	}
	return ch.answer(h, &wire.QueueStatus{Name: []byte(status.Name), Messages: uint64(status.Messages), Subscribers: uint32(status.Consumers)}, err)
}

func (ch *channel) deleteQueue(h wire.Header, arguments []byte) error {
	var m wire.DeleteQueue
	if err := m.Decode(arguments); err != nil {
		return err
	}
	messages, err := ch.login.session.DeleteQueue(string(m.Name), m.IfUnused, m.IfEmpty)
	return ch.answer(h, &wire.QueueStatus{Name: bytes.Clone(m.Name), Messages: uint64(messages)}, err)
}

func (ch *channel) changeBinding(h wire.Header, arguments []byte, change func(broker.BindingSpec) error) error {
	var m wire.Binding
	if err := m.Decode(arguments); err != nil {
		return err
	}
	err := ch.login.session.CheckBindingKey(m.Exchange, m.Key)
	if err == nil {
		err = change(broker.BindingSpec{Source: string(m.Exchange), Destination: string(m.Queue), Key: string(m.Key), Arguments: m.Arguments})
	}
	return ch.answer(h, nil, err)
}
