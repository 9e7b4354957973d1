package differential

import (
	"fmt"
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

var (
	plainKeys = []string{"a", "b", "a.b", "a.b.c", "b.c", ""}
	patterns  = []string{"#", "#", "*", "a.*", "a.#", "#.c", "*.b.#", "#.b.#", "*.*", "a", ""}
)

func (s *script) bindingKey(kind string) string {
	if kind == "topic" {
		return pick(s, patterns...)
	}
	return pick(s, plainKeys...)
}

// fields returns what a headers exchange matches, for a binding or a message.
func (s *script) fields() amqp.Table {
	fields := amqp.Table{}
	for _, name := range []string{"h", "i", "x-h"} {
		if s.chance(45) {
			fields[name] = pick[any](s, "v", "v", "v", "w", s.integer(1), s.integer(1), true, 1.5, nil)
		}
	}
	return fields
}

func (s *script) declareQueue(q queue) {
	s.add(func(p *player, c *client) (string, error) {
		ok, err := c.ch.QueueDeclare(q.name, q.durable, q.autoDelete, q.exclusive, false, q.args)
		if err == nil && !q.exclusive {
			p.queues[q.name] = true
		}
		return fmt.Sprintf("%s has %d, and %d consumers", ok.Name, ok.Messages, ok.Consumers), err
	}, "declare queue %s durable=%t auto-delete=%t exclusive=%t %s", q.name, q.durable, q.autoDelete, q.exclusive, show(q.args))
}

func (s *script) deleteQueue(name string, ifEmpty bool) {
	s.addMove(declarer, func(p *player, c *client) (string, error) {
		n, err := c.ch.QueueDelete(name, false, ifEmpty, false)
		if err == nil {
			delete(p.queues, name)
		}
		return fmt.Sprint("deleted ", n), err
	}, "delete queue %s if-empty=%t", name, ifEmpty)
}

// replaceQueue deletes a queue, and declares it again after a step without it.
func (s *script) replaceQueue() {
	q := pick(s, s.allQueues()...)
	s.commit()
	s.deleteQueue(q.name, s.chance(30) && !q.quorum())
	pick(s, s.get, s.settle, s.bind, s.purge)()
	s.commit()
	s.recoverOn(confirmed)
	s.recoverOn(transactional)
	s.declareQueue(q)
	for _, b := range slices.Concat(s.bindings, s.deadBindings) {
		if b.destination == q.name && s.chance(80) {
			s.addBinding(b)
		}
	}
}

func (s *script) purge() {
	q := pick(s, s.allQueues()...)
	s.addMove(declarer, func(_ *player, c *client) (string, error) {
		n, err := c.ch.QueuePurge(q.name, false)
		return fmt.Sprint("purged ", n), err
	}, "purge %s", q.name)
}

func (s *script) declareExchange(x exchange) {
	s.add(func(_ *player, c *client) (string, error) {
		return "ok", c.ch.ExchangeDeclare(x.name, x.kind, x.durable, x.autoDelete, x.internal, false, x.args)
	}, "declare exchange %s %s durable=%t auto-delete=%t internal=%t %s", x.name, x.kind, x.durable, x.autoDelete, x.internal, show(x.args))
}

func (s *script) deleteExchange(name string, ifUnused bool) {
	s.add(func(_ *player, c *client) (string, error) {
		return "ok", c.ch.ExchangeDelete(name, ifUnused, false)
	}, "delete exchange %s if-unused=%t", name, ifUnused)
}

// redeclareExchange also brings back an exchange that was auto-deleted.
func (s *script) redeclareExchange() {
	x := pick(s, s.exchanges...)
	s.add(func(_ *player, c *client) (string, error) {
		return "ok", c.ch.ExchangeDeclarePassive(x.name, x.kind, false, false, false, false, nil)
	}, "look up exchange %s", x.name)
	s.declareExchange(x)
}

func (s *script) replaceExchange() {
	x := pick(s, s.exchanges...)
	s.deleteExchange(x.name, s.chance(30))
	pick(s, s.publish, s.settle, s.bind, s.unbind)()
	s.declareExchange(x)
	s.bind()
}

func (s *script) bind() {
	x := pick(s, s.exchanges...)
	b := binding{source: x.name, destination: pick(s, s.work...).name, key: s.bindingKey(x.kind)}
	if s.chance(30) {
		b.destination, b.toExchange = pick(s, s.exchanges...).name, true
	}
	if x.kind == "headers" || s.chance(10) {
		b.args = s.fields()
		if s.chance(75) {
			b.args["x-match"] = pick(s, "all", "any", "any", "all-with-x", "any-with-x")
		}
		if s.chance(5) {
			b.args["x-match"] = pick[any](s, "most", int32(1), true)
		}
	}
	if s.chance(2) {
		b.source = ""
	}
	s.bindings = append(s.bindings, b)
	s.addBinding(b)
}

func (b binding) String() string {
	return fmt.Sprintf("%q to %s key %q %s", b.source, b.destination, b.key, show(b.args))
}

func (s *script) addBinding(b binding) {
	s.add(func(_ *player, c *client) (string, error) {
		if b.toExchange {
			return "ok", c.ch.ExchangeBind(b.destination, b.key, b.source, false, b.args)
		}
		return "ok", c.ch.QueueBind(b.destination, b.key, b.source, false, b.args)
	}, "bind %s", b)
}

func (s *script) unbind() {
	b := pick(s, s.bindings...)
	if s.chance(15) {
		b.args = s.fields()
	}
	s.add(func(_ *player, c *client) (string, error) {
		if b.toExchange {
			return "ok", c.ch.ExchangeUnbind(b.destination, b.key, b.source, false, b.args)
		}
		return "ok", c.ch.QueueUnbind(b.destination, b.key, b.source, b.args)
	}, "unbind %s", b)
}
