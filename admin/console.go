package admin

import (
	"cmp"
	"encoding/json"
	"math"

	"github.com/leveretmq/leveret/admin/console"
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

// consoleRoutes are the web console, and what it needs that RabbitMQ's API lacks.
var consoleRoutes = []route{
	{path: "/", who: anybody, methods: methods{"GET": consoleFile}},
	{path: "/console/{rest...}", who: anybody, methods: methods{"GET": consoleFile}},
	{path: "queues/{vhost}/{queue}/peek", who: member, methods: methods{"GET": peekMessages}},
	{path: "queues/{vhost}/{queue}/resend", who: member, methods: methods{"POST": resendDeadLetters}},
	{path: "exchanges/{vhost}/{exchange}/trace", who: member, methods: methods{"GET": traceRoutes}},
}

func consoleFile(r *request) (reply, error) {
	file := console.File(cmp.Or(r.names["rest"], console.Page))
	if file == nil {
		return reply{}, errNotFound
	}
	return found(file), nil
}

func peekMessages(r *request) (reply, error) {
	count, countErr := r.amount("count", 1)
	truncate, err := r.amount("truncate", math.MaxInt)
	if err := cmp.Or(countErr, err); err != nil {
		return reply{}, err
	}
	if err := r.beginBulk(); err != nil {
		return reply{}, err
	}
	var peeked []broker.Peeked
	err = r.visit(func(v *broker.Visit) (err error) {
		peeked, err = v.Peek(r.names["queue"], count, truncate)
		return err
	})
	return listOf(peeked, func(m broker.Peeked) messageJSON { return messageForm(&m.Message, m.BodyBytes, false) }), err
}

type resendJSON struct {
	Resent         int `json:"resent"`
	NotDeadLetters int `json:"not_dead_letters"`
	QueueMissing   int `json:"queue_missing"`
	QueueFull      int `json:"queue_full"`
	AccessRefused  int `json:"access_refused"`
	NotExamined    int `json:"not_examined"`
}

func resendDeadLetters(r *request) (reply, error) {
	body := struct {
		Count int `json:"count"`
	}{math.MaxInt}
	if err := r.decode(&body); err != nil {
		return reply{}, err
	} else if body.Count < 0 {
		return reply{}, badRequest("count must be a whole number, 0 or more")
	}
	var result broker.ResendResult
	err := r.visit(func(v *broker.Visit) (err error) {
		result, err = v.Resend(r.names["queue"], body.Count)
		return err
	})
	return found(resendJSON(result)), err
}

type tracedExchangeJSON struct {
	Name            string `json:"name"`
	Type            string `json:"type"`
	Reached         bool   `json:"reached"`
	Delays          bool   `json:"delays"`
	BindingsOmitted int    `json:"bindings_omitted"`
}

type tracedBindingJSON struct {
	Source          string `json:"source"`
	Destination     string `json:"destination"`
	DestinationType string `json:"destination_type"`
	RoutingKey      string `json:"routing_key"`
	Arguments       table  `json:"arguments"`
	Alternate       bool   `json:"alternate"`
	Matched         bool   `json:"matched"`
}

func tracedExchangeForm(x broker.TracedExchange) tracedExchangeJSON { return tracedExchangeJSON(x) }

func tracedBindingForm(b broker.TracedBinding) tracedBindingJSON {
	return tracedBindingJSON{b.Source, b.Destination, destinationType(b.ToExchange), b.Key, table(b.Arguments), b.Alternate, b.Matched}
}

func traceRoutes(r *request) (reply, error) {
	var probe *broker.Probe
	if r.query.Has("routing_key") || r.query.Has("headers") {
		var headers table
		if err := json.Unmarshal([]byte(cmp.Or(r.query.Get("headers"), "{}")), &headers); err != nil {
			return reply{}, badRequest("headers: " + err.Error())
		}
		probe = &broker.Probe{Key: r.query.Get("routing_key"), Headers: codec.Table(headers)}
	}
	var t broker.Trace
	err := r.visit(func(v *broker.Visit) (err error) {
		t, err = v.Trace(exchangeName(r.exchange), probe)
		return err
	})
	return found(map[string]any{
		"queue_count": t.QueueCount, "queues": t.Queues,
		"exchanges": formsOf(t.Exchanges, tracedExchangeForm), "bindings": formsOf(t.Bindings, tracedBindingForm),
	}), err
}
