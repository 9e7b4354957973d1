package differential

import (
	"slices"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	queueType          = "x-queue-type"
	messageTTL         = "x-message-ttl"
	maxLength          = "x-max-length"
	maxLengthBytes     = "x-max-length-bytes"
	overflow           = "x-overflow"
	maxPriority        = "x-max-priority"
	deliveryLimit      = "x-delivery-limit"
	deadLetterExchange = "x-dead-letter-exchange"
	deadLetterKey      = "x-dead-letter-routing-key"
	alternateExchange  = "alternate-exchange"

	workQueues    = 3
	exchanges     = 4
	firstBindings = 9
	dayMillis     = int32(86_400_000)
)

var exchangeKinds = []string{"direct", "fanout", "topic", "headers"}

type queue struct {
	name                           string
	durable, autoDelete, exclusive bool
	args                           amqp.Table
}

type exchange struct {
	name, kind                    string
	durable, autoDelete, internal bool
	args                          amqp.Table
}

type binding struct {
	source, destination, key string
	toExchange               bool
	args                     amqp.Table
}

// A layout is a script's queues and exchanges. RabbitMQ's queues run in parallel,
// so the order in a queue is defined only if each step feeds it from one place.
// There are two ways to keep to that:
//
//   - In a tangled layout, dead letters go back into the exchanges that clients
//     publish to. Only a reject makes one, and a step rejects one message at most.
//   - Otherwise messages die for any reason, but each work queue has an exchange
//     and a queue for its dead letters that nothing else leads to.
type layout struct {
	tangled, hasQuorum bool
	work, dead         []queue
	exchanges          []exchange
	deadExchanges      []exchange
	// bindings are all that the script has asked for, whether or not they exist.
	bindings, deadBindings []binding
}

func (l *layout) allQueues() []queue { return slices.Concat(l.work, l.dead) }

func (s *script) drawLayout() {
	s.tangled, s.hasQuorum = s.chance(30), s.chance(35)
	for i := range exchanges {
		s.exchanges = append(s.exchanges, exchange{
			name: s.name("x%d", i), kind: pick(s, exchangeKinds...),
			durable: s.chance(50), autoDelete: s.chance(15), internal: i > 1 && s.chance(25),
		})
	}
	for i := range s.exchanges {
		if s.chance(35) {
			s.exchanges[i].args = amqp.Table{alternateExchange: pick(s, s.exchanges...).name}
		}
	}
	for i := range workQueues {
		q := queue{name: s.name("q%d", i), durable: true, args: amqp.Table{}}
		if s.hasQuorum && (i == 0 || s.chance(40)) {
			q.args[queueType] = "quorum"
		} else {
			q.durable = s.chance(60)
		}
		s.work = append(s.work, q)
	}
	for i, q := range s.work {
		switch {
		case s.tangled && !q.quorum() && s.chance(80):
			s.drawPriorities(q)
			q.args[deadLetterExchange] = pick(s, pick(s, s.exchanges...).name, pick(s, s.exchanges...).name, "")
			if s.chance(40) {
				q.args[deadLetterKey] = s.routingKey()
			}
		case !s.tangled && s.chance(80):
			s.drawLane(i, q)
		default:
			s.drawLimits(q)
		}
	}
}

func (q queue) quorum() bool { return q.args[queueType] == "quorum" }

func (q queue) limited() bool { return q.args[maxLength] != nil || q.args[maxLengthBytes] != nil }

// drawLane gives a work queue its own place for dead letters. Some lead back to
// it, and then it has no limits: what it dropped would race with what came back.
func (s *script) drawLane(i int, q queue) {
	x := exchange{name: s.name("dx%d", i), kind: pick(s, "fanout", "fanout", "topic", "direct"), internal: s.chance(20)}
	dead := queue{name: s.name("dq%d", i), durable: s.chance(60), args: amqp.Table{}}
	q.args[deadLetterExchange] = x.name
	if s.chance(35) {
		q.args[deadLetterKey] = pick(s, plainKeys...)
	}
	if !q.quorum() && s.chance(35) {
		s.drawPriorities(q)
		dead.args[deadLetterExchange], dead.args[deadLetterKey] = "", q.name
		if s.chance(60) {
			dead.args[pick(s, messageTTL, maxLength)] = s.integer(0)
		}
	} else {
		s.drawLimits(q)
		if s.chance(30) {
			s.drawLimits(dead)
		}
	}
	s.dead, s.deadExchanges = append(s.dead, dead), append(s.deadExchanges, x)
	for range 3 {
		s.deadBindings = append(s.deadBindings, binding{source: x.name, destination: dead.name, key: s.bindingKey(x.kind)})
	}
}

func (s *script) drawPriorities(q queue) {
	if !q.quorum() && s.chance(35) {
		q.args[maxPriority] = s.integer(pick[int8](s, 0, 1, 3, 9))
	}
}

func (s *script) drawLimits(q queue) {
	s.drawPriorities(q)
	if s.chance(50) {
		q.args[maxLength] = s.integer(pick[int8](s, 0, 1, 2, 3, 3, 5, 8))
	}
	if s.chance(25) {
		q.args[maxLengthBytes] = s.integer(pick[int8](s, 10, 25, 60))
	}
	if s.chance(20) {
		q.args[messageTTL] = dayMillis
	}
	if q.quorum() {
		// Always given, because only RabbitMQ has a default.
		q.args[deliveryLimit] = s.integer(pick[int8](s, -1, 0, 1, 2, 20))
		return
	}
	if s.chance(60) {
		q.args[overflow] = pick(s, "drop-head", "reject-publish", "reject-publish-dlx")
	}
	if s.chance(8) {
		q.args[messageTTL] = s.integer(0)
	}
}

func (s *script) setUp() {
	for _, x := range slices.Concat(s.exchanges, s.deadExchanges) {
		s.declareExchange(x)
	}
	for _, q := range s.allQueues() {
		s.declareQueue(q)
	}
	for _, b := range s.deadBindings {
		s.addBinding(b)
	}
	for range firstBindings {
		s.bind()
	}
}
