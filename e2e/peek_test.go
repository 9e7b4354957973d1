package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// An inspected is a Leveret with a client, for the endpoints that RabbitMQ lacks.
type inspected struct {
	*client
	broker *broker
	api    management
}

func startInspected(t *testing.T) inspected {
	t.Parallel()
	leveretOnly(t)
	return inspectBroker(startBroker(t, "--loops", "2"))
}

func inspectBroker(b *broker) inspected { return inspected{b.connect(), b, b.management()} }

// restarted leaves the queues' messages on disk only.
func (c inspected) restarted() inspected {
	c.broker.stop()
	c.broker.start()
	return inspectBroker(c.broker)
}

func (c inspected) ask(method, path, body string, into any) {
	c.t.Helper()
	status, answer := c.api.call(method, path, body)
	if status != http.StatusOK {
		c.t.Fatalf("%s %s: got %d %s", method, path, status, answer)
	}
	must(c.t, json.Unmarshal([]byte(answer), into))
}

// peek returns the messages as label writes them.
func (c inspected) peek(queue, query string) (labels []string) {
	c.t.Helper()
	var list []struct {
		Payload     string
		Redelivered bool
	}
	c.ask("GET", "queues/%2F/"+queue+"/peek?"+query, "", &list)
	for _, m := range list {
		labels = append(labels, label(amqp.Delivery{Body: []byte(m.Payload), Redelivered: m.Redelivered}))
	}
	return labels
}

func TestPeekHasTheShapeOfGet(t *testing.T) {
	c := startInspected(t)
	q := c.declare()
	c.send("", q, amqp.Publishing{Body: []byte("abcdef"), ContentType: "text/plain", Headers: amqp.Table{"n": 1}}, amqp.Publishing{Body: []byte{0xFF}})
	path := "queues/%2F/" + q
	_, peeked := c.api.call("GET", path+"/peek?count=5&truncate=3", "")
	contains(t, "peek", peeked, `"payload":"abc"`)
	c.api.answers("POST", path+"/get", `{"count":5,"truncate":3,"ackmode":"ack_requeue_false","encoding":"auto"}`, http.StatusOK, peeked)
	c.api.answers("GET", path+"/peek", "", http.StatusOK, "[]")
	c.api.answers("GET", path+"/peek?count=-1", "", http.StatusBadRequest, badRequestBody("count must be a whole number, 0 or more"))
	c.api.answers("GET", path+"/peek?count=1001", "", http.StatusBadRequest, badRequestBody("a peek shows at most 1000 messages"))
	c.api.answers("GET", path+"x/peek", "", http.StatusNotFound, objectNotFound)
}

// Each queue is put in a random state by publishes, gets and requeues.
func TestPeekForetellsTheDeliveries(t *testing.T) {
	c := startInspected(t)
	kinds := []amqp.Table{classicType, {"x-max-priority": 9}, quorumType, merged(quorumType, amqp.Table{"x-delivery-limit": -1})}
	for seed := range uint64(40) {
		random, q := rand.New(rand.NewPCG(seed, 0)), c.declare(kinds[seed%4])
		var held []amqp.Delivery
		for step := range 40 {
			switch n := random.IntN(4); {
			case n < 2:
				must(t, c.Publish("", q, false, false, amqp.Publishing{Body: fmt.Append(nil, step), Priority: uint8(random.IntN(9))}))
			case n == 2:
				d, ok, err := c.Get(q, false)
				if must(t, err); ok {
					held = append(held, d)
				}
			case len(held) > 0:
				i := random.IntN(len(held))
				must(t, held[i].Reject(true))
				held[i], held = held[len(held)-1], held[:len(held)-1]
			}
		}
		c.publish("", q, "last")
		all := c.peek(q, "count=100")
		few := min(3, len(all))
		equal(t, fmt.Sprint("the first few, with seed ", seed), c.peek(q, "count=3"), all[:few])
		c.holds(q, all...)
	}
}

func TestPeekReadsFromDisk(t *testing.T) {
	c := startInspected(t)
	q, bodies := c.declare(), []string{"small", strings.Repeat("m", 100<<10), strings.Repeat("l", 2*mib), strings.Repeat("x", 2*mib), "end"}
	c.persist("", q, bodies...)
	c = c.restarted()
	equal(t, "truncated", c.peek(q, "count=9&truncate=2"), []string{"sm", "mm", "ll", "xx", "en"})
	equal(t, "whole", c.peek(q, "count=9"), bodies)
	c.holds(q, bodies...)
}

func TestConsoleEndpointsNeedPermissions(t *testing.T) {
	u := startInspected(t).api.tenant("management").permit("", "^open$", "^dead$")
	c, api := u.administrator(), u.as(u.name, tenantPassword)
	work, dead := c.declareAs("work"), c.declareAs("dead")
	must(t, c.ExchangeDeclare("open", "topic", false, false, false, false, nil))
	u.put(u.path("topic-permissions"), `{"exchange":"open","write":"^ok","read":""}`)
	c.send("", dead, diedIn("1", work, "open", "ok"), diedIn("2", work, "open", "bad"), diedIn("3", work, "amq.topic", "ok"))
	queues, exchanges := "queues/"+u.vhost+"/", "exchanges/"+u.vhost+"/"

	api.answers("GET", queues+"dead/peek", "", http.StatusOK, "")
	api.answers("GET", queues+"work/peek", "", http.StatusUnauthorized, "")
	api.answers("GET", "queues/%2F/dead/peek", "", http.StatusUnauthorized, "")
	api.answers("GET", exchanges+"open/trace?routing_key=ok", "", http.StatusOK, "")
	api.answers("GET", exchanges+"open/trace?routing_key=bad", "", http.StatusUnauthorized, "")
	api.answers("GET", exchanges+"amq.topic/trace?routing_key=ok", "", http.StatusUnauthorized, "")
	api.answers("GET", exchanges+"amq.topic/trace", "", http.StatusOK, "")
	api.answers("POST", queues+"dead/resend", "", http.StatusUnauthorized, "")

	u.permit("", `^(open|amq\.default)$`, "^dead$")
	api.answers("POST", queues+"work/resend", "", http.StatusUnauthorized, "")
	api.answers("POST", queues+"dead/resend", "", http.StatusOK,
		`{"resent":1,"access_refused":2,"not_dead_letters":0,"queue_missing":0,"queue_full":0,"not_examined":0}`)
	c.holds(work, "1")
	c.holds(dead, "2", "3")
}
