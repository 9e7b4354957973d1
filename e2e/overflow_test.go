package e2e

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func maxLength(n int) amqp.Table      { return amqp.Table{"x-max-length": n} }
func maxBytes(n int) amqp.Table       { return amqp.Table{"x-max-length-bytes": n} }
func overflow(mode string) amqp.Table { return amqp.Table{"x-overflow": mode} }

func TestOverflowDecidesWhatIsConfirmedKeptAndDeadLettered(t *testing.T) {
	t.Parallel()
	all := []string{"aa", "bb", "cc", "d"}
	reject, rejectDLX := overflow("reject-publish"), overflow("reject-publish-dlx")
	cases := map[string]struct {
		args                 amqp.Table
		accepted, kept, dead []string
	}{
		"length":                    {maxLength(2), all, all[2:], all[:2]},
		"zero length":               {maxLength(0), all, nil, all},
		"bytes":                     {maxBytes(5), all, all[1:], all[:1]},
		"bytes below one message":   {maxBytes(1), all, all[3:], all[:3]},
		"tighter of two limits":     {merged(maxLength(3), maxBytes(3)), all, all[2:], all[:2]},
		"reject length":             {merged(reject, maxLength(2)), all[:2], all[:2], nil},
		"reject zero length":        {merged(reject, maxLength(0)), nil, nil, nil},
		"reject bytes":              {merged(reject, maxBytes(5)), []string{"aa", "bb", "d"}, []string{"aa", "bb", "d"}, nil},
		"reject-dlx length":         {merged(rejectDLX, maxLength(2)), all[:2], all[:2], all[2:]},
		"reject-dlx bytes":          {merged(rejectDLX, maxBytes(5)), []string{"aa", "bb", "d"}, []string{"aa", "bb", "d"}, all[2:3]},
		"quorum length":             {merged(quorumType, maxLength(2)), all, all[2:], all[:2]},
		"quorum bytes":              {merged(quorumType, maxBytes(5)), all, all[1:], all[:1]},
		"quorum drops, not rejects": {merged(quorumType, rejectDLX, maxLength(2)), all, all[2:], all[:2]},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			c := connect(t)
			dead := c.queue()
			q := c.declare(tc.args, deadLettersTo(dead))
			equal(t, "confirmed", c.offer(q, all...), tc.accepted)
			c.holds(q, tc.kept...)
			c.awaitReady(dead, len(tc.dead))
			c.holds(dead, tc.dead...)
		})
	}
}

func TestByteLimitCountsOnlyBodies(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(_ *testing.T, c *client, kind amqp.Table) {
		q, headers := c.declare(kind, maxBytes(2)), amqp.Table{"padding": "longer than the limit"}
		c.send("", q, withHeaders("a", headers), withHeaders("", headers), withHeaders("b", headers))
		c.holds(q, "a", "", "b")
	})
}

func TestUnackedMessagesDoNotCountUntilTheyAreRequeued(t *testing.T) {
	t.Parallel()
	for _, limit := range []amqp.Table{maxLength(2), maxBytes(2)} {
		for mode, kept := range map[string][]string{"drop-head": {"c", "d"}, "reject-publish": {"a*", "c", "d"}} {
			c := connect(t)
			q := c.declare(limit, overflow(mode))
			c.publish("", q, "a", "b")
			a, _ := c.get(q), c.get(q)
			c.publish("", q, "c", "d")
			must(t, a.Reject(true))
			c.holds(q, kept...)
		}
	}
}

func TestFullQueueHasRoomAgainAfterAGetOrAPurge(t *testing.T) {
	t.Parallel()
	for _, limit := range []amqp.Table{maxLength(2), maxBytes(2)} {
		c := connect(t)
		q := c.declare(limit, overflow("reject-publish"))
		equal(t, "confirmed", c.offer(q, "a", "b", "c"), []string{"a", "b"})
		c.get(q)
		equal(t, "confirmed after a get", c.offer(q, "d", "e"), []string{"d"})
		c.purge(q)
		equal(t, "confirmed after a purge", c.offer(q, "f", "g", "h"), []string{"f", "g"})
	}
}

func TestExpiryMakesRoomInAFullQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.declare(maxBytes(2), overflow("reject-publish"))
	c.send("", q, withExpiration("aa", 1))
	c.awaitReady(q, 0)
	equal(t, "confirmed", c.offer(q, "bb", "c"), []string{"bb"})
}

func TestZeroLengthQueueServesAWaitingConsumerOnlyUnderDropHead(t *testing.T) {
	t.Parallel()
	c := connect(t)
	dropping, rejecting := c.declare(maxLength(0)), c.declare(maxLength(0), overflow("reject-publish"))
	sub := c.consume(dropping)
	c.consume(rejecting)
	c.publish("", dropping, "a")
	sub.gets("a")
	equal(t, "confirmed", c.offer(rejecting, "a"), nil)
}

func TestOneFullQueueNacksAMessageThatOthersKeep(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("fanout")
	full, roomy := c.bind(c.declare(maxLength(0), overflow("reject-publish")), x, ""), c.bind(c.declare(), x, "")
	returned := c.NotifyReturn(make(chan amqp.Return, 2))
	equal(t, "confirm", c.confirmed(x, "", true, withHeaders("a", nil)), false)
	equal(t, "confirm", c.confirmed("", full, true, withHeaders("b", nil)), false)
	c.holds(roomy, "a")
	equal(t, "returns", len(returned), 0)
}

func TestPipelinedAcksAndNacksEachNameTheirOwnMessage(t *testing.T) {
	t.Parallel()
	c := connect(t)
	full, roomy := c.declare(maxLength(0), overflow("reject-publish")), c.declare()
	targets := []string{roomy, roomy, full}
	confirms := make([]*amqp.DeferredConfirmation, 300)
	for i := range confirms {
		var err error
		confirms[i], err = c.PublishWithDeferredConfirm("", targets[i%3], false, false, withHeaders("a", nil))
		must(t, err)
	}
	for i, confirm := range confirms {
		equal(t, fmt.Sprint("confirm ", i+1), confirm.Wait(), targets[i%3] == roomy)
	}
}
