package broker

import (
	"github.com/leveretmq/leveret/codec"
)

// The types of queue.
const (
	classic = "classic"
	quorum  = "quorum"
)

// settings are what only a queue's arguments decide. They never change.
type settings struct {
	arguments    codec.Table // with the queue's type spelled out
	quorum       bool
	maxPriority  uint8
	singleActive bool
}

func parseSettings(arguments codec.Table) settings {
	s := settings{arguments: arguments, quorum: string(textArgument(arguments, "x-queue-type")) == quorum}
	if n := intArgument(arguments, "x-max-priority"); n != none {
		s.maxPriority = uint8(max(n, 1))
	}
	v, _ := arguments.Get("x-single-active-consumer")
	s.singleActive, _ = v.Bool()
	return s
}

// terms are what a queue's arguments and its policies decide together. They are
// under its mutex. A number that is not set is none.
type terms struct {
	// prompt is set if a message's fate may be decided at the moment that it arrives.
	prompt              bool
	overflow            overflow
	requeueAtBack       bool
	ttlMs               int64 // of the argument, which holds for all its messages
	policyTTLMs         int64 // if that is lower; it is stamped on messages as they arrive
	expiresMs           int64
	maxLength, maxBytes int64
	deliveryLimit       int64
	consumerTimeoutMs   int64
	deadLetterRoute
}

// A deadLetterRoute is copied for the work that is done outside the queue's mutex.
type deadLetterRoute struct {
	deadLetterExchange []byte // nil if there is none
	deadLetterKey      []byte
	atLeastOnce        bool // a dead letter stays until its targets can take it
}

// terms weighs the arguments against an effective policy, as RabbitMQ does. Of
// two numbers the stricter counts, and of two texts the argument.
func (s *settings) terms(definition codec.Table) terms {
	number := func(key string) int64 {
		return stricter(intArgument(s.arguments, "x-"+key), intArgument(definition, key))
	}
	text := func(key string) []byte {
		if argument := textArgument(s.arguments, "x-"+key); argument != nil {
			return argument
		}
		return textArgument(definition, key)
	}
	t := terms{
		overflow: overflows[string(text("overflow"))],
		ttlMs:    intArgument(s.arguments, "x-message-ttl"), policyTTLMs: none, expiresMs: min(number("expires"), maxMilliseconds),
		maxLength: number("max-length"), maxBytes: number("max-length-bytes"),
		deliveryLimit: number("delivery-limit"), consumerTimeoutMs: number("consumer-timeout"),
		deadLetterRoute: deadLetterRoute{
			text("dead-letter-exchange"), text("dead-letter-routing-key"), string(text("dead-letter-strategy")) == "at-least-once",
		},
	}
	if ttlMs := min(number("message-ttl"), maxMilliseconds); ttlMs != t.ttlMs {
		t.policyTTLMs = ttlMs
	}
	t.prompt = t.ttlMs != none || t.policyTTLMs != none || t.limited()
	t.requeueAtBack = t.deliveryLimit == none && (isNegative(s.arguments, "x-delivery-limit") || isNegative(definition, "delivery-limit"))
	if mode := textArgument(definition, "overflow"); s.quorum && mode != nil { // the one text for which a policy wins
		t.overflow = overflows[string(mode)]
	}
	if s.quorum && t.overflow == rejectPublishDLX {
		t.overflow = dropHead
	}
	return t
}

// stricter returns the lower of two limits. A negative one is none.
func stricter(a, b int64) int64 {
	if a < 0 || b < 0 {
		return max(a, b, none)
	}
	return min(a, b)
}

func isNegative(t codec.Table, name string) bool {
	v, _ := t.Get(name)
	n, _ := v.Int()
	return n < 0
}

func typeOf(isQuorum bool) string {
	if isQuorum {
		return quorum
	}
	return classic
}
