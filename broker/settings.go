package broker

import (
	"fmt"
	"math"
	"slices"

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

// The arguments that a redeclare must repeat, and those that a type of queue
// refuses. Arguments that mean nothing on one node are in neither list.
var (
	comparedArguments = map[bool][]string{
		false: {
			"x-expires", "x-message-ttl", "x-dead-letter-exchange", "x-dead-letter-routing-key", "x-max-length",
			"x-max-length-bytes", "x-max-priority", "x-overflow", "x-single-active-consumer", "x-queue-type",
		},
		true: {
			"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-expires", "x-max-length", "x-max-length-bytes",
			"x-overflow", "x-single-active-consumer", "x-queue-type", "x-delivery-limit", "x-message-ttl",
		},
	}
	streamArguments  = []string{"x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes"}
	refusedArguments = map[bool][]string{
		false: append([]string{"x-delivery-limit", "x-max-in-memory-length", "x-max-in-memory-bytes"}, streamArguments...),
		true:  append([]string{"x-max-priority"}, streamArguments...),
	}
)

func typeOf(isQuorum bool) string {
	if isQuorum {
		return quorum
	}
	return classic
}

// withQueueType returns a copy of a declare's arguments that names the queue's type.
func withQueueType(spec QueueSpec, arguments codec.Table, defaultType string) codec.Table {
	if typ, ok := arguments.Get("x-queue-type"); ok && (typ.Kind() != codec.KindString || show(typ) != "undefined") {
		return slices.Clone(arguments)
	}
	replicable := spec.Durable && !spec.Exclusive && !spec.AutoDelete && spec.Name != ""
	return without(nil, arguments, "x-queue-type").AppendString("x-queue-type", typeOf(replicable && defaultType == quorum))
}

// checkNewQueue checks the arguments, from withQueueType, of a queue that does not exist yet.
func checkNewQueue(spec QueueSpec, name objectName, arguments codec.Table) error {
	refused := refusedArguments[string(textArgument(arguments, "x-queue-type")) == quorum]
	length := integer(upTo(math.MaxInt64, ""))
	for _, rule := range []struct {
		name  string
		valid check
	}{
		{"x-queue-type", textFrom(func(typ string) string {
			if typ == classic || typ == quorum || typ == "stream" {
				return ""
			}
			return fmt.Sprintf(`"unsupported queue type '%s'"`, typ)
		})},
		{"x-expires", integer(func(n int64) string {
			if n == 0 {
				return "{value_zero,0}"
			}
			return milliseconds(n)
		})},
		{"x-message-ttl", integer(milliseconds)},
		{"x-dead-letter-routing-key", textFrom(func(key string) string {
			if _, ok := arguments.Get("x-dead-letter-exchange"); !ok {
				return "routing_key_but_no_dlx_defined"
			} else if len(key) > codec.MaxShortString {
				return "a routing key has at most 255 bytes"
			}
			return ""
		})},
		{"x-max-length", length},
		{"x-max-length-bytes", length},
		{"x-max-priority", integer(upTo(math.MaxUint8, "max_value_exceeded"))},
		{"x-overflow", textFrom(func(mode string) string {
			if _, ok := overflows[mode]; !ok {
				return "invalid_overflow"
			}
			return ""
		})},
		{"x-single-active-consumer", ofKind(codec.KindBool)},
	} {
		if slices.Contains(refused, rule.name) {
			continue
		} else if err := checkArgument(arguments, rule.name, name, rule.valid); err != nil {
			return err
		}
	}
	return checkQueueType(spec, name, arguments)
}

func textFrom(valid func(string) string) check {
	return func(v codec.Value) string {
		if why := ofKind(codec.KindString)(v); why != "" {
			return why
		}
		return valid(show(v))
	}
}

func checkQueueType(spec QueueSpec, name objectName, arguments codec.Table) error {
	typ := string(textArgument(arguments, "x-queue-type"))
	if typ == "stream" {
		return unsupported("x-queue-type 'stream'")
	}
	if err := refuseForType(arguments, name, typ == quorum, refusedArguments[typ == quorum]...); err != nil || typ != quorum {
		return err
	}
	switch {
	case spec.Name == "":
		return errorf(PreconditionFailed, "Cannot declare a server-named queue for type rabbit_quorum_queue")
	case spec.AutoDelete:
		return errorf(PreconditionFailed, "invalid property 'auto-delete' for %s", name)
	case spec.Exclusive:
		return errorf(PreconditionFailed, "invalid property 'exclusive-owner' for %s", name)
	case !spec.Durable:
		return errorf(PreconditionFailed, "invalid property 'non-durable' for %s", name)
	}
	return nil
}

func refuseForType(arguments codec.Table, queue objectName, isQuorum bool, names ...string) error {
	for _, name := range names {
		if _, ok := arguments.Get(name); ok {
			return errorf(PreconditionFailed, "invalid arg '%s' for %s of queue type rabbit_%s_queue", name, queue, typeOf(isQuorum))
		}
	}
	return nil
}
