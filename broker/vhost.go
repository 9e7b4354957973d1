package broker

const (
	defaultVHost = "/"
	// reservedPrefix starts the names that only the broker may give.
	reservedPrefix = "amq."
)

// A vhost is a namespace of exchanges and queues, under the topology lock.
type vhost struct {
	broker    *Broker
	name      string
	exchanges map[string]*exchange
	queues    map[string]*Queue
	tallies   tallies
	// byName is the default exchange, to which each queue is bound under its name.
	byName *exchange

	replyQueues int // among the queues
	policies    policyList
	limits      Limits
	connections int64 // under the mutex of access

	defaultQueueType string // "classic" or "quorum"
	description      string
	tags             []string
	// deleted is set once the broker no longer lists it. Its sessions end soon
	// after, and must add nothing to it.
	deleted bool
}

// builtinExchanges has the types of those that every virtual host has, by name.
var builtinExchanges = map[string]string{
	"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
}

func (b *Broker) addVHost(name string) *vhost {
	v := &vhost{broker: b, name: name, exchanges: make(map[string]*exchange), queues: make(map[string]*Queue)}
	v.tallies = make(tallies, len(b.loops))
	v.byName = v.addExchange(ExchangeSpec{Type: "direct"}, nil)
	for name, typ := range builtinExchanges {
		v.addExchange(ExchangeSpec{Name: name, Type: typ, Durable: true}, nil)
	}
	b.vhosts[name] = v
	return v
}

// removeContents deletes every queue and exchange. The topology lock is held.
func (v *vhost) removeContents(lp *Loop) {
	r := removal{loop: lp}
	for _, q := range v.queues {
		_, _ = r.queue(q, nil)
	}
	for _, x := range v.exchanges {
		r.exchange(x)
	}
	r.commit()
}

func (v *vhost) checkLive() error {
	if v.deleted {
		return errorf(NotAllowed, "vhost %s not found", v.name)
	}
	return nil
}

func (v *vhost) missingExchange(name string) error {
	if name == "amq.rabbitmq.trace" {
		return unsupported("exchange '%s'", name)
	}
	return v.exchangeName(name).notFound()
}
