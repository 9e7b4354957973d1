package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

var exchangeRoutes = []route{
	{path: "exchanges", who: manager, methods: methods{"GET": listExchanges}},
	{path: "exchanges/{vhost}", who: member, methods: methods{"GET": listExchanges}},
	{path: "exchanges/{vhost}/{exchange}", who: member, methods: methods{"GET": getExchange, "PUT": putExchange, "DELETE": deleteExchange}},
}

// exchangeName turns a name in a path, where none can be empty, into the broker's.
func exchangeName(inPath string) string {
	if inPath == "amq.default" {
		return ""
	}
	return inPath
}

type exchangeRow = *broker.ExchangeInfo

var (
	exchangeBasics = shape[exchangeRow]{
		"name":        func(x exchangeRow) any { return x.Name },
		"vhost":       func(x exchangeRow) any { return x.VHost },
		"type":        func(x exchangeRow) any { return x.Type },
		"durable":     func(x exchangeRow) any { return x.Durable },
		"auto_delete": func(x exchangeRow) any { return x.AutoDelete },
		"internal":    func(x exchangeRow) any { return x.Internal },
		"arguments":   func(x exchangeRow) any { return tableForm(x.Arguments) },
		"policy":      func(x exchangeRow) any { return orNothing(x.Policies().Policy) },
		"messages_delayed": func(x exchangeRow) any {
			if n, delays := x.Delayed(); delays {
				return n
			}
			return nil
		},
	}
	exchangeGauges = gauges[exchangeRow]{func(x exchangeRow) *broker.Stats { return new(x.Stats()) }, []group{routedIn, routedOut}}
	exchangeShape  = exchangeBasics.with(exchangeGauges.shape())
)

func (r *request) exchangeShape() shape[exchangeRow] {
	if r.flag("disable_stats") {
		return exchangeBasics
	}
	return exchangeShape
}

func (r *request) visibleExchanges() (rows []exchangeRow, _ error) {
	r.broker.Inspect(func(c *broker.Census) { rows = slices.Clone(c.ExchangesIn(r.vhost)) })
	return visibleOf(r, rows, func(x exchangeRow) string { return x.VHost }), r.checkOwner()
}

func listExchanges(r *request) (reply, error) {
	return r.exchangeShape().listAll(r, r.visibleExchanges)
}

func (r *request) findExchange() (exchangeRow, error) {
	return r.broker.InspectExchange(r.vhost, exchangeName(r.exchange))
}

func getExchange(r *request) (reply, error) {
	x, err := r.findExchange()
	if err != nil {
		return reply{}, err
	}
	samples := exchangeGauges.samples(r, x, subject{"exchange", x.VHost, x.Name}, func(_ context.Context, b *broker.Broker) (broker.Counts, error) {
		current, err := b.InspectExchange(x.VHost, x.Name)
		if err != nil {
			return broker.Counts{}, err
		}
		return current.Stats().Counts, nil
	})
	return r.exchangeShape().with(samples).show(r, x), nil
}

func putExchange(r *request) (reply, error) {
	var body struct {
		Type       string  `json:"type"`
		Durable    boolean `json:"durable"`
		AutoDelete boolean `json:"auto_delete"`
		Internal   boolean `json:"internal"`
		Arguments  table   `json:"arguments"`
	}
	if err := cmp.Or(r.decode(&body), checkNewName("exchange", r.exchange)); err != nil {
		return reply{}, err
	}
	_, notFound := r.findExchange()
	return stored(notFound != nil), r.declare(func(s *broker.Session) error {
		return s.DeclareExchange(broker.ExchangeSpec{
			Name: exchangeName(r.exchange), Type: cmp.Or(body.Type, "direct"),
			Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Internal: bool(body.Internal),
		}, codec.Table(body.Arguments))
	})
}

func deleteExchange(r *request) (reply, error) {
	x, err := r.findExchange()
	if err != nil {
		return reply{}, err
	}
	return noContent, r.change(func(s *broker.Session) error { return s.DeleteExchange(x.Name, r.flag("if-unused")) })
}
