package admin

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"net/url"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

var bindingRoutes = []route{
	{path: "bindings", who: manager, methods: methods{"GET": listBindings}},
	{path: "bindings/{vhost}", who: member, methods: methods{"GET": listBindings}},
	{path: "bindings/{vhost}/e/{exchange}/q/{queue}", who: member, methods: methods{"GET": listBindingsBetween, "POST": bind}},
	{path: "bindings/{vhost}/e/{exchange}/e/{target}", who: member, methods: methods{"GET": listBindingsBetween, "POST": bind}},
	{path: "bindings/{vhost}/e/{exchange}/q/{queue}/{key}", who: member, methods: methods{"GET": getBinding, "DELETE": unbind}},
	{path: "bindings/{vhost}/e/{exchange}/e/{target}/{key}", who: member, methods: methods{"GET": getBinding, "DELETE": unbind}},
	{path: "queues/{vhost}/{queue}/bindings", who: member, methods: methods{"GET": listBindingsTo}},
	{path: "exchanges/{vhost}/{target}/bindings/destination", who: member, methods: methods{"GET": listBindingsTo}},
	{path: "exchanges/{vhost}/{exchange}/bindings/source", who: member, methods: methods{"GET": listBindingsFrom}},
}

type bindingRow = broker.BindingInfo

var bindingShape = shape[bindingRow]{
	"vhost":            func(b bindingRow) any { return b.VHost },
	"source":           func(b bindingRow) any { return b.Source },
	"destination":      func(b bindingRow) any { return b.Destination },
	"destination_type": func(b bindingRow) any { return destinationType(b.ToExchange) },
	"routing_key":      func(b bindingRow) any { return b.Key },
	"arguments":        func(b bindingRow) any { return tableForm(b.Arguments) },
	"properties_key":   func(b bindingRow) any { return propertiesKey(b.BindingSpec) },
}

func destinationType(toExchange bool) string {
	if toExchange {
		return "exchange"
	}
	return "queue"
}

// propertiesKey tells a binding from the others between the same two ends.
func propertiesKey(b broker.BindingSpec) string {
	key := strings.ReplaceAll(url.QueryEscape(b.Key), "~", "%7E")
	if hash := argumentsHash(b.Arguments); hash != "" || key == "" {
		return key + "~" + hash
	}
	return key
}

func argumentsHash(arguments codec.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	var h phash
	h.table(arguments.Canonical())
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, uint32(h)))
}

// ends returns those of the bindings that the path is about.
func (r *request) ends() broker.BindingSpec {
	queue, toQueue := r.names["queue"]
	return broker.BindingSpec{Source: exchangeName(r.exchange), Destination: cmp.Or(queue, exchangeName(r.names["target"])), ToExchange: !toQueue}
}

func listBindings(r *request) (reply, error) {
	return bindingShape.listAll(r, func() (rows []bindingRow, _ error) {
		exchanges, err := r.visibleExchanges()
		for _, x := range exchanges {
			rows = append(rows, x.BindingsFrom()...)
		}
		return rows, err
	})
}

func listBindingsFrom(r *request) (reply, error) {
	return bindingShape.listAll(r, func() (rows []bindingRow, _ error) {
		if x, err := r.findExchange(); err == nil {
			rows = x.BindingsFrom()
		}
		return rows, r.checkOwner()
	})
}

func (r *request) bindingsTo() ([]bindingRow, error) {
	ends := r.ends()
	return r.broker.BindingsTo(r.vhost, ends.Destination, ends.ToExchange), r.checkOwner()
}

func (r *request) bindingsBetween() ([]bindingRow, error) {
	rows, err := r.bindingsTo()
	return slices.DeleteFunc(rows, func(b bindingRow) bool { return b.Source != exchangeName(r.exchange) }), err
}

func listBindingsTo(r *request) (reply, error) { return bindingShape.listAll(r, r.bindingsTo) }

func listBindingsBetween(r *request) (reply, error) {
	return bindingShape.listAll(r, r.bindingsBetween)
}

// findBinding takes a key that is escaped once too few, since some clients send it so.
func (r *request) findBinding() (bindingRow, error) {
	key, hash, _ := strings.Cut(r.names["key"], "~")
	if plain, err := url.QueryUnescape(key); err == nil {
		key = plain
	}
	rows, err := r.bindingsBetween()
	for _, b := range rows {
		if b.Key == key && argumentsHash(b.Arguments) == hash {
			return b, err
		}
	}
	return bindingRow{}, errNotFound
}

func getBinding(r *request) (reply, error) {
	b, err := r.findBinding()
	return bindingShape.show(r, b), err
}

func bind(r *request) (reply, error) {
	var body struct {
		Key       string `json:"routing_key"`
		Arguments table  `json:"arguments"`
	}
	if err := r.decode(&body); err != nil {
		return reply{}, err
	}
	spec := r.ends()
	spec.Key, spec.Arguments = body.Key, codec.Table(body.Arguments)
	if err := checkShort("routing_key", spec.Key); err != nil {
		return reply{}, err
	} else if err := r.declare(func(s *broker.Session) error { return s.Bind(spec) }); err != nil {
		return reply{}, err
	}
	// It is relative to the request's path, so a colon must be escaped too.
	escape := func(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }
	r.header.Set("Location", escape(spec.Destination)+"/"+escape(propertiesKey(spec)))
	return stored(true), nil
}

func unbind(r *request) (reply, error) {
	b, err := r.findBinding()
	if err != nil {
		return reply{}, err
	}
	return noContent, r.change(func(s *broker.Session) error { return s.Unbind(b.BindingSpec) })
}
