package e2e

import (
	"regexp"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

func TestRedeclareReportsReadyMessagesAndConsumers(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(5)...)
	must(t, c.Qos(2, 0, false))
	c.consume(q).gets("1", "2")

	got, err := c.QueueDeclare(q, false, false, false, false, nil)
	must(t, err)
	equal(t, "declare-ok", got, amqp.Queue{Name: q, Messages: 3, Consumers: 1})
}

func TestPassiveDeclareLooksOnlyAtTheName(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, x := c.queueWith("a"), c.exchange("direct")

	got, err := c.QueueDeclarePassive(q, true, true, true, false, amqp.Table{"x-message-ttl": 1})
	must(t, err)
	equal(t, "declare-ok", got, amqp.Queue{Name: q, Messages: 1})
	must(t, c.ExchangeDeclarePassive(x, "no-such-type", true, true, true, false, nil))
}

func TestRedeclareIgnoresArgumentsThatMeanNothing(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, x := c.durableQueue(), c.exchange("direct")
	for _, args := range []amqp.Table{{"owner": "billing"}, {"x-unheard-of": 1}, {"x-queue-type": "classic"}} {
		_, err := c.QueueDeclare(q, true, false, false, false, args)
		must(t, err)
		must(t, c.ExchangeDeclare(x, "direct", false, false, false, false, args))
	}
}

func TestConcurrentDeclaresMakeOneQueue(t *testing.T) {
	t.Parallel()
	const declarers = 8
	q := unique()
	var clients []*client
	for range declarers {
		clients = append(clients, connect(t))
	}
	var group errgroup.Group
	for _, c := range clients {
		group.Go(func() error {
			if _, err := c.QueueDeclare(q, true, false, false, false, nil); err != nil {
				return err
			}
			return c.Publish("", q, false, false, amqp.Publishing{})
		})
	}
	must(t, group.Wait())
	connect(t).awaitReady(q, declarers)
}

func TestServerNamesQueuesUniquely(t *testing.T) {
	t.Parallel()
	c := connect(t)
	form := regexp.MustCompile(`^amq\.gen-[\w-]{22}$`)
	seen := map[string]bool{}
	for range 10 {
		q, err := c.QueueDeclare("", false, false, true, false, nil)
		must(t, err)
		if !form.MatchString(q.Name) || seen[q.Name] {
			t.Fatalf("name %q is malformed or was given twice", q.Name)
		}
		seen[q.Name] = true
		c.publish("", q.Name, "a")
		c.holds(q.Name, "a")
	}
}

func TestEmptyNameMeansTheLastDeclaredQueue(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, other := c.exchange("direct"), c.queueWith("other")
	q := c.queue()

	c.bind("", x, "")
	c.publish(x, "", "an empty key stands for the queue's name")
	c.publish(x, q, "a")
	c.holds("", "a")

	must(t, c.QueueUnbind("", "", x, nil))
	c.publish(x, q, "unbound")
	c.publish("", q, "b")
	equal(t, "purged", c.purge(""), 1)

	c.publish("", q, "c")
	c.consume("").gets("c")
	c.deleteQueue("")
	refused(t, c.lookUpQueue(q), amqp.NotFound)

	c.inspect(other)
	c.holds("", "other")
}

func TestLineBreaksAreStrippedFromDeclaredNames(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q, x := unique(), unique()
	broken := strings.NewReplacer("e2e", "e\r2\ne").Replace

	got, err := c.QueueDeclare(broken(q), false, false, false, false, nil)
	must(t, err)
	equal(t, "name", got.Name, q)
	must(t, c.ExchangeDeclare(broken(x), "direct", false, false, false, false, nil))
	c.bind(broken(q), broken(x), "k")
	c.publish(x, "k", "a")
	equal(t, "deleted messages", c.deleteQueue(broken(q)), 1)
}

func TestNamesMayHoldAnyText(t *testing.T) {
	t.Parallel()
	c := connect(t)
	for _, suffix := range []string{"/../a b", "'; --", ".*.#", "żółw🐇", strings.Repeat("n", 255-len(unique()))} {
		q := unique() + suffix
		_, err := c.QueueDeclare(q, true, false, false, false, nil)
		must(t, err)
		c.persist("", q, "a")
		equal(t, "routing key", c.get(q).RoutingKey, q)
		c.deleteQueue(q)
	}
}

func TestPurgeLeavesUnackedMessages(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith(numbers(4)...)
	held := c.get(q)

	equal(t, "purged", c.purge(q), 3)
	c.publish("", q, "5")
	must(t, held.Nack(false, true))
	c.holds(q, "1*", "5")
}

func TestDeleteCountsReadyMessagesAndTakesTheBindings(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange("fanout")
	q := c.bind(c.queueWith(numbers(3)...), x, "")
	c.get(q)

	equal(t, "deleted messages", c.deleteQueue(q), 2)
	refused(t, c.lookUpQueue(q), amqp.NotFound)

	_, err := c.QueueDeclare(q, false, false, false, false, nil)
	must(t, err)
	c.publish(x, "", "unrouted")
	c.holds(q)
}

func TestSettlingMessagesOfADeletedQueueLeavesItsSuccessorAlone(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith("old 1", "old 2")
	first, second := c.get(q), c.get(q)
	c.deleteQueue(q)
	_, err := c.QueueDeclare(q, false, false, false, false, nil)
	must(t, err)
	c.publish("", q, "new 1", "new 2")

	must(t, first.Ack(false))
	must(t, second.Nack(false, true))
	c.holds(q, "new 1", "new 2")
}

func TestConditionalDeleteIgnoresUnackedMessagesAndPastConsumers(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.queueWith("a")
	sub := c.consume(q)
	sub.gets("a")
	must(t, c.Cancel(sub.tag, false))

	_, err := c.QueueDelete(q, true, true, false)
	must(t, err)
	refused(t, c.lookUpQueue(q), amqp.NotFound)
}

func TestRemovingWhatIsMissingSucceeds(t *testing.T) {
	t.Parallel()
	c := connect(t)
	equal(t, "deleted messages", c.deleteQueue(unique()), 0)
	must(t, c.ExchangeDelete(unique(), false, false))
	must(t, c.QueueUnbind(c.queue(), "k", "amq.direct", nil))
	must(t, c.QueueUnbind(c.queue(), "k", unique(), nil))
	must(t, c.QueueUnbind(unique(), "k", "amq.direct", nil))
	must(t, c.Cancel("no such consumer", false))
}

// connectionEndings are the ways in which a connection, with its channels, can go.
var connectionEndings = map[string]func(*client){
	"connection closes": func(c *client) { must(c.t, c.conn.Close()) },
	"socket drops":      (*client).drop,
	"connection fails": func(c *client) {
		refused(c.t, c.basicRecover(false), amqp.NotImplemented)
	},
}

// forEachEnding runs the test once for each way in which a channel can go.
func forEachEnding(t *testing.T, test func(t *testing.T, end func(*client))) {
	run := func(name string, end func(*client)) {
		t.Run(name, func(t *testing.T) { test(t, end) })
	}
	run("channel closes", func(c *client) { must(c.t, c.Close()) })
	run("channel fails", func(c *client) {
		_, err := c.QueuePurge(unique(), false)
		refused(c.t, err, amqp.NotFound)
	})
	for name, end := range connectionEndings {
		run(name, end)
	}
}

func TestExclusiveQueueLivesAsLongAsItsConnection(t *testing.T) {
	t.Parallel()
	for name, end := range connectionEndings {
		t.Run(name, func(t *testing.T) {
			owner, other := connect(t), connect(t)
			q, declarer := unique(), owner.sibling()
			_, err := declarer.QueueDeclare(q, true, false, true, false, nil)
			must(t, err)
			must(t, declarer.Close())

			other.publish("", q, "anyone may publish")
			owner.holds(q, "anyone may publish")
			refused(t, other.lookUpQueue(q), amqp.ResourceLocked)

			end(owner)
			awaitGone(t, other.lookUpQueue, q)
		})
	}
}

func (c *client) autoDeleteQueue() string {
	c.t.Helper()
	q, err := c.QueueDeclare(unique(), false, true, false, false, nil)
	must(c.t, err)
	return q.Name
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	t.Parallel()
	c := connect(t)
	q := c.autoDeleteQueue()
	c.publish("", q, "a get is no consumer")
	c.holds(q, "a get is no consumer")

	first, second := c.consume(q), c.consume(q)
	must(t, c.Cancel(first.tag, false))
	equal(t, "consumers", c.inspect(q).Consumers, 1)

	must(t, c.Cancel(second.tag, false))
	_, err := c.QueueDeclarePassive(q, false, false, false, false, nil)
	refused(t, err, amqp.NotFound)
}

func TestAutoDeleteQueueGoesWithItsConsumersChannel(t *testing.T) {
	t.Parallel()
	forEachEnding(t, func(t *testing.T, end func(*client)) {
		c, observer := connect(t), connect(t)
		used, unused := c.autoDeleteQueue(), c.autoDeleteQueue()
		c.consume(used)

		end(c)
		awaitGone(t, observer.lookUpQueue, used)
		must(t, observer.lookUpQueue(unused))
	})
}

func TestNoWaitMethodsTakeEffectInOrderWithoutAReply(t *testing.T) {
	t.Parallel()
	c := connect(t).unconfirmedSibling()
	q, x := unique(), unique()
	publish := func(body string) {
		must(t, c.Publish(x, "k", false, false, amqp.Publishing{Body: []byte(body)}))
	}

	// A stray reply would be taken for the answer to the next call, and fail it.
	must(t, c.ExchangeDeclare(x, "direct", true, false, false, true, nil))
	_, err := c.QueueDeclare(q, true, false, false, true, nil)
	must(t, err)
	must(t, c.QueueBind(q, "k", x, true, nil))
	publish("purged")
	_, err = c.QueuePurge(q, true)
	must(t, err)
	publish("consumed")
	deliveries, err := c.Consume(q, "tag", true, false, false, true, nil)
	must(t, err)
	equal(t, "delivery", label(receive(t, deliveries)), "consumed")

	must(t, c.Cancel("tag", true))
	publish("left")
	c.holds(q, "left")

	_, err = c.QueueDelete(q, false, false, true)
	must(t, err)
	must(t, c.ExchangeDelete(x, false, true))
	c.roundTrip()
	refused(t, c.lookUpQueue(q), amqp.NotFound)
	refused(t, c.lookUpExchange(x), amqp.NotFound)
}
