package broker

import (
	"slices"
	"strings"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/router"
)

// routers has the exchange types.
var routers = map[string]func() router.Router{
	"direct": func() router.Router { return router.NewDirect() },
	"fanout": func() router.Router { return router.NewFanout() },
	"topic":  func() router.Router { return router.NewTopic() },
}

var errDefaultExchange = errorf(AccessRefused, "operation not permitted on the default exchange")

// An ExchangeSpec describes an exchange.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
}

// An exchange is under the topology lock.
type exchange struct {
	ExchangeSpec
	vhost    *vhost
	router   router.Router
	bindings map[binding]struct{}
}

func (x *exchange) String() string { return x.vhost.exchangeName(x.Name).String() }

func (v *vhost) addExchange(spec ExchangeSpec) {
	v.exchanges[spec.Name] = &exchange{ExchangeSpec: spec, vhost: v, router: routers[spec.Type]()}
	v.broker.exchanges++
}

// namedExchange finds an exchange for anything but a publish.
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

// DeclareExchange creates an exchange, or checks that the existing one is the same.
func (s *Session) DeclareExchange(spec ExchangeSpec, arguments codec.Table) error {
	if err := checkExchange(spec, arguments); err != nil {
		return err
	}
	b, v := s.loop.broker, s.vhost
	b.lockTopology()
	defer b.unlockTopology()
	if x := v.exchanges[spec.Name]; x != nil {
		return x.checkEquivalent(spec)
	}
	if err := v.exchangeName(spec.Name).checkUnreserved(); err != nil {
		return err
	}
	if err := checkCount("exchanges", b.exchanges, maxExchanges); err != nil {
		return err
	}
	v.addExchange(spec)
	if spec.Durable {
		b.commit(nil, meta.PutExchange(meta.Exchange{
			VHost: v.name, Name: spec.Name, Type: spec.Type,
			AutoDelete: spec.AutoDelete, Internal: spec.Internal, Arguments: slices.Clone(arguments),
		}))
	}
	return nil
}

func checkExchange(spec ExchangeSpec, arguments codec.Table) error {
	switch {
	case spec.Type == "":
		return errorf(PreconditionFailed, "invalid exchange type ''")
	case slices.Contains(unsupportedExchangeTypes, spec.Type):
		return unsupported("exchange type '%s'", spec.Type)
	case routers[spec.Type] == nil:
		return errorf(PreconditionFailed, "unknown exchange type '%s'", spec.Type)
	case spec.Name == "":
		return errDefaultExchange
	}
	return refuseArguments("exchange", arguments, unsupportedExchangeArguments)
}

func (x *exchange) checkEquivalent(spec ExchangeSpec) error {
	switch {
	case spec.Type != x.Type:
		return inequivalent("type", x, spec.Type, x.Type)
	case spec.Durable != x.Durable:
		return inequivalent("durable", x, spec.Durable, x.Durable)
	case spec.AutoDelete != x.AutoDelete:
		return inequivalent("auto_delete", x, spec.AutoDelete, x.AutoDelete)
	case spec.Internal != x.Internal:
		return inequivalent("internal", x, spec.Internal, x.Internal)
	}
	return nil
}

// DeleteExchange deletes an exchange, if it exists, with its bindings.
func (s *Session) DeleteExchange(name string, ifUnused bool) error {
	if name == "" {
		return errDefaultExchange
	}
	if strings.HasPrefix(name, reservedPrefix) {
		return errorf(AccessRefused, "deletion of system %s not allowed", s.vhost.exchangeName(name))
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
	b.commit(nil, x.remove(nil)...)
	return nil
}

// remove takes an exchange out of the topology, and adds what must be stored to changes.
func (x *exchange) remove(changes []meta.Change) []meta.Change {
	for bd := range x.bindings {
		bd.remove()
	}
	delete(x.vhost.exchanges, x.Name)
	x.vhost.broker.exchanges--
	if x.Durable {
		changes = append(changes, meta.DeleteExchange(x.vhost.name, x.Name))
	}
	return changes
}

// removeIfUnused removes an auto-delete exchange that has just lost its last binding.
func (x *exchange) removeIfUnused(changes []meta.Change) []meta.Change {
	if x.AutoDelete && len(x.bindings) == 0 {
		return x.remove(changes)
	}
	return changes
}
