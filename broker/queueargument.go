package broker

import (
	"fmt"
	"math"
	"slices"

	"github.com/leveretmq/leveret/codec"
)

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
