package broker

import (
	"cmp"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/shrinking"
	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/router"
)

// An endpoint is a queue or an exchange as something that messages are routed to.
// It is under the topology lock.
type endpoint struct {
	dest        router.Dest
	queue       *Queue
	exchange    *exchange
	inbound     map[binding]struct{}
	peakInbound int
	footprint   int64 // what it is charged to the memory budget
}

func (b *Broker) addEndpoint(e *endpoint) {
	if n := len(b.freeDests); n > 0 {
		e.dest, b.freeDests = b.freeDests[n-1], b.freeDests[:n-1]
		b.endpoints[e.dest] = e
	} else {
		e.dest, b.endpoints = router.Dest(len(b.endpoints)), append(b.endpoints, e)
	}
}

func (e *endpoint) objectName() objectName {
	if e.queue != nil {
		return e.queue.name()
	}
	return e.exchange.vhost.exchangeName(e.exchange.Name)
}

// stableName is the same after a restart, unlike dest.
func (e *endpoint) stableName() string { return e.objectName().kind + " " + e.objectName().name }

// A binding is its own identity. Both of its ends list it.
type binding struct {
	source    *exchange
	target    *endpoint
	key       string
	arguments string // in canonical form
}

func (bd binding) exists() bool {
	_, ok := bd.target.inbound[bd]
	return ok
}

// changes returns what stores the binding, or its removal, if both its ends are stored.
func (bd binding) changes(put bool) []meta.Change {
	v, q, x := bd.source.vhost, bd.target.queue, bd.target.exchange
	switch {
	case !bd.source.Durable:
	case q != nil && q.stored:
		row := meta.Binding{VHost: v.name, Source: bd.source.Name, QueueID: q.id, Key: bd.key, Arguments: []byte(bd.arguments)}
		if put {
			return []meta.Change{meta.PutBinding(row)}
		}
		return []meta.Change{meta.DeleteBinding(row)}
	case x != nil && x.Durable:
		row := meta.ExchangeBinding{VHost: v.name, Source: bd.source.Name, Destination: x.Name, Key: bd.key, Arguments: []byte(bd.arguments)}
		if put {
			return []meta.Change{meta.PutExchangeBinding(row)}
		}
		return []meta.Change{meta.DeleteExchangeBinding(row)}
	}
	return nil
}

func (bd binding) add() {
	for _, set := range []*map[binding]struct{}{&bd.source.bindings, &bd.target.inbound} {
		if *set == nil {
			*set = make(map[binding]struct{})
		}
		(*set)[bd] = struct{}{}
	}
	bd.source.matcher.bind(bd)
	b := bd.source.vhost.broker
	b.bindings++
	b.charge(&b.budget.topology, bd.footprint())
}

func (bd binding) remove() {
	bd.source.bindings = shrinking.Delete(bd.source.bindings, bd, &bd.source.peakBindings)
	bd.target.inbound = shrinking.Delete(bd.target.inbound, bd, &bd.target.peakInbound)
	bd.source.matcher.unbind(bd)
	b := bd.source.vhost.broker
	b.bindings--
	b.charge(&b.budget.topology, -bd.footprint())
}

// A BindingSpec describes a binding, whose destination is a queue unless ToExchange is set.
type BindingSpec struct {
	Source, Destination, Key string
	Arguments                codec.Table
	ToExchange               bool
}

func (bd binding) spec() BindingSpec {
	return BindingSpec{
		Source: bd.source.Name, Destination: bd.target.objectName().name, Key: bd.key,
		Arguments: codec.Table(bd.arguments), ToExchange: bd.target.exchange != nil,
	}
}

// findBinding returns the binding that a spec describes, whether or not it has
// been made. The topology lock is held.
func (s *Session) findBinding(spec BindingSpec) (bd binding, err error) {
	v, destination := s.vhost, s.vhost.queueName(spec.Destination)
	if spec.ToExchange {
		destination = v.exchangeName(spec.Destination)
	}
	if err := s.authorize(mayWrite, destination); err != nil {
		return bd, err
	} else if spec.Source == "" || spec.ToExchange && spec.Destination == "" {
		return bd, errDefaultExchange
	} else if err := s.authorize(mayRead, v.exchangeName(spec.Source)); err != nil {
		return bd, err
	}
	bd.key, bd.arguments = spec.Key, string(spec.Arguments.Canonical())
	if bd.source, err = v.namedExchange(spec.Source); err != nil {
		return bd, err
	}
	if bd.source.byTopic {
		if err := s.authorizeTopic(mayRead, spec.Source, []byte(spec.Key)); err != nil {
			return bd, err
		}
	}
	if x := v.exchanges[spec.Destination]; spec.ToExchange && x != nil {
		bd.target = &x.endpoint
	} else if q := v.queues[spec.Destination]; !spec.ToExchange && q != nil {
		bd.target = &q.endpoint
	} else {
		return bd, destination.notFound()
	}
	return bd, nil
}

func (bd binding) checkAccess(s *Session) error {
	if q := bd.target.queue; q != nil {
		return q.checkAccess(s)
	}
	return nil
}

// Bind makes a binding, unless it exists.
func (s *Session) Bind(spec BindingSpec) error {
	b := s.loop.broker
	b.lockTopology()
	defer b.unlockTopology()
	bd, err := s.findBinding(spec)
	if err != nil {
		return err
	}
	if err := bd.checkAccess(s); err != nil || bd.exists() {
		return err
	}
	if err := bd.source.matcher.check(spec.Key, spec.Arguments); err != nil {
		return errorf(PreconditionFailed, "%s", err)
	}
	if err := cmp.Or(s.vhost.checkLive(), checkCount("bindings", b.bindings, maxBindings), b.checkFootprint("binding", bd.footprint())); err != nil {
		return err
	}
	bd.add()
	b.commit(nil, bd.changes(true)...)
	return nil
}

// Unbind removes a binding, if it exists.
func (s *Session) Unbind(spec BindingSpec) error {
	b := s.loop.broker
	b.lockTopology()
	defer b.unlockTopology()
	bd, err := s.findBinding(spec)
	if hasKind(err, NotFound) || err == nil && !bd.exists() {
		return nil
	} else if err != nil {
		return err
	} else if err := bd.checkAccess(s); err != nil {
		return err
	}
	r := removal{loop: s.loop, changes: bd.changes(false)}
	r.binding(bd)
	r.commit()
	return nil
}
