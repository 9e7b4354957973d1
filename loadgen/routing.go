package loadgen

// This file lays out the exchanges, bindings and routes of each kind of routing.

import (
	"math/rand/v2"
	"strings"

	"github.com/leveretmq/leveret/codec"
)

const (
	// ccCopies counts the routing key, one key in CC and one in BCC.
	ccCopies = 3
	// headersRegions is how many values there are of a header that bindings share.
	headersRegions = 10
)

// layDirect gives each queue a route for each priority, the highest first.
func (t *topology) layDirect(w Workload) {
	if w.delaysBy(DelayByExchange) {
		t.bindByName(t.addExchange("x-delayed-message", codec.Table{}.AppendString("x-delayed-type", "direct")))
	}
	for q := range t.entries {
		for rank := range w.lanesPerQueue() {
			t.routes = append(t.routes, route{lane: len(t.routes), key: t.key(q), priority: uint8(w.Priorities - rank)})
		}
	}
}

// key addresses a queue. Only the default exchange takes a hyphen in a native key.
func (t *topology) key(queue int) string {
	if len(t.exchanges) == 0 {
		return t.entries[queue]
	}
	return strings.ReplaceAll(t.entries[queue], "-", "_")
}

func (t *topology) bindByName(exchange string) {
	for q := range t.entries {
		t.bindings = append(t.bindings, binding{exchange: exchange, queue: q, key: t.key(q)})
	}
}

func (t *topology) bindAll(exchange, key string) {
	for q := range t.entries {
		t.bindings = append(t.bindings, binding{exchange: exchange, queue: q, key: key})
	}
}

func (t *topology) routeByName() {
	for q := range t.entries {
		t.routes = append(t.routes, route{lane: q, key: t.key(q)})
	}
}

func (t *topology) layFanout() {
	t.bindAll(t.addExchange("fanout", nil), "")
	t.routes = []route{{}}
}

func (t *topology) layTopic(w Workload) {
	exchange := t.addExchange("topic", nil)
	for i := range w.Bindings {
		t.bindings = append(t.bindings, binding{exchange: exchange, queue: i % w.Queues, key: topicPattern(i)})
	}
	// Shuffled, so that one match does not warm the cache for the next, and
	// with a fixed seed, so that every broker gets the same keys.
	random := rand.New(rand.NewPCG(1, 1))
	for _, k := range random.Perm(w.Keys) {
		i := k % w.Bindings
		t.routes = append(t.routes, route{lane: t.bindings[i].queue, key: topicKey(i, k)})
	}
}

// layHeaders binds with "all" and "any" in turn. Only the tenant belongs to one
// binding alone, and no message has an account.
func (t *topology) layHeaders(w Workload) {
	exchange := t.addExchange("headers", nil)
	for i := range w.Bindings {
		tenant := "tenant-" + padded(i, w.Bindings)
		headers := codec.Table{}.AppendString("app", "shop").AppendInt("region", int64(i%headersRegions)).AppendString("tenant", tenant)
		arguments := append(codec.Table{}.AppendString("x-match", "all"), headers...)
		if i%2 == 1 {
			arguments = codec.Table{}.AppendString("x-match", "any").AppendInt("account", int64(i)).AppendString("tenant", tenant)
		}
		t.bindings = append(t.bindings, binding{exchange: exchange, queue: i % w.Queues, arguments: arguments})
		t.routes = append(t.routes, route{lane: i % w.Queues, headers: headers})
	}
}

func (t *topology) layChain() {
	first, second, third := t.addExchange("fanout", nil), t.addExchange("topic", nil), t.addExchange("direct", nil)
	t.links = []link{{first, second, ""}, {second, third, "#"}}
	t.bindByName(third)
	t.routeByName()
}

func (t *topology) layAlternate() {
	t.bindAll(t.addExchange("direct", codec.Table{}.AppendString("alternate-exchange", t.exchangeName(1))), "unused")
	t.bindByName(t.addExchange("direct", nil))
	t.routeByName()
}

func (t *topology) layCC() {
	t.bindByName(t.addExchange("direct", nil))
	only := func(key string) codec.Array { return codec.Array{}.AppendString(key) }
	for q := 0; q < len(t.entries); q += ccCopies {
		headers := codec.Table{}.AppendArray("CC", only(t.key(q+1))).AppendArray("BCC", only(t.key(q+2)))
		t.routes = append(t.routes, route{lane: len(t.routes), key: t.key(q), headers: headers})
	}
}

func (t *topology) layHash(w Workload) {
	const weight = "10"
	t.bindAll(t.addExchange("x-consistent-hash", nil), weight)
	for k := range w.Keys {
		t.routes = append(t.routes, route{lane: k, key: "order_" + padded(k, w.Keys)})
	}
}
