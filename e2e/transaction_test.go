package e2e

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

// transactional opens another channel, in transaction mode.
func (c *client) transactional() *client {
	c.t.Helper()
	s := c.unconfirmedSibling()
	must(c.t, s.Tx())
	return s
}

// stage publishes persistent messages, and returns once the broker has read them.
func (c *client) stage(exchange, key string, bodies ...string) {
	c.t.Helper()
	for _, m := range messages(amqp.Persistent, bodies) {
		must(c.t, c.Publish(exchange, key, false, false, m))
	}
	c.roundTrip()
}

func TestPublishesTakeEffectOnlyAtCommit(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		q, other, tx := c.declare(kind), c.queue(), c.transactional()
		must(t, tx.TxCommit())
		tx.stage("", q, "rolled back")
		must(t, tx.TxRollback())
		tx.stage("", q, "a", "b")
		tx.stage("", other, "c")
		must(t, tx.Tx())
		tx.holds(q)

		c.publish("", q, "outside")
		must(t, tx.TxCommit())
		tx.stage("", q, "abandoned")
		must(t, tx.Close())
		c.holds(q, "outside", "a", "b")
		c.holds(other, "c")
	})
}

func TestTransactionKeepsBodiesOfEverySize(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx, sizes := c.declare(), c.transactional(), []int{100, 0, 200 * kib, 2 * mib, 100}
	for id, size := range sizes {
		tx.stage("", q, string(payload(uint64(id), size)))
	}
	must(t, tx.TxCommit())
	for id, size := range sizes {
		must(t, checkPayload(c.get(q).Body, uint64(id), size))
	}
}

func TestTransactionRoutesAtPublishAndReturnsAtCommit(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q, tx := c.exchange("fanout"), c.queue(), c.transactional()
	returned := tx.NotifyReturn(make(chan amqp.Return, 2))
	must(t, tx.Publish(x, "", true, false, withHeaders("rolled back", nil)))
	must(t, tx.TxRollback())
	must(t, tx.Publish(x, "", true, false, withHeaders("unbound", nil)))
	tx.bind(q, x, "")
	tx.stage(x, "", "bound")
	must(t, tx.QueueUnbind(q, "", x, nil))
	equal(t, "returns before the commit", len(returned), 0)

	must(t, tx.TxCommit())
	equal(t, "returns at the commit", len(returned), 1)
	equal(t, "returned body", string(receive(t, returned).Body), "unbound")
	c.holds(q, "bound")
	refused(t, tx.closes(func() error { return tx.Publish(unique(), "", false, false, amqp.Publishing{}) }), amqp.NotFound)
}

func TestSettlementsTakeEffectOnlyAtCommit(t *testing.T) {
	t.Parallel()
	forEachQueueType(t, func(t *testing.T, c *client, kind amqp.Table) {
		dead, tx := c.queue(), c.transactional()
		q := c.declare(kind, deadLettersTo(dead))
		c.publish("", q, "acked", "requeued", "rejected")
		must(t, tx.get(q).Ack(false))
		must(t, tx.get(q).Reject(true))
		must(t, tx.get(q).Nack(false, false))
		tx.holds(q)
		c.holds(dead)

		must(t, tx.TxCommit())
		c.consume(dead).gets("rejected")
		must(t, tx.Close())
		c.awaitReady(q, 1)
		c.holds(q, "requeued*")
	})
}

func TestRollbackLeavesMessagesUnackedUnderTheirTags(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queueWith("a", "b", "c"), c.transactional()
	last := tx.consume(q).gets("a", "b", "c")
	must(t, last.Ack(true))
	must(t, tx.TxRollback())
	tx.holds(q)

	must(t, tx.Ack(2, false))
	must(t, tx.TxCommit())
	must(t, last.Ack(false))
	must(t, tx.Close())
	c.awaitReady(q, 2)
	c.holds(q, "a*", "c*")
}

func TestTagCannotBeSettledTwiceInOneTransaction(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queueWith("a"), c.transactional()
	d := tx.get(q)
	must(t, d.Ack(false))
	failsPrecondition(t, tx.closes(func() error { return d.Ack(false) }), "unknown delivery tag 1")
	c.awaitReady(q, 1)
}

func TestUncommittedAckFreesNoPrefetch(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queueWith("a", "b"), c.transactional()
	must(t, tx.Qos(1, 0, false))
	sub := tx.consume(q)
	must(t, sub.gets("a").Ack(false))
	equal(t, "ready", tx.inspect(q).Messages, 1)
	must(t, tx.TxCommit())
	sub.gets("b")
}

func TestRecoverActsAtOnceAndSparesUncommittedAcks(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, tx := c.queueWith("acked", "held"), c.transactional()
	must(t, tx.get(q).Ack(false))
	tx.get(q)
	must(t, tx.basicRecover(true))
	tx.holds(q, "held*")
	must(t, tx.TxCommit())
	must(t, tx.Close())
	c.holds(q)
}

func TestCommitToAFullQueueClosesTheChannelAndKeepsTheRest(t *testing.T) {
	t.Parallel()
	c := connect(t)
	full, other, tx := c.declare(maxLength(1), overflow("reject-publish")), c.queue(), c.transactional()
	tx.stage("", full, "a", "b")
	tx.stage("", other, "c")
	failsPrecondition(t, tx.TxCommit(), "partial tx completion")
	c.holds(full, "a")
	c.holds(other, "c")
}

func TestTransactionsAndConfirmsExcludeEachOther(t *testing.T) {
	t.Parallel()
	c := connect(t)
	failsPrecondition(t, c.transactional().Confirm(false), "cannot switch from tx to confirm mode")
	failsPrecondition(t, c.Tx(), "cannot switch from confirm to tx mode")
	checkRefusals(t, codec.PreconditionFailed, []refusal{
		{&codec.TxCommit{}, "channel is not transactional"},
		{&codec.TxRollback{}, "channel is not transactional"},
	})
}

func TestCommitIsAnsweredWithoutConfirms(t *testing.T) {
	t.Parallel()
	c, r := connect(t), openRaw(t, shared)
	q := c.declare()
	r.call(&codec.TxSelect{})
	for _, body := range numbers(3) {
		r.publish(to(q), persistentProperties, []byte(body))
		r.call(&codec.TxCommit{})
	}
	r.roundTrip()
	c.holds(q, numbers(3)...)
}
