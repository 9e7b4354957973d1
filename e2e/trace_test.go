package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

type routeTrace struct {
	QueueCount int `json:"queue_count"`
	Queues     []string
	Exchanges  []struct {
		Name            string
		Reached, Delays bool
		Omitted         int `json:"bindings_omitted"`
	}
	Bindings []struct {
		Source, Destination string
		Key                 string `json:"routing_key"`
		Matched             bool
	}
}

func (c inspected) trace(exchange, key, headers string) (t routeTrace) {
	c.t.Helper()
	c.ask("GET", "exchanges/%2F/"+exchange+"/trace?"+url.Values{"routing_key": {key}, "headers": {headers}}.Encode(), "", &t)
	return t
}

func (t routeTrace) matches() string {
	var list []string
	for _, b := range t.Bindings {
		if b.Matched {
			list = append(list, b.Source+" -"+b.Key+"> "+b.Destination)
		}
	}
	return strings.Join(list, ", ")
}

func TestTraceAgreesWithPublishing(t *testing.T) {
	c := startInspected(t)
	must(t, c.ExchangeDeclare("in", "topic", false, false, false, false, amqp.Table{"alternate-exchange": "amq.fanout"}))
	must(t, c.ExchangeDeclare("hash", "x-consistent-hash", false, false, false, false, nil))
	queues := []string{
		c.bind(c.declareAs("a"), "in", "a.*", "*.b"), c.bindWith(c.declareAs("eu"), "amq.headers", amqp.Table{"region": "eu"}),
		c.bind(c.declareAs("h1"), "hash", "1", "2"), c.bind(c.declareAs("h2"), "hash", "3"), c.bind(c.declareAs("rest"), "amq.fanout", ""),
	}
	c.link("in", "amq.headers", "a.#")
	c.link("in", "hash", "h.*")
	must(t, c.ExchangeBind("in", "", "amq.headers", false, amqp.Table{"region": "us"})) // a cycle

	for _, probe := range []struct{ key, region, matches string }{
		{"a.c", "eu", "in -a.#> amq.headers, in -a.*> a, amq.headers -> eu"},
		{"a.b", "us", "in -a.#> amq.headers, in -*.b> a, in -a.*> a, amq.headers -> in"},
		{"a", "", "in -a.#> amq.headers"},
		{"z", "eu", "in -> amq.fanout, amq.fanout -> rest"},
		{key: "h.1"}, {key: "h.2"}, {key: "h.3"}, {key: "h.4"},
	} {
		trace := c.trace("in", probe.key, fmt.Sprintf(`{"region":%q}`, probe.region))
		c.send("in", probe.key, withHeaders("m", amqp.Table{"region": probe.region}))
		reached := slices.DeleteFunc(slices.Clone(queues), func(q string) bool { return c.purge(q) == 0 })
		equal(t, "queues of "+probe.key, trace.Queues, reached)
		if probe.matches == "" {
			probe.matches = "in -h.*> hash, " + map[string]string{"h1": "hash -1> h1, hash -2> h1", "h2": "hash -3> h2"}[reached[0]]
		}
		equal(t, "bindings of "+probe.key, trace.matches(), probe.matches)
	}
	equal(t, "by name", c.trace("amq.default", "a", `{"BCC":["eu"]}`).matches(), " -a> a,  -eu> eu")

	must(t, c.ExchangeDeclare("later", "x-delayed-message", false, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	c.bind("a", "later", "")
	delayed := c.trace("later", "", `{"x-delay":5}`)
	equal(t, "delayed", []any{delayed.Exchanges[0].Delays, delayed.QueueCount, delayed.matches()}, []any{true, 0, ""})

	c.api.answers("GET", "exchanges/%2F/none/trace", "", http.StatusNotFound, objectNotFound)
	c.api.answers("GET", "exchanges/%2F/in/trace?headers=7", "", http.StatusBadRequest, "")
	c.api.answers("GET", "exchanges/%2F/in/trace?routing_key="+strings.Repeat("k", 256), "", http.StatusBadRequest, "")
}

func TestTraceOfManyBindingsIsShortAndHasTheMatch(t *testing.T) {
	c := startInspected(t)
	const bindings = 3000
	x, q := c.exchange("direct"), c.queue()
	for i := range bindings {
		must(t, c.QueueBind(q, fmt.Sprint(i), x, true, nil))
	}
	c.roundTrip()
	trace := c.trace(x, "999", "")
	equal(t, "matches", trace.matches(), x+" -999> "+q)
	equal(t, "listed and omitted", []int{len(trace.Bindings), trace.Exchanges[0].Omitted}, []int{26, bindings - 26})
}
