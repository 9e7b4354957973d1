package e2e

import (
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func copiesTo(count int, key string) amqp.Table {
	return amqp.Table{"CC": slices.Repeat([]any{key}, count)}
}

func TestDeadLetterCycleEndsWhenItsHistoryIsHuge(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	exchanges, witness := make([]string, 8), c.declare()
	for i := range exchanges {
		exchanges[i] = c.durableExchange("fanout")
		c.bind(witness, exchanges[i], "")
	}
	for i, exchange := range exchanges {
		next := amqp.Table{"x-dead-letter-exchange": exchanges[(i+1)%len(exchanges)]}
		c.bind(c.declare(messageTTL(0), next), exchange, "")
	}
	c.send(exchanges[0], "", withHeaders("round", copiesTo(400, strings.Repeat("k", 250))))
	c.awaitReady(witness, 1+len(exchanges))
	c.roundTrip()
	equal(t, "copies", c.purge(witness), 1+len(exchanges))
}

func TestFullQueuesThatDeadLetterToEachOtherLetOthersThrough(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"drop-head", "reject-publish-dlx"} {
		b := startBroker(t, "--loops", "1", "--memory-budget", "32MiB")
		c := b.connect().unconfirmedSibling()
		// The copies of one message number in the billions before every cycle is cut.
		storm := c.durableExchange("fanout")
		for range 13 {
			c.bind(c.declare(maxLength(0), overflow(mode), amqp.Table{"x-dead-letter-exchange": storm}), storm, "")
		}
		must(t, c.Publish(storm, "", false, false, amqp.Publishing{}))
		other := b.connect()
		q := other.declare()
		must(t, other.ExchangeDelete(storm, false, false))
		other.persist("", q, "after")
		other.holds(q, "after")
		b.stop()
	}
}

func TestAtLeastOnceDeadLettersWaitForTheirTarget(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	target := unique()
	source := c.declare(quorumType, deadLettersTo(target), messageTTL(0), overflow("reject-publish"),
		amqp.Table{"x-dead-letter-strategy": "at-least-once"})
	c.persist("", source, "a", "b", "c")
	c.declareAs(target, maxLength(2), overflow("reject-publish"))
	c.awaitReady(target, 2)
	c.consumeAutoAck(target).gets("a", "b", "c")
}

func TestQuorumMessageDoesNotExpireWhileItWaitsForItsSync(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	q := c.declare(quorumType, messageTTL(0))
	ready := c.consumeAutoAck(q)
	for _, body := range numbers(200) {
		c.persist("", q, body)
		ready.gets(body)
	}
}

func TestOpenTransactionsShareTheMemoryBudget(t *testing.T) {
	t.Parallel()
	c := startBroker(t, "--memory-budget", "16MiB").connect()
	q, message := c.declare(), amqp.Publishing{Body: make([]byte, 5<<20)}
	begin := func(m amqp.Publishing) *client {
		tx := c.unconfirmedSibling()
		must(t, tx.Tx())
		must(t, tx.Publish("", q, false, false, m))
		return tx
	}
	first := begin(message)
	contains(t, "reason", refusalOf(t, c, q, message), "open transactions")
	must(t, begin(amqp.Publishing{Body: []byte("small")}).TxCommit())
	must(t, first.TxCommit())
	must(t, begin(message).TxCommit())
	equal(t, "messages", c.purge(q), 3)
}

func TestTooManyCopiesAreRefused(t *testing.T) {
	t.Parallel()
	leveretOnly(t)
	c := connect(t)
	q := c.declare()
	c.send("", q, withHeaders("most", copiesTo(4096, "")))
	contains(t, "reason", refusalOf(t, c, q, withHeaders("more", copiesTo(4097, ""))), "CC header")
	c.holds(q, "most")
}

// refusalOf publishes in a transaction, and returns why the channel is closed for it.
func refusalOf(t *testing.T, c *client, queue string, m amqp.Publishing) string {
	t.Helper()
	tx := c.unconfirmedSibling()
	closed := tx.NotifyClose(make(chan *amqp.Error, 1))
	must(t, tx.Tx())
	must(t, tx.Publish("", queue, false, false, m))
	return refused(t, receive(t, closed), amqp.PreconditionFailed)
}
