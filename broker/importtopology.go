package broker

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/codec"
)

// maxArgumentBytes is what the largest frame can carry, and bounds an import's too.
const maxArgumentBytes = 128 << 10

// idleArguments are those of a queue that mean nothing on one node.
var idleArguments = []string{
	"x-ha-policy", "x-ha-policy-params", "x-queue-master-locator", "x-queue-leader-locator", "x-queue-mode", "x-queue-version",
	"x-quorum-initial-group-size", "x-quorum-target-group-size", "x-max-in-memory-length", "x-max-in-memory-bytes",
}

func checkArgumentSize(arguments codec.Table) error {
	if len(arguments) > maxArgumentBytes {
		return fmt.Errorf("the arguments have more than %d bytes", maxArgumentBytes)
	}
	return nil
}

// checkNames checks the name of a new object, and of the exchange in one of its arguments.
func checkNames(object objectName, arguments codec.Table, exchangeArgument string) error {
	return cmp.Or(CheckName(object.kind, object.name), checkArgumentSize(arguments),
		checkArgument(arguments, exchangeArgument, object, ofKind(codec.KindString)))
}

// ignoreReserved notes an object that RabbitMQ would not import either: one that it
// made itself, or a queue that it named.
func (p *plan) ignoreReserved(name objectName) bool {
	reserved := strings.HasPrefix(name.name, reservedPrefix)
	if reserved {
		p.report.Ignored = append(p.report.Ignored, fmt.Sprintf("%.1000s: names that start with '%s' belong to the broker", name, reservedPrefix))
	}
	return reserved
}

func standInExchange(v *vhost, spec ExchangeSpec, arguments codec.Table) *exchange {
	x := &exchange{ExchangeSpec: spec, vhost: v, arguments: arguments, matcher: matchers[matchingType(spec.Type, arguments)](v, arguments)}
	x.exchange = x
	return x
}

// exchange finds one that exists, or the stand-in of one that will. So does queue.
func (p *plan) exchange(v *vhost, name string) *exchange {
	if live := p.broker.vhosts[v.name]; live != nil && live.exchanges[name] != nil {
		return live.exchanges[name]
	}
	return v.exchanges[name]
}

func (p *plan) queue(v *vhost, name string) *Queue {
	if live := p.broker.vhosts[v.name]; live != nil && live.queues[name] != nil {
		return live.queues[name]
	}
	return v.queues[name]
}

func (p *plan) addExchange(d ExchangeDefinition) {
	name := objectName{"exchange", d.Name, d.VHost}
	if d.Name == "" || builtinExchanges[d.Name] != "" || p.ignoreReserved(name) {
		return
	}
	v, err := p.vhost(d.VHost)
	if err = cmp.Or(err, d.check()); err != nil {
		p.refuse(name, err)
	} else if x := p.exchange(v, d.Name); x != nil {
		if err := x.checkEquivalent(d.ExchangeSpec, d.Arguments); err != nil {
			p.refuse(name, err)
		}
	} else if err := cmp.Or(
		checkNames(name, d.Arguments, "alternate-exchange"), checkTypeArguments(d.Type, name, d.Arguments),
		checkCount("exchanges", p.broker.exchanges+p.report.Created["exchanges"], maxExchanges),
	); err != nil {
		p.refuse(name, err)
	} else {
		v.exchanges[d.Name] = standInExchange(v, d.ExchangeSpec, d.Arguments)
		p.do("exchanges", true, func() { p.broker.vhosts[d.VHost].createExchange(d.ExchangeSpec, d.Arguments) })
	}
}

func (p *plan) addQueue(d QueueDefinition) {
	name, spec := objectName{"queue", d.Name, d.VHost}, QueueSpec{Name: d.Name, Durable: d.Durable, AutoDelete: d.AutoDelete}
	v, err := p.vhost(d.VHost)
	if p.ignoreReserved(name) {
		return
	} else if err != nil {
		p.refuse(name, err)
		return
	}
	arguments := withQueueType(spec, d.Arguments, v.defaultQueueType)
	q := p.queue(v, d.Name)
	switch {
	case q == nil:
		err = cmp.Or(checkNames(name, arguments, "x-dead-letter-exchange"), checkNewQueue(spec, name, arguments), p.checkRoom(v, name))
	case q.owner != nil:
		err = q.errLocked()
	default:
		err = q.checkSame(spec, arguments)
	}
	if err != nil {
		p.refuse(name, err)
		return
	}
	for key := range arguments.All() {
		if slices.Contains(idleArguments, string(key)) {
			p.noteIdle(string(key), name)
		}
	}
	if q == nil {
		q = &Queue{spec: spec, settings: parseSettings(arguments), vhost: v}
		q.queue, v.queues[d.Name] = q, q
		p.do("queues", true, func() { p.broker.vhosts[d.VHost].createQueue(spec, arguments, nil) })
	}
}

// checkRoom holds an import to a virtual host's limit on queues, unless it brings
// its own: its source may have had more queues when that was set.
func (p *plan) checkRoom(v *vhost, name objectName) error {
	err := checkCount("queues", p.broker.queues+p.report.Created["queues"], maxQueues)
	if live := p.broker.vhosts[v.name]; live != nil && !p.ownQueueLimit[v.name] {
		return cmp.Or(live.limits.checkQueues(name, live.queueCount()+len(v.queues)), err)
	}
	return err
}

func (p *plan) addBinding(d BindingDefinition) {
	if d.Source == "" && !d.ToExchange && d.Key == d.Destination || !d.ToExchange && strings.HasPrefix(d.Destination, reservedPrefix) {
		return // the queue has it anyway, or has been ignored
	}
	bd, err := p.findBinding(d)
	if _, planned := p.bindings[bd]; err == nil && (planned || bd.exists()) {
		return
	} else if err == nil {
		err = cmp.Or(bd.source.matcher.check(d.Key, d.Arguments), checkCount("bindings", p.broker.bindings+len(p.bindings), maxBindings))
	}
	if err != nil {
		p.skip(fmt.Sprintf("the binding from exchange '%s' to %s with key '%s'", d.Source, d.destination(), d.Key), err)
		return
	}
	p.bindings[bd] = struct{}{}
	p.do("bindings", true, func() {
		v := p.broker.vhosts[d.VHost]
		if bd.source = v.exchanges[d.Source]; d.ToExchange {
			bd.target = &v.exchanges[d.Destination].endpoint
		} else {
			bd.target = &v.queues[d.Destination].endpoint
		}
		bd.add()
		p.broker.commit(nil, bd.changes(true)...)
	})
}

// findBinding returns a binding whose ends may be stand-ins.
func (p *plan) findBinding(d BindingDefinition) (bd binding, _ error) {
	v, err := p.vhost(d.VHost)
	switch {
	case err != nil:
		return bd, err
	case d.Source == "" || d.ToExchange && d.Destination == "":
		return bd, errDefaultExchange
	case len(d.Key) > codec.MaxShortString:
		return bd, fmt.Errorf("a routing key has at most %d bytes", codec.MaxShortString)
	}
	bd = binding{source: p.exchange(v, d.Source), key: d.Key, arguments: string(d.Arguments.Canonical())}
	if x := p.exchange(v, d.Destination); d.ToExchange && x != nil {
		bd.target = &x.endpoint
	} else if q := p.queue(v, d.Destination); !d.ToExchange && q != nil && q.owner == nil {
		bd.target = &q.endpoint
	}
	return bd, cmp.Or(checkArgumentSize(d.Arguments), p.need(v.exchangeName(d.Source), bd.source != nil), p.need(d.destination(), bd.target != nil))
}
