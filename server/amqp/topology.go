package amqp

import (
	"strings"
	"unicode/utf8"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// cleanName drops line breaks, as RabbitMQ does where an object is declared,
// deleted, bound or unbound.
func cleanName(name []byte) string { return lineBreaks.Replace(string(name)) }

var errMalformedName = codec.Errorf(codec.FrameError, "Malformed UTF-8 in shortstr")

// queueName resolves the empty name to the channel's last declared queue.
func (ch *channel) queueName(name string) (string, error) {
	if name != "" {
		return name, nil
	} else if ch.lastQueue == "" {
		return "", codec.Errorf(codec.NotFound, "no previously declared queue")
	}
	return ch.lastQueue, nil
}

// answer replies to a request about topology, or refuses it, once all that the
// answer rests on is stored.
func (ch *channel) answer(err error, noWait bool, m codec.Method) error {
	return ch.replyAfter(ch.conn.session.Committed(), func() error { return err }, noWait, m)
}

func (ch *channel) declareExchange(m *codec.ExchangeDeclare) (err error) {
	session, name := ch.conn.session, cleanName(m.Exchange)
	switch {
	case !utf8.ValidString(name):
		err = errMalformedName
	case m.Passive:
		err = session.FindExchange(name)
	default:
		err = session.DeclareExchange(broker.ExchangeSpec{
			Name: name, Type: string(m.Type), Durable: m.Durable, AutoDelete: m.AutoDelete, Internal: m.Internal,
		}, m.Arguments)
	}
	return ch.answer(err, m.NoWait, &codec.ExchangeDeclareOk{})
}

func (ch *channel) deleteExchange(m *codec.ExchangeDelete) error {
	return ch.answer(ch.conn.session.DeleteExchange(cleanName(m.Exchange), m.IfUnused), m.NoWait, &codec.ExchangeDeleteOk{})
}

func (ch *channel) declareQueue(m *codec.QueueDeclare) (err error) {
	session, name := ch.conn.session, cleanName(m.Queue)
	var status broker.QueueStatus
	switch {
	case !utf8.ValidString(name):
		err = errMalformedName
	case m.Passive:
		status, err = session.FindQueue(name)
	default:
		status, err = session.DeclareQueue(broker.QueueSpec{
			Name: name, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete,
		}, m.Arguments)
	}
	ch.lastQueue = status.Name
	return ch.answer(err, m.NoWait, &codec.QueueDeclareOk{
		Queue: []byte(status.Name), MessageCount: count(status.Messages), ConsumerCount: count(status.Consumers),
	})
}

// count fits a number of messages into its field.
func count(n int) uint32 { return uint32(min(n, 1<<32-1)) }

func (ch *channel) deleteQueue(m *codec.QueueDelete) error {
	name, err := ch.queueName(cleanName(m.Queue))
	if err != nil {
		return err
	}
	messages, err := ch.conn.session.DeleteQueue(name, m.IfUnused, m.IfEmpty)
	return ch.answer(err, m.NoWait, &codec.QueueDeleteOk{MessageCount: count(messages)})
}

func (ch *channel) purge(m *codec.QueuePurge) error {
	name, err := ch.queueName(string(m.Queue))
	if err != nil {
		return err
	}
	messages, wait, err := ch.conn.session.Purge(name)
	return ch.replyAfter(wait, func() error { return err }, m.NoWait, &codec.QueuePurgeOk{MessageCount: count(messages)})
}

func (ch *channel) bind(m *codec.QueueBind) error {
	err := ch.changeBinding(ch.conn.session.Bind, m.Queue, m.Exchange, m.RoutingKey, m.Arguments)
	return ch.answer(err, m.NoWait, &codec.QueueBindOk{})
}

func (ch *channel) unbind(m *codec.QueueUnbind) error {
	err := ch.changeBinding(ch.conn.session.Unbind, m.Queue, m.Exchange, m.RoutingKey, m.Arguments)
	return ch.answer(err, false, &codec.QueueUnbindOk{})
}

func exchangeBinding(source, destination, key []byte, arguments codec.Table) broker.BindingSpec {
	return broker.BindingSpec{
		Source: cleanName(source), Destination: cleanName(destination), Key: string(key), Arguments: arguments, ToExchange: true,
	}
}

func (ch *channel) changeBinding(change func(broker.BindingSpec) error, queue, exchange, key []byte, arguments codec.Table) error {
	name, err := ch.queueName(cleanName(queue))
	if err != nil {
		return err
	}
	if len(queue) == 0 && len(key) == 0 {
		key = []byte(name)
	}
	return change(broker.BindingSpec{Source: cleanName(exchange), Destination: name, Key: string(key), Arguments: arguments})
}
