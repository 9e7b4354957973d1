package e2e

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// diedIn makes a dead letter, such as a migration would bring.
func diedIn(body, queue, exchange, key string) amqp.Publishing {
	return amqp.Publishing{
		Body: []byte(body), DeliveryMode: amqp.Persistent,
		Headers: amqp.Table{"x-death": []any{death(queue, "rejected", 1, exchange, key)}},
	}
}

// resends checks the counts that are not 0.
func (c inspected) resends(queue, body string, want map[string]int) {
	c.t.Helper()
	var got map[string]int
	c.ask("POST", "queues/%2F/"+queue+"/resend", body, &got)
	maps.DeleteFunc(got, func(_ string, n int) bool { return n == 0 })
	equal(c.t, "result", got, want)
}

func TestResendReachesOnlyTheQueueOfTheDeath(t *testing.T) {
	c := startInspected(t)
	for _, kind := range []amqp.Table{classicType, quorumType} {
		x, dead := c.exchange("topic"), c.declare(kind)
		work, audit := c.bind(c.declare(kind, deadLettersTo(dead)), x, "order.*"), c.bind(c.declare(), x, "#")
		c.persist(x, "order.paid", "1", "2", "3")
		for range 3 {
			must(t, c.get(work).Reject(false))
		}
		c.awaitReady(dead, 3)

		c.resends(dead, `{"count":2}`, map[string]int{"resent": 2})
		d := c.get(work)
		equal(t, "delivery", []string{label(d), d.Exchange, d.RoutingKey}, []string{"1", x, "order.paid"})
		must(t, d.Reject(false))
		c.awaitReady(dead, 2)
		c.holds(work, "2")

		c.resends(dead, "", map[string]int{"resent": 2})
		equal(t, "first", label(c.get(work)), "3")
		equal(t, "history", deaths(t, c.get(work)), []amqp.Table{death(work, "rejected", 2, x, "order.paid")})
		c.holds(audit, "1", "2", "3")
		c.holds(dead)
	}
}

func TestResendLeavesInPlaceWhatItCannotSend(t *testing.T) {
	c := startInspected(t)
	for _, kind := range []amqp.Table{classicType, quorumType} {
		dead, trimming, refusing := c.declare(kind), c.declare(maxLength(1)), c.declare(maxLength(1), overflow("reject-publish"))
		c.send("", dead,
			withHeaders("plain", nil), diedIn("a1", trimming, "", "k"), diedIn("a2", trimming, "", "k"), diedIn("gone", "no such queue", "", "k"),
			diedIn("b1", refusing, strings.Repeat("x", 300), "k"), diedIn("b2", refusing, "", "k"), withHeaders("odd", amqp.Table{"x-death": []any{7}}))
		must(t, c.get(dead).Reject(true))
		c.roundTrip()
		c.resends(dead, "", map[string]int{"resent": 2, "not_dead_letters": 2, "queue_missing": 1, "queue_full": 2})
		eventually(t, func() error {
			var depth struct {
				Ready   int `json:"messages_ready"`
				Unacked int `json:"messages_unacknowledged"`
			}
			if c.ask("GET", "queues/%2F/"+dead, "", &depth); depth.Ready != 5 || depth.Unacked != 0 {
				return fmt.Errorf("the queue has %+v", depth)
			}
			return nil
		})
		c.holds(dead, "plain*", "a2", "gone", "b2", "odd")
		c.holds(trimming, "a1")
		d := c.get(refusing)
		equal(t, "a letter with no valid exchange", []string{label(d), d.Exchange, d.RoutingKey}, []string{"b1", "", refusing})
	}
}

func TestResendLetsNoLetterOvertakeOneThatDidNotFit(t *testing.T) {
	c := startInspected(t)
	dead, work := c.declare(), c.declare(amqp.Table{"x-max-length-bytes": 4})
	c.send("", dead, diedIn("one", work, "", "k"), diedIn("two", work, "", "k"), diedIn("3", work, "", "k"))
	c.resends(dead, "", map[string]int{"resent": 1, "queue_full": 2})
	c.holds(work, "one")
	c.holds(dead, "two", "3")
}

func TestResendEndsThoughItsLettersDieAgain(t *testing.T) {
	c := startInspected(t)
	dead := c.declare()
	work := c.declare(messageTTL(0), deadLettersTo(dead))
	c.publish("", work, numbers(600)...)
	c.awaitReady(dead, 600)
	c.resends(dead, "", map[string]int{"resent": 600})
	c.awaitReady(dead, 600)
}

func TestResentLettersSurviveACrash(t *testing.T) {
	c := startInspected(t)
	dead, work, bodies := c.declare(), c.declare(), numbers(700)
	bodies[300], bodies[400] = strings.Repeat("m", 100<<10), strings.Repeat("l", 2*mib)
	letters := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		letters[i] = diedIn(body, work, "", work)
	}
	c.send("", dead, letters...)
	c = c.restarted()
	c.resends(dead, "", map[string]int{"resent": len(bodies)})
	c.broker.crash()
	c.broker.start()
	c = inspectBroker(c.broker)
	for i := range bodies {
		bodies[i] += "*"
	}
	c.holds(work, bodies...)
	c.holds(dead)
}
