package broker

import (
	"fmt"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/codec"
)

// A target is a set of the kinds of object that a policy can govern.
type target uint8

const (
	classicQueues target = 1 << iota
	quorumQueues
	allExchanges
	allQueues = classicQueues | quorumQueues
)

var applyTo = map[string]target{
	"all": allQueues | allExchanges, "exchanges": allExchanges,
	"queues": allQueues, "classic_queues": classicQueues, "quorum_queues": quorumQueues,
}

// A policyKey is what a policy's definition may hold.
type policyKey struct {
	noun  string                 // for "... is not a valid noun"
	valid func(codec.Value) bool // nil takes anything
	// excludes are the queues that a policy with this key does not match at all,
	// so that one of a lower priority may. That is how RabbitMQ has it.
	excludes target
	operator bool // an operator policy may have it
	idle     bool // it has nothing to do on one node
}

var policyKeys = map[string]policyKey{
	"message-ttl":             {noun: "message TTL", valid: atLeast(0), operator: true},
	"expires":                 {noun: "queue expiry", valid: atLeast(1), operator: true},
	"max-length":              {noun: "maximum length", valid: atLeast(0), operator: true},
	"max-length-bytes":        {noun: "maximum length in bytes", valid: atLeast(0), operator: true},
	"overflow":                {noun: "overflow value", valid: oneOf("drop-head", "reject-publish", "reject-publish-dlx"), operator: true},
	"delivery-limit":          {noun: "delivery limit", valid: isInteger, excludes: classicQueues, operator: true},
	"consumer-timeout":        {noun: "consumer timeout", valid: atLeast(0)},
	"dead-letter-exchange":    {noun: "dead letter exchange name", valid: isShortString},
	"dead-letter-routing-key": {noun: "dead letter routing key", valid: isShortString},
	"dead-letter-strategy":    {noun: "dead letter strategy", valid: oneOf("at-most-once", "at-least-once"), excludes: classicQueues},
	"alternate-exchange":      {noun: "alternate exchange name", valid: isShortString},

	"queue-mode":             {noun: "queue-mode value", valid: oneOf("default", "lazy"), excludes: quorumQueues, idle: true},
	"queue-version":          {operator: true, idle: true},
	"queue-master-locator":   {excludes: quorumQueues, idle: true},
	"queue-leader-locator":   {idle: true},
	"target-group-size":      {excludes: classicQueues, operator: true, idle: true},
	"initial-cluster-size":   {excludes: allQueues, idle: true},
	"max-in-memory-length":   {excludes: classicQueues, operator: true, idle: true},
	"max-in-memory-bytes":    {excludes: classicQueues, operator: true, idle: true},
	"ha-mode":                mirroringKey,
	"ha-params":              mirroringKey,
	"ha-sync-mode":           mirroringKey,
	"ha-sync-batch-size":     mirroringKey,
	"ha-promote-on-shutdown": mirroringKey,
	"ha-promote-on-failure":  mirroringKey,
}

var mirroringKey = policyKey{excludes: quorumQueues, operator: true, idle: true}

func isInteger(v codec.Value) bool {
	_, ok := v.Int()
	return ok
}

func atLeast(lowest int64) func(codec.Value) bool {
	return func(v codec.Value) bool {
		n, ok := v.Int()
		return ok && n >= lowest
	}
}

func isShortString(v codec.Value) bool {
	return v.Kind() == codec.KindString && len(show(v)) <= codec.MaxShortString
}

func oneOf(words ...string) func(codec.Value) bool {
	return func(v codec.Value) bool { return v.Kind() == codec.KindString && slices.Contains(words, show(v)) }
}

// term writes a value as RabbitMQ's errors do.
func term(v codec.Value) string {
	if v.Kind() == codec.KindString {
		return fmt.Sprintf("<<%.300q>>", show(v))
	}
	return show(v)
}

// checkDefinition returns the queues that a policy with the definition does not match.
func checkDefinition(definition codec.Table, operator bool) (excluded target, _ error) {
	if len(definition) == 0 {
		return 0, errorf(PreconditionFailed, "no policy provided")
	} else if len(definition) > maxDefinitionBytes {
		return 0, errorf(PreconditionFailed, "a policy's definition has at most %d bytes", maxDefinitionBytes)
	}
	var unknown []string
	for name, v := range definition.All() {
		switch key, known := policyKeys[string(name)]; {
		case strings.HasPrefix(string(name), "federation-"):
			return 0, unsupported("federation, and so the policy key '%s',", name)
		case slices.Contains(streamArguments, "x-"+string(name)):
			return 0, errorf(NotImplemented, "streams, and so the policy key '%s', are not supported", name)
		case !known || operator && !key.operator:
			unknown = append(unknown, fmt.Sprintf("{%s,%s}", term(codec.StringValue(name)), term(v)))
		case key.valid != nil && !key.valid(v):
			return 0, errorf(PreconditionFailed, "%s is not a valid %s", term(v), key.noun)
		default:
			excluded |= key.excludes
		}
	}
	if unknown != nil {
		return 0, errorf(PreconditionFailed, "[%s] are not recognised policy settings", strings.Join(unknown, ","))
	}
	return excluded, nil
}
