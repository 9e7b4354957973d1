package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// longestTTLMillis is ten years.
const longestTTLMillis int64 = 315_360_000_000

func TestInvalidQueueArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	const notInteger = `"expected integer, got longstr"`
	cases := []struct {
		name   string
		value  any
		reason string
	}{
		{"x-message-ttl", -1, "{value_negative,-1}"},
		{"x-message-ttl", longestTTLMillis + 1, "{value_too_large,315360000001}"},
		{"x-message-ttl", "5", notInteger},
		{"x-message-ttl", 1.5, `"expected integer, got double"`},
		{"x-message-ttl", true, `"expected integer, got bool"`},
		{"x-message-ttl", nil, `"expected integer, got void"`},
		{"x-expires", 0, "{value_zero,0}"},
		{"x-expires", -1, "{value_negative,-1}"},
		{"x-expires", longestTTLMillis + 1, "{value_too_large,315360000001}"},
		{"x-expires", "5", notInteger},
		{"x-max-length", -1, "{value_negative,-1}"},
		{"x-max-length", "5", notInteger},
		{"x-max-length-bytes", -1, "{value_negative,-1}"},
		{"x-max-length-bytes", "5", notInteger},
		{"x-overflow", "drop-tail", "invalid_overflow"},
		{"x-overflow", 5, "{unacceptable_type,signedint}"},
		{"x-dead-letter-routing-key", "k", "routing_key_but_no_dlx_defined"},
		{"x-dead-letter-routing-key", 5, "{unacceptable_type,signedint}"},
		{"x-single-active-consumer", "true", "{unacceptable_type,longstr}"},
		{"x-queue-type", "other", `"unsupported queue type 'other'"`},
		{"x-queue-type", 5, "{unacceptable_type,signedint}"},
	}
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := unique()
		for _, tc := range cases {
			err := c.sibling().tryDeclare(q, kind, amqp.Table{tc.name: tc.value})
			failsPrecondition(t, err, "invalid arg '%s' for %s: %s", tc.name, queueInVhost(q), tc.reason)
		}
		failsPrecondition(t, c.sibling().tryDeclare(q, kind, amqp.Table{"x-dead-letter-exchange": 5}),
			"invalid type 'signedint' for arg 'x-dead-letter-exchange' in %s", queueInVhost(q))
		refused(t, c.lookUpQueue(q), amqp.NotFound)
	})
}

func TestMaxPriorityMustFitAByte(t *testing.T) {
	t.Parallel()
	c, q := connect(t), unique()
	for reason, value := range map[string]any{
		"{value_negative,-1}": -1, "{max_value_exceeded,256}": 256, `"expected integer, got longstr"`: "5",
	} {
		err := c.sibling().tryDeclare(q, amqp.Table{"x-max-priority": value})
		failsPrecondition(t, err, "invalid arg 'x-max-priority' for %s: %s", queueInVhost(q), reason)
	}
}

func TestLargestArgumentsLeaveMessagesAlone(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(amqp.Table{
		"x-message-ttl": longestTTLMillis, "x-expires": longestTTLMillis,
		"x-max-length": int64(1) << 62, "x-max-length-bytes": int64(1) << 62,
	})
	c.send("", q, amqp.Publishing{Body: []byte("a"), Expiration: fmt.Sprint(longestTTLMillis)})
	c.holds(q, "a")
}

func TestQueueTypesRefuseEachOthersArguments(t *testing.T) {
	t.Parallel()
	c, q := connect(t), unique()
	for _, tc := range [][2]string{{"classic", "x-delivery-limit"}, {"quorum", "x-max-priority"}} {
		err := c.sibling().tryDeclare(q, amqp.Table{"x-queue-type": tc[0], tc[1]: 5})
		failsPrecondition(t, err, "invalid arg '%s' for %s of queue type rabbit_%s_queue", tc[1], queueInVhost(q), tc[0])
	}
}

func TestQueueArgumentsAreComparedOnRedeclare(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name, kind     string
		current, other any
		beside         amqp.Table
	}{
		{"x-message-ttl", "signedint", 5, 6, nil},
		{"x-expires", "long", int64(distantMillis), 6, nil},
		{"x-max-length", "signedint", 5, 6, nil},
		{"x-max-length-bytes", "signedint", 5, 6, nil},
		{"x-max-priority", "signedint", 5, 6, nil},
		{"x-overflow", "longstr", "drop-head", "reject-publish", nil},
		{"x-dead-letter-exchange", "longstr", "a", "b", nil},
		{"x-dead-letter-routing-key", "longstr", "a", "b", amqp.Table{"x-dead-letter-exchange": ""}},
		{"x-single-active-consumer", "bool", true, false, nil},
		{"x-delivery-limit", "signedint", 5, 6, quorumType},
	}
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			c, current := connect(t), amqp.Table{tc.name: tc.current}
			differs := func(q string, args amqp.Table, how string) {
				t.Helper()
				err := c.sibling().tryDeclare(q, tc.beside, args)
				failsPrecondition(t, err, "inequivalent arg '%s' for %s: %s", tc.name, queueInVhost(q), how)
			}
			with, without := c.declare(tc.beside, current), c.declare(tc.beside)
			c.declareAs(with, tc.beside, current)
			value := fmt.Sprintf("the value '%v' of type '%s'", tc.current, tc.kind)
			differs(with, amqp.Table{tc.name: tc.other}, fmt.Sprintf("received '%v' but current is '%v'", tc.other, tc.current))
			differs(with, nil, "received none but current is "+value)
			differs(without, current, "received "+value+" but current is none")
		})
	}
}

func TestQueueTypeIsClassicUnlessStated(t *testing.T) {
	t.Parallel()
	c := connect(t)
	classic, quorum := c.declareAs(c.declare(), classicType), c.declare(quorumType)
	c.declareAs(c.declare(classicType))
	const differs = "inequivalent arg 'x-queue-type' for %s: received '%s' but current is '%s'"
	failsPrecondition(t, c.sibling().tryDeclare(classic, quorumType), differs, queueInVhost(classic), "quorum", "classic")
	failsPrecondition(t, c.sibling().tryDeclare(quorum), differs, queueInVhost(quorum), "classic", "quorum")
}

func TestRedeclareIgnoresIntegerWidthsAndUncomparedArguments(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(amqp.Table{"x-max-length": int8(1)})
	for _, one := range []any{uint8(1), int16(1), uint16(1), int32(1), uint32(1), int64(1)} {
		c.declareAs(q, amqp.Table{"x-max-length": one, "x-consumer-timeout": distantMillis, "x-delivery-limit": 1})
	}
	c.publish("", q, "a", "b")
	c.holds(q, "b")
}

func TestInvalidExpirationIsRefused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queue()
	for expiration, reason := range map[string]string{
		"soon":         "no_integer",
		"ms5":          "no_integer",
		"-1":           "{value_negative,-1}",
		"1.5":          `{leftover_string,".5"}`,
		"315360000001": "{value_too_large,315360000001}",
	} {
		s := c.unconfirmedSibling()
		err := s.closes(func() error { return s.Publish("", q, false, false, amqp.Publishing{Expiration: expiration}) })
		failsPrecondition(t, err, "invalid expiration '%s': %s", expiration, reason)
	}
	c.holds(q)
}

func TestInvalidConsumerArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q := c.declare(kind)
		consume := func(args amqp.Table) error {
			_, err := c.sibling().Consume(q, "", false, false, false, false, args)
			return err
		}
		failsPrecondition(t, consume(amqp.Table{"x-priority": "5"}),
			`invalid arg 'x-priority' for %s: "expected integer, got longstr"`, queueInVhost(q))
		failsPrecondition(t, consume(amqp.Table{"x-stream-offset": 1}),
			"invalid arg 'x-stream-offset' for %s of queue type rabbit_%s_queue", queueInVhost(q), kind["x-queue-type"])
	})
}
