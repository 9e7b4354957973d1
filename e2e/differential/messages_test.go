package differential

import (
	"fmt"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (s *script) worker() role { return pick(s, confirmed, confirmed, transactional) }

// routingKey returns a key for an exchange of any kind, the default one included.
func (s *script) routingKey() string {
	if s.chance(25) {
		return pick(s, s.work...).name
	}
	return pick(s, plainKeys...)
}

func (s *script) message() amqp.Publishing {
	s.published++
	m := amqp.Publishing{
		Body:         fmt.Append(nil, s.published, strings.Repeat(".", pick(s, 0, 0, 3, 9, 25))),
		DeliveryMode: pick[uint8](s, 0, amqp.Transient, amqp.Persistent),
		Priority:     pick[uint8](s, 0, 0, 1, 2, 4, 5, 200),
		Headers:      s.fields(),
	}
	for _, name := range []string{"CC", "BCC"} {
		switch {
		case s.chance(15):
			m.Headers[name] = []any{s.routingKey(), pick[any](s, s.routingKey(), s.routingKey(), int32(1))}[:s.rand.IntN(3)]
		case s.chance(1):
			m.Headers[name] = "a"
		}
	}
	switch {
	case s.chance(15) && !s.tangled && !s.hasQuorum:
		m.Expiration, m.Priority = "0", 0
	case s.chance(15):
		m.Expiration = fmt.Sprint(dayMillis)
	case s.chance(1):
		m.Expiration = pick(s, "soon", "-1", "1.5")
	}
	if s.chance(15) {
		m.ContentType, m.ContentEncoding, m.Type, m.AppId = "text/plain", "identity", "note", "app"
		m.CorrelationId, m.ReplyTo, m.MessageId, m.Timestamp = "c", "r", "m", time.Unix(1e9, 0)
	}
	if s.chance(3) {
		m.Body = nil
	}
	return m
}

func (s *script) publish() {
	to, key, mandatory, m := pick(s, s.exchanges...).name, s.routingKey(), s.chance(50), s.message()
	if s.chance(40) {
		to, key = "", pick(s, s.work...).name
	}
	if blind, ok := m.Headers["BCC"].([]any); ok {
		m.Headers["BCC"] = s.onlyBlind(blind, key, m.Headers["CC"])
	}
	s.addMove(s.worker(), func(_ *player, c *client) (string, error) {
		confirm, err := c.ch.PublishWithDeferredConfirm(to, key, mandatory, false, m)
		if confirm == nil {
			return "sent", err
		}
		return fmt.Sprint("acked=", confirm.Wait()), err
	}, "publish to %q key %q mandatory=%t %s", to, key, mandatory, showMessage(m))
}

// onlyBlind drops the BCC keys that the message has, or may get, in another way too.
func (s *script) onlyBlind(blind []any, key string, copies any) []any {
	open, _ := copies.([]any)
	open = append([]any{key}, open...)
	for _, q := range s.allQueues() {
		open = append(open, q.args[deadLetterKey])
	}
	return slices.DeleteFunc(blind, func(k any) bool { return slices.Contains(open, k) })
}

func (s *script) get() {
	q, noAck := pick(s, slices.Concat(s.work, s.allQueues())...), s.chance(20)
	if q.limited() && slices.ContainsFunc(s.dead, func(dead queue) bool { return dead.name == q.name }) {
		noAck = true // a requeue would race with dead letters for the room
	}
	s.addMove(s.worker(), func(_ *player, c *client) (string, error) {
		noAck := noAck || q.quorum() && c.holdsShorterTags()
		d, ok, err := c.ch.Get(q.name, noAck)
		if !ok {
			return "empty", err
		}
		if c.lastTag = d.DeliveryTag; !noAck {
			c.held = append(c.held, d.DeliveryTag)
		}
		return showDelivery(d), nil
	}, "get %s no-ack=%t", q.name, noAck)
}

// holdsShorterTags reports whether the next tag has more digits than an unacked one.
func (c *client) holdsShorterTags() bool {
	return slices.ContainsFunc(slices.Concat(c.held, c.pending), func(tag uint64) bool {
		return len(fmt.Sprint(tag)) < len(fmt.Sprint(c.lastTag+1))
	})
}

// drain shows what is left in a queue.
func (s *script) drain(q queue) {
	s.addMove(confirmed, func(_ *player, c *client) (string, error) {
		var left []string
		for {
			d, ok, err := c.ch.Get(q.name, true)
			if !ok {
				return strings.Join(left, "\n       "), err
			}
			left = append(left, showDelivery(d))
		}
	}, "drain %s", q.name)
}

// settle acks, rejects or nacks some of what a channel holds, or an unknown tag.
func (s *script) settle() {
	const unknownTag = 1000
	r, method, requeue := s.worker(), pick(s, "ack", "reject", "reject", "nack", "nack"), s.chance(45)
	kills := method != "ack" && !requeue
	multiple := method != "reject" && s.chance(35) && (!kills || !s.tangled)
	choice, unknown := s.rand.IntN(1000), s.chance(2)
	if r == transactional && s.hasQuorum {
		s.commit()
	}
	s.addMove(r, func(_ *player, c *client) (string, error) {
		tag := uint64(unknownTag)
		if !unknown {
			if len(c.held) == 0 {
				return "holds nothing", nil
			}
			tag = c.release(choice%len(c.held), multiple)
		}
		reply := fmt.Sprint("tag=", tag)
		switch method {
		case "ack":
			return reply, c.ch.Ack(tag, multiple)
		case "reject":
			return reply, c.ch.Reject(tag, requeue)
		}
		return reply, c.ch.Nack(tag, multiple, requeue)
	}, "%s multiple=%t requeue=%t", method, multiple, requeue && method != "ack")
	if r == transactional && (s.hasQuorum || kills && s.tangled) {
		s.endTransaction()
	}
}

// release returns the i-th held tag, and gives it up, or all up to it.
func (c *client) release(i int, multiple bool) uint64 {
	tag, from := c.held[i], i
	if multiple {
		from = 0
	}
	if c.role == transactional {
		c.pending = append(c.pending, c.held[from:i+1]...)
	}
	c.held = slices.Delete(c.held, from, i+1)
	return tag
}

func (s *script) recoverAll() { s.recoverOn(s.worker()) }

func (s *script) recoverOn(r role) {
	s.addMove(r, func(_ *player, c *client) (string, error) {
		c.held = nil
		return "ok", c.ch.Recover(true) //nolint:staticcheck // Deprecated, but clients still send it.
	}, "recover")
}

func (s *script) endTransaction() { pick(s, s.commit, s.commit, s.commit, s.rollBack)() }

func (s *script) commit() {
	s.addMove(transactional, func(_ *player, c *client) (string, error) {
		c.pending = nil
		return "ok", c.ch.TxCommit()
	}, "commit")
}

func (s *script) rollBack() {
	s.addMove(transactional, func(_ *player, c *client) (string, error) {
		c.held, c.pending = append(c.held, c.pending...), nil
		slices.Sort(c.held)
		return "ok", c.ch.TxRollback()
	}, "roll back")
}
