package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/router"
)

var errDefaultExchange = errorf(AccessRefused, "operation not permitted on the default exchange")

// An ExchangeSpec describes an exchange.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
}

// An exchange is under the topology lock.
type exchange struct {
	ExchangeSpec
	endpoint
	vhost        *vhost
	arguments    codec.Table
	matcher      matcher
	throughput   throughput
	byTopic      bool
	byContent    bool   // it looks at properties
	alternate    []byte // the name of the exchange for what matches no binding, or nil
	delayed      *Queue // holds the messages of an x-delayed-message exchange
	governors    governors
	bindings     map[binding]struct{}
	peakBindings int
}

func (x *exchange) String() string { return x.vhost.exchangeName(x.Name).String() }

// matchingType is the type by which an exchange matches.
func matchingType(typ string, arguments codec.Table) string {
	if typ == delayedType {
		return string(textArgument(arguments, "x-delayed-type"))
	}
	return typ
}

// addExchange adds an exchange, which keeps the arguments.
func (v *vhost) addExchange(spec ExchangeSpec, arguments codec.Table) *exchange {
	typ := matchingType(spec.Type, arguments)
	x := &exchange{
		ExchangeSpec: spec, vhost: v, arguments: arguments, matcher: matchers[typ](v, arguments),
		byTopic: typ == "topic",
	}
	x.setTerms(v.policies.governing(spec.Name, allExchanges))
	x.exchange, x.byContent = x, typ == "headers" || typ == hashType || spec.Type == delayedType
	x.throughput.flows = make([]*flow, len(v.broker.loops))
	v.broker.addEndpoint(&x.endpoint)
	v.exchanges[spec.Name] = x
	v.broker.chargeEndpoint(&x.endpoint, exchangeFootprint(spec.Name, arguments))
	v.broker.exchanges++
	return x
}

// route adds to the matches what the exchange passes a draft on to.
func (x *exchange) route(d *draft, matches *router.Matches) {
	d.byContent = d.byContent || x.byContent
	if x.delayed != nil && delayOf(&d.decoded) > 0 {
		matches.Add(x.delayed.dest)
		return
	}
	hits := matches.Hits()
	x.matcher.match(d, matches)
	if x.alternate != nil && matches.Hits() == hits {
		if alternate := x.vhost.exchange(x.alternate); alternate != nil {
			matches.Add(alternate.dest)
		}
	}
}

// exchange finds an exchange to route through, or returns nil.
func (v *vhost) exchange(name []byte) *exchange {
	if len(name) == 0 && !v.deleted {
		return v.byName
	}
	return v.exchanges[string(name)]
}

// namedExchange finds an exchange for anything but routing.
func (v *vhost) namedExchange(name string) (*exchange, error) {
	if name == "" {
		return nil, errDefaultExchange
	}
	if x := v.exchanges[name]; x != nil {
		return x, nil
	}
	return nil, v.missingExchange(name)
}

// FindExchange checks that an exchange exists.
func (s *Session) FindExchange(name string) error {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	_, err := s.vhost.namedExchange(name)
	return err
}

func (spec ExchangeSpec) check() error {
	switch {
	case spec.Type == "":
		return errorf(PreconditionFailed, "invalid exchange type ''")
	case matchers[spec.Type] == nil && spec.Type != delayedType:
		return errorf(PreconditionFailed, "unknown exchange type '%s'", spec.Type)
	case spec.Name == "":
		return errDefaultExchange
	}
	return nil
}

// DeclareExchange creates an exchange, or checks that the existing one is the same.
func (s *Session) DeclareExchange(spec ExchangeSpec, arguments codec.Table) error {
	b, v, name := s.loop.broker, s.vhost, s.vhost.exchangeName(spec.Name)
	if err := cmp.Or(spec.check(), s.authorize(mayConfigure, name)); err != nil {
		return err
	}
	b.lockTopology()
	defer b.unlockTopology()
	if x := v.exchanges[spec.Name]; x != nil {
		return x.checkEquivalent(spec, arguments)
	}
	if err := cmp.Or(
		v.checkLive(), name.checkUnreserved(), s.checkExchangeArgument(arguments, "alternate-exchange", name),
		s.authorizeType(spec.Type, arguments), checkTypeArguments(spec.Type, name, arguments), checkCount("exchanges", b.exchanges, maxExchanges),
		b.checkFootprint("exchange", exchangeFootprint(spec.Name, arguments)),
	); err != nil {
		return err
	}
	v.createExchange(spec, slices.Clone(arguments))
	return nil
}

// createExchange adds a new exchange, which keeps the arguments, and stores it.
func (v *vhost) createExchange(spec ExchangeSpec, arguments codec.Table) {
	x := v.addExchange(spec, arguments)
	var changes []meta.Change
	if spec.Durable {
		changes = append(changes, meta.PutExchange(meta.Exchange{
			VHost: v.name, Name: spec.Name, Type: spec.Type,
			AutoDelete: spec.AutoDelete, Internal: spec.Internal, Arguments: x.arguments,
		}))
	}
	if spec.Type == delayedType {
		v.createQueue(QueueSpec{Name: delayPrefix + spec.Name, Durable: spec.Durable}, nil, nil, changes...)
		return
	}
	v.broker.commit(nil, changes...)
}

func checkTypeArguments(typ string, name objectName, arguments codec.Table) error {
	switch matching := matchingType(typ, arguments); {
	case matchers[matching] == nil:
		return errorf(PreconditionFailed, "Invalid argument, 'x-delayed-type' must be an existing exchange type")
	case matching == hashType:
		return checkHashArguments(name, arguments)
	}
	return nil
}

func (x *exchange) checkEquivalent(spec ExchangeSpec, arguments codec.Table) error {
	switch {
	case spec.Type != x.Type:
		return inequivalent("type", x, spec.Type, x.Type)
	case spec.Durable != x.Durable:
		return inequivalent("durable", x, spec.Durable, x.Durable)
	case spec.AutoDelete != x.AutoDelete:
		return inequivalent("auto_delete", x, spec.AutoDelete, x.AutoDelete)
	case spec.Internal != x.Internal:
		return inequivalent("internal", x, spec.Internal, x.Internal)
	case x.Type == delayedType:
		return compareArguments(x, arguments, x.arguments, "alternate-exchange", "x-delayed-type")
	}
	return compareArguments(x, arguments, x.arguments, "alternate-exchange")
}

// DeleteExchange deletes an exchange, if it exists, with its bindings.
func (s *Session) DeleteExchange(name string, ifUnused bool) error {
	if name == "" {
		return errDefaultExchange
	}
	if strings.HasPrefix(name, reservedPrefix) {
		return errorf(AccessRefused, "deletion of system %s not allowed", s.vhost.exchangeName(name))
	}
	if err := s.authorize(mayConfigure, s.vhost.exchangeName(name)); err != nil {
		return err
	}
	b := s.loop.broker
	b.lockTopology()
	defer b.unlockTopology()
	x := s.vhost.exchanges[name]
	if x == nil {
		return nil
	}
	if ifUnused && len(x.bindings) > 0 {
		return errorf(PreconditionFailed, "%s in use", x)
	}
	r := removal{loop: s.loop}
	r.exchange(x)
	r.commit()
	return nil
}
