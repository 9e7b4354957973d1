package e2e

import (
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const hashType = "x-consistent-hash"

// placement empties the queues, and maps each body to the one queue that held it.
func (c *client) placement(queues ...string) map[string]string {
	c.t.Helper()
	places := map[string]string{}
	for _, q := range queues {
		for range c.inspect(q).Messages {
			d := c.get(q)
			must(c.t, d.Ack(false))
			if place, seen := places[string(d.Body)]; seen && place != q {
				c.t.Fatalf("%q went to both %s and %s", d.Body, place, q)
			}
			places[string(d.Body)] = q
		}
	}
	return places
}

// spread publishes a message under each of the keys "1" to n, with the key as its body.
func (c *client) spread(exchange string, n int) {
	c.t.Helper()
	for _, key := range numbers(n) {
		c.publish(exchange, key, key)
	}
}

func TestHashExchangeSharesKeysByWeight(t *testing.T) {
	t.Parallel()
	const keys = 400
	c := connect(t)
	x := c.exchange(hashType)
	equal(t, "returned with no binding", c.returns(x, "k", amqp.Publishing{}), true)
	light, heavy := c.bind(c.queue(), x, "10"), c.bind(c.queue(), x, "30")
	c.spread(x, keys)
	inLight := c.inspect(light).Messages
	equal(t, "total", inLight+c.inspect(heavy).Messages, keys)
	if inLight < keys/8 || inLight > keys*3/8 {
		t.Fatalf("a quarter of the weight got %d of %d keys", inLight, keys)
	}
}

func TestNewHashBindingTakesKeysOnlyForItself(t *testing.T) {
	t.Parallel()
	const keys = 100
	c := connect(t)
	x := c.exchange(hashType)
	a, b := c.bind(c.queue(), x, "2"), c.bind(c.queue(), x, "2")
	c.spread(x, keys)
	before := c.placement(a, b)

	added := c.bind(c.queue(), x, "2")
	c.spread(x, keys)
	if c.inspect(added).Messages == 0 {
		t.Fatal("the new queue got no key")
	}
	for key, q := range c.placement(a, b) {
		equal(t, "queue of key "+key, q, before[key])
	}
}

func TestHashExchangeLosesNoKeyWhenBindingsGo(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x := c.exchange(hashType)
	unbound, deleted, left := c.bind(c.queue(), x, "1"), c.bind(c.queue(), x, "2"), c.bind(c.queue(), x, "1")
	must(t, c.QueueUnbind(unbound, "1", x, nil))
	c.deleteQueue(deleted)
	c.spread(x, 20)
	c.holds(left, numbers(20)...)
}

func TestHashExchangeCanHashAHeaderOrAProperty(t *testing.T) {
	t.Parallel()
	property := func(name string) amqp.Table { return amqp.Table{"hash-property": name} }
	cases := map[string]struct {
		args    amqp.Table
		message func(n int) amqp.Publishing
	}{
		"header":         {amqp.Table{"hash-header": "h"}, func(n int) amqp.Publishing { return amqp.Publishing{Headers: amqp.Table{"h": strconv.Itoa(n)}} }},
		"message_id":     {property("message_id"), func(n int) amqp.Publishing { return amqp.Publishing{MessageId: strconv.Itoa(n)} }},
		"correlation_id": {property("correlation_id"), func(n int) amqp.Publishing { return amqp.Publishing{CorrelationId: strconv.Itoa(n)} }},
		"timestamp":      {property("timestamp"), func(n int) amqp.Publishing { return amqp.Publishing{Timestamp: time.Unix(int64(n+1), 0)} }},
	}
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			const values = 40
			c := connect(t)
			x := c.exchangeWith(hashType, tc.args)
			a, b := c.bind(c.queue(), x, "10"), c.bind(c.queue(), x, "10")
			for i := range 2 * values {
				m := tc.message(i % values)
				m.Body = []byte(strconv.Itoa(i % values))
				c.send(x, strconv.Itoa(i), m)
				c.publish(x, strconv.Itoa(i), "without the value")
			}
			if c.inspect(a).Messages == 0 || c.inspect(b).Messages == 0 {
				t.Fatal("one queue got everything")
			}
			equal(t, "distinct bodies", len(c.placement(a, b)), values+1)
		})
	}
}

func TestBadHashWeightsAndArgumentsAreRefused(t *testing.T) {
	t.Parallel()
	c := connect(t)
	x, q := c.exchange(hashType), c.queue()
	for key, text := range map[string]string{
		"a": `an integer: <<"a">>`, "1.5": `an integer: <<"1.5">>`, "": "an integer: <<>>",
		"0": "greater than 0", "-1": "greater than 0",
	} {
		failsPrecondition(t, c.sibling().QueueBind(q, key, x, false, nil), "The binding key must be %s", text)
	}
	for text, args := range map[string]amqp.Table{
		"hash-header and hash-property are mutually exclusive": {"hash-header": "h", "hash-property": "message_id"},
		"Unsupported property: app_id":                         {"hash-property": "app_id"},
	} {
		failsPrecondition(t, c.sibling().ExchangeDeclare(unique(), hashType, false, false, false, false, args), "%s", text)
	}
}
