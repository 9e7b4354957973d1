package loadgen

import (
	"fmt"
	"math/rand/v2"
	"strconv"
)

// A topology is the exchange, queues and bindings of one run, and the routes
// that its publishers go through in turn.
type topology struct {
	exchange string // empty for the default exchange
	queues   []string
	bindings []binding

	// Route i has the key at keys[i*keyBytes:] and leads to queue targets[i].
	// Keys have one length so that they can be patched into an encoded frame.
	keys     []byte
	keyBytes int
	targets  []uint16
}

type binding struct {
	queue int
	key   string
}

// newTopology lays out w, with names that begin with prefix.
func newTopology(w Workload, prefix string) *topology {
	t := &topology{queues: make([]string, w.Queues)}
	digits := len(strconv.Itoa(w.Queues - 1))
	for q := range t.queues {
		t.queues[q] = fmt.Sprintf("%s-%0*d", prefix, digits, q)
	}
	switch w.Routing {
	case Direct:
		for q, name := range t.queues {
			t.addRoute(name, q)
		}
	case Fanout:
		t.exchange = prefix
		for q := range t.queues {
			t.bindings = append(t.bindings, binding{queue: q})
		}
		t.addRoute("", 0)
	case Topic:
		t.exchange = prefix
		for i := range w.Bindings {
			t.bindings = append(t.bindings, binding{queue: i % w.Queues, key: topicPattern(i)})
		}
		// Shuffled, so that one match does not warm the cache for the next, and
		// with a fixed seed, so that every broker gets the same keys.
		random := rand.New(rand.NewPCG(1, 1))
		for _, k := range random.Perm(w.Keys) {
			i := k % w.Bindings
			t.addRoute(topicKey(i, k), t.bindings[i].queue)
		}
	}
	return t
}

func (t *topology) addRoute(key string, queue int) {
	t.keys = append(t.keys, key...)
	t.keyBytes = len(key)
	t.targets = append(t.targets, uint16(queue))
}

func (t *topology) key(route int) []byte {
	return t.keys[route*t.keyBytes:][:t.keyBytes]
}

// nthMessage gives the queue and the sequence number of the message that a
// publisher sends after n others, if its first takes route first.
func (t *topology) nthMessage(first int, n uint64) (queue int, sequence uint64) {
	routes := uint64(len(t.targets))
	target := t.targets[(uint64(first)+n)%routes]
	for i := range routes {
		if t.targets[(uint64(first)+i)%routes] == target {
			sequence += (n + routes - 1 - i) / routes
		}
	}
	return int(target), sequence
}
