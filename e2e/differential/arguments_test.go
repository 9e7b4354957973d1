package differential

import (
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// queueArguments are those that both brokers check, with values to try.
var queueArguments = []struct {
	name      string
	good, bad []any
}{
	{messageTTL, []any{int8(0), int32(5), int64(5), dayMillis}, []any{int16(-1), int64(315360000001), "5", 1.5}},
	{"x-expires", []any{dayMillis, int64(dayMillis), dayMillis + 1}, []any{int32(0), int8(-1), "5", true}},
	{maxLength, []any{int8(0), int16(5), int64(5), int64(1) << 62}, []any{int32(-1), "5", nil, float32(2)}},
	{maxLengthBytes, []any{int32(0), int16(5), uint8(5)}, []any{int64(-1), "5", false}},
	{maxPriority, []any{int8(0), int32(3), int16(3)}, []any{int32(-1), int32(256), "5"}},
	{overflow, []any{"drop-head", "reject-publish", "reject-publish-dlx"}, []any{"drop-tail", int32(1), true}},
	{deadLetterExchange, []any{"", "a", "b"}, []any{int32(1), true}},
	{deadLetterKey, []any{"", "a", "b"}, []any{int64(1), false}},
	{"x-single-active-consumer", []any{true, false}, []any{"true", int32(1)}},
	{deliveryLimit, []any{int32(1), int64(1), int8(2)}, []any{int32(-2)}},
	{queueType, []any{"classic", "quorum"}, []any{"fifo", int32(1)}},
	{"x-unknown", []any{"a", int32(1)}, []any{nil}},
}

// tryQueueArguments declares and redeclares a queue that never holds a message.
func (s *script) tryQueueArguments() {
	q := queue{name: s.name("trial%d", len(s.steps)), durable: true, args: amqp.Table{}}
	if s.chance(20) {
		q.args[queueType] = "quorum"
	}
	s.changeQueue(&q)
	for range 4 {
		s.changeQueue(&q)
		s.declareQueue(q)
		if s.chance(30) {
			q.args = amqp.Table{}
		}
	}
	s.deleteQueue(q.name, s.chance(50))
}

func (s *script) changeQueue(q *queue) {
	q.args = maps.Clone(q.args)
	arg := pick(s, queueArguments...)
	switch {
	case s.chance(12):
		flag := pick(s, &q.durable, &q.autoDelete, &q.exclusive)
		*flag = !*flag
	case s.chance(20):
		q.args[arg.name] = pick(s, arg.bad...)
	default:
		q.args[arg.name] = pick(s, arg.good...)
	}
}

// tryExchangeArguments declares and redeclares an exchange that is never bound.
func (s *script) tryExchangeArguments() {
	x := exchange{name: s.name("trial%d", len(s.steps)), kind: pick(s, exchangeKinds...)}
	for range 4 {
		switch s.rand.IntN(4) {
		case 0:
			x.kind = pick(s, "direct", "topic", "ring")
		case 1:
			flag := pick(s, &x.durable, &x.autoDelete, &x.internal)
			*flag = !*flag
		default:
			x.args = amqp.Table{pick(s, alternateExchange, alternateExchange, "x-unknown"): pick[any](s, "a", "b", "", int32(1), true)}
		}
		s.declareExchange(x)
	}
	s.deleteExchange(x.name, s.chance(50))
}
