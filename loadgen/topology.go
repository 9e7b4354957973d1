package loadgen

import (
	"fmt"
	"strconv"

	"github.com/leveretmq/leveret/codec"
)

// A topology is the exchanges, queues and bindings of one run, and the routes
// that its publishers go through in turn.
type topology struct {
	prefix string
	// The queues are where messages end. Routes lead to the entries, which are the
	// same, unless each queue has another in front that dead-letters into it.
	queues, entries []string
	// Each cycler declares its own queue.
	cyclerQueues []string

	exchanges []exchange // publishers use the first, or else the default exchange
	links     []link
	bindings  []binding
	routes    []route
}

type exchange struct {
	name, kind string
	arguments  codec.Table
}

// A link binds one exchange to another.
type link struct{ source, destination, key string }

type binding struct {
	exchange  string
	queue     int
	key       string
	arguments codec.Table
}

// A route is one way to address a message. All of a topology's routes encode to
// the same length, so that one can be patched over another.
type route struct {
	lane     int
	key      string
	headers  codec.Table
	priority uint8
}

// newTopology lays out w, with names that begin with prefix.
func newTopology(w Workload, prefix string) *topology {
	t := &topology{prefix: prefix}
	for q := range w.Queues {
		name := prefix + "-" + padded(q, w.Queues)
		t.queues = append(t.queues, name)
		if w.deadLetters() {
			name += "-front"
		}
		t.entries = append(t.entries, name)
	}
	t.layCycles(w)
	switch w.Routing {
	case Direct:
		t.layDirect(w)
	case Fanout:
		t.layFanout()
	case Topic:
		t.layTopic(w)
	case ByHeaders:
		t.layHeaders(w)
	case Chain:
		t.layChain()
	case Alternate:
		t.layAlternate()
	case CC:
		t.layCC()
	case ConsistentHash:
		t.layHash(w)
	}
	return t
}

func (t *topology) layCycles(w Workload) {
	cyclers := min(1, w.ConnectionChurn)
	if w.Cycle != "" {
		cyclers = w.Publishers
	}
	for i := range cyclers {
		t.cyclerQueues = append(t.cyclerQueues, t.prefix+"-cycle-"+padded(i, cyclers))
	}
	if w.Cycle == QueueCycle {
		t.addExchange("direct", nil)
	}
}

// padded writes n, which is below end, as long as any such number.
func padded(n, end int) string { return fmt.Sprintf("%0*d", len(strconv.Itoa(end-1)), n) }

// addExchange returns the new exchange's name.
func (t *topology) addExchange(kind string, arguments codec.Table) string {
	name := t.exchangeName(len(t.exchanges))
	t.exchanges = append(t.exchanges, exchange{name, kind, arguments})
	return name
}

func (t *topology) exchangeName(i int) string {
	if i == 0 {
		return t.prefix
	}
	return fmt.Sprint(t.prefix, "-x", i)
}

// nthMessage gives the lane and the sequence number of the message that a
// publisher sends after n others, if its first takes route first.
func (t *topology) nthMessage(first int, n uint64) (lane int, sequence uint64) {
	routes := uint64(len(t.routes))
	lane = t.routes[(uint64(first)+n)%routes].lane
	for i := range routes {
		if t.routes[(uint64(first)+i)%routes].lane == lane {
			sequence += (n + routes - 1 - i) / routes
		}
	}
	return lane, sequence
}
