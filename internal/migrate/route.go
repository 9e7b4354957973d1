package migrate

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/management"
	"github.com/leveretmq/leveret/router"
)

// Consumers see a message's exchange and routing key, and dead-lettering uses the
// key. So a message is published as it first was wherever that leads to its queue
// and nowhere else. Otherwise it goes through a funnel: a fanout exchange that is
// bound to that queue alone, which keeps the key and makes a CC header harmless.

type exchangeID struct{ vhost, name string }

// routes is a copy of the bindings of one of the target's exchanges.
type routes struct {
	load   sync.Once
	err    error
	router router.Router // nil if its choice cannot be foreseen, or it cannot be used
	queues map[string]router.Dest
}

// otherExchange stands for every destination that is not a queue.
const otherExchange router.Dest = 0

// exchangeFor returns where to publish a message that came by an exchange and key.
func (t *transfer) exchangeFor(ctx context.Context, exchange, key []byte, headers codec.Table) ([]byte, error) {
	if _, copied := headers.Get("CC"); !copied {
		if only, err := t.leadsOnlyHere(ctx, exchange, key); only || err != nil {
			return exchange, err
		}
	}
	return t.funnel, nil
}

func (t *transfer) leadsOnlyHere(ctx context.Context, exchange, key []byte) (bool, error) {
	if len(exchange) == 0 {
		return string(key) == t.queue.name, nil
	}
	r, err := t.routesOf(ctx, exchangeID{t.queue.vhost, string(exchange)})
	if err != nil || r.router == nil {
		return false, err
	}
	t.matches.Reset()
	r.router.Route(key, &t.matches)
	here, bound := r.queues[t.queue.name]
	reached := t.matches.List()
	return bound && len(reached) == 1 && reached[0] == here, nil
}

func (m *migration) routesOf(ctx context.Context, id exchangeID) (*routes, error) {
	m.mu.Lock()
	r := m.exchanges[id]
	if r == nil {
		r = &routes{queues: map[string]router.Dest{}}
		m.exchanges[id] = r
	}
	m.mu.Unlock()
	r.load.Do(func() {
		// An interruption is not to cut a batch short. After a refusal, the funnel serves.
		if err := r.fetch(context.WithoutCancel(ctx), m.target.API, id); err != nil && management.Status(err) == 0 {
			r.err = fmt.Errorf("look at the target's exchange %q: %w", id.name, err)
		}
	})
	return r, r.err
}

func (r *routes) fetch(ctx context.Context, api *management.Client, id exchangeID) error {
	path := management.Path("exchanges", id.vhost, id.name)
	var exchange management.Object
	if err := api.Get(ctx, path, &exchange); err != nil || exchange["internal"] == true {
		return err
	}
	var bindings router.Router
	switch exchange.Text("type") {
	case "direct":
		bindings = router.NewDirect()
	case "fanout":
		bindings = router.NewFanout()
	case "topic":
		// A topic permission could refuse the key.
		var limits []management.Object
		err := api.Get(ctx, management.Path("topic-permissions", id.vhost, api.User), &limits)
		if len(limits) > 0 || err != nil && management.Status(err) != http.StatusNotFound {
			return err
		}
		bindings = router.NewTopic()
	default:
		return nil
	}
	var listed []management.Object
	if err := api.Get(ctx, path+"/bindings/source", &listed); err != nil {
		return err
	}
	for _, b := range listed {
		name, dest := b.Text("destination"), otherExchange
		if b.Text("destination_type") == "queue" {
			if r.queues[name] == otherExchange {
				r.queues[name] = router.Dest(len(r.queues) + 1)
			}
			dest = r.queues[name]
		}
		bindings.Bind(b.Text("routing_key"), dest)
	}
	r.router = bindings
	return nil
}

// openFunnel declares the funnel. If the migration is killed, the funnel goes with
// the next one of this queue, with the queue, or when the target stops.
func (t *transfer) openFunnel(ctx context.Context) error {
	declare := codec.ExchangeDeclare{Exchange: t.funnel, Type: []byte("fanout"), AutoDelete: true}
	if err := t.to.call(ctx, &declare, &codec.ExchangeDeclareOk{}); err != nil {
		return err
	}
	return t.to.call(ctx, &codec.QueueBind{Queue: []byte(t.queue.name), Exchange: t.funnel}, &codec.QueueBindOk{})
}

// closeFunnel deletes the funnel over HTTP, which works whatever became of the link.
func (t *transfer) closeFunnel(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dialTimeout)
	defer cancel()
	_ = t.target.API.Delete(ctx, management.Path("exchanges", t.queue.vhost, string(t.funnel))) // one that stays does no harm
}
