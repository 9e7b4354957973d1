package e2e

import (
	"fmt"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// publishOutcome publishes on a channel of its own, and returns why that was closed, if it was.
func (c *client) publishOutcome(exchange, key string, m amqp.Publishing) error {
	c.t.Helper()
	probe := c.sibling()
	closed := probe.NotifyClose(make(chan *amqp.Error, 1))
	confirm, err := probe.PublishWithDeferredConfirm(exchange, key, false, false, m)
	must(c.t, err)
	if confirm.Wait() {
		return probe.Close()
	}
	return receive(c.t, closed)
}

// denied checks that the tenant was refused a permission on an object, such as "queue 'q'".
func (u tenant) denied(err error, permission, object string) {
	u.t.Helper()
	equal(u.t, "reason", refused(u.t, err, amqp.AccessRefused),
		fmt.Sprintf("ACCESS_REFUSED - %s access to %s in vhost '%s' refused for user '%s'", permission, object, u.vhost, u.name))
}

func TestEachOperationNeedsExactlyItsPermissions(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("")
	declareQueue := func(arguments amqp.Table) func(*client) error {
		return func(c *client) error {
			_, err := c.QueueDeclare("new", true, false, false, false, arguments)
			return err
		}
	}
	declareExchange := func(arguments amqp.Table) func(*client) error {
		return func(c *client) error { return c.ExchangeDeclare("new", "direct", true, false, false, false, arguments) }
	}
	// A need is a permission, a kind of object and a name.
	for needs, operations := range map[string][]func(*client) error{
		"configure queue new":    {declareQueue(nil)},
		"configure exchange new": {declareExchange(nil)},
		"configure queue q":      {func(c *client) error { _, err := c.QueueDelete("q", false, false, false); return err }},
		"configure exchange x":   {func(c *client) error { return c.ExchangeDelete("x", false, false) }},

		"configure queue new,read queue new,write exchange x":       {declareQueue(amqp.Table{"x-dead-letter-exchange": "x"})},
		"configure exchange new,read exchange new,write exchange x": {declareExchange(amqp.Table{"alternate-exchange": "x"})},

		"write exchange x":           {func(c *client) error { return c.publishOutcome("x", "", amqp.Publishing{}) }},
		"write exchange amq.default": {func(c *client) error { return c.publishOutcome("", "q", amqp.Publishing{}) }},
		"write queue q,read exchange x": {
			func(c *client) error { return c.QueueBind("q", "", "x", false, nil) },
			func(c *client) error { return c.QueueUnbind("q", "", "x", nil) },
		},
		"write exchange x,read exchange amq.direct": {
			func(c *client) error { return c.ExchangeBind("x", "", "amq.direct", false, nil) },
			func(c *client) error { return c.ExchangeUnbind("x", "", "amq.direct", false, nil) },
		},
		"read queue q": {
			func(c *client) error { _, _, err := c.Get("q", true); return err },
			func(c *client) error { _, err := c.QueuePurge("q", false); return err },
			func(c *client) error { _, err := c.Consume("q", "", true, false, false, false, nil); return err },
		},
	} {
		owner, all := u.administrator(), strings.Split(needs, ",")
		owner.deleteQueue("new")
		must(t, owner.ExchangeDelete("new", false, false))
		must(t, owner.ExchangeDeclare("x", "direct", true, false, false, false, nil))
		_, err := owner.QueueDeclare("q", true, false, false, false, nil)
		must(t, err)
		// In the last round nothing is withheld.
		for _, withheld := range append(all, "") {
			patterns := make(map[string]string)
			for _, need := range all {
				if words := strings.Fields(need); need != withheld {
					patterns[words[0]] = "^" + words[2] + "$"
				}
			}
			c := u.permit(patterns["configure"], patterns["write"], patterns["read"]).connect()
			for _, operation := range operations {
				if err, words := operation(c.sibling()), strings.Fields(withheld); withheld == "" {
					must(t, err)
				} else {
					u.denied(err, words[0], words[1]+" '"+words[2]+"'")
				}
			}
		}
	}
}

func TestChangeOfPermissionsReachesAnOpenConnection(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permit("", "direct|topic", "")
	c := u.connect()
	c.publish("amq.direct", "", "1")
	u.permit("", "fanout|topic", "")
	u.denied(c.publishOutcome("amq.direct", "", amqp.Publishing{}), "write", "exchange 'amq.direct'")
	c.publish("amq.fanout", "", "2")
	u.remove(u.path("permissions"))
	u.denied(c.publishOutcome("amq.fanout", "", amqp.Publishing{}), "write", "exchange 'amq.fanout'")
}

func TestTopicPermissionsNarrowTheKeysOfOneExchange(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	c := u.connect()
	for _, exchange := range []string{"amq.topic", "amq.direct"} {
		u.put(u.path("topic-permissions"), `{"exchange":"`+exchange+`","write":"^{username}\\.","read":"^{vhost}$|^{username}"}`)
	}
	q, own := c.bind(c.queue(), "amq.topic", u.vhost, u.name+".#"), u.name+".a"
	c.publish("amq.topic", own, "1")
	c.holds(q, "1")

	const object = "topic 'other' in exchange 'amq.topic'"
	u.denied(c.publishOutcome("amq.topic", "other", amqp.Publishing{}), "write", object)
	for _, header := range []string{"CC", "BCC"} {
		u.denied(c.publishOutcome("amq.topic", own, amqp.Publishing{Headers: amqp.Table{header: []any{"other"}}}), "write", object)
	}
	u.denied(c.sibling().QueueBind(q, "other", "amq.topic", false, nil), "read", object)
	u.denied(c.sibling().QueueUnbind(q, "other", "amq.topic", nil), "read", object)
	u.denied(c.sibling().ExchangeBind("amq.fanout", "other", "amq.topic", false, nil), "read", object)

	c.publish(c.exchange("topic"), "other", "free")
	c.publish("amq.direct", "other", "not a topic exchange")
	u.remove(u.path("topic-permissions"))
	must(t, c.publishOutcome("amq.topic", "other", amqp.Publishing{}))
}

func TestOnlyAnImpersonatorGivesAnotherUserID(t *testing.T) {
	t.Parallel()
	m, forged := manage(t), amqp.Publishing{UserId: "somebody"}
	refused(t, m.tenant("administrator").permitAll().connect().publishOutcome("", "", forged), amqp.PreconditionFailed)
	must(t, m.tenant("impersonator").permitAll().connect().publishOutcome("", "", forged))
}

func TestQueueWithoutATypeGetsItsVirtualHostsDefault(t *testing.T) {
	t.Parallel()
	u := manage(t).tenant("").permitAll()
	u.put("vhosts/"+u.vhost, `{"default_queue_type":"quorum"}`)
	c := u.connect()
	q := c.durableQueue()
	_, err := c.QueueDeclare(q, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	must(t, err)
	_, err = c.QueueDeclare(q, true, false, false, false, amqp.Table{"x-queue-type": "classic"})
	refused(t, err, amqp.PreconditionFailed)
}
