package broker

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/codec"
)

// Definitions are all that a broker has, apart from messages and what belongs to
// one connection.
type Definitions struct {
	Users            []UserDefinition
	VHosts           []VHostSpec
	VHostLimits      []VHostLimits
	Permissions      []Permission
	TopicPermissions []TopicPermission
	Policies         []Policy // of both kinds
	Exchanges        []ExchangeDefinition
	Queues           []QueueDefinition
	Bindings         []BindingDefinition

	// Ignored and Unsupported are sentences about what their source held beyond
	// these. An import adds its own.
	Ignored, Unsupported []string
}

// A UserDefinition is a user. A password that is not empty takes the place of its hash.
type UserDefinition struct {
	UserSpec
	Password string
}

// An ExchangeDefinition is an exchange in a virtual host.
type ExchangeDefinition struct {
	VHost string
	ExchangeSpec
	Arguments codec.Table
}

// A QueueDefinition is a queue in a virtual host. It is never exclusive.
type QueueDefinition struct {
	VHost, Name         string
	Durable, AutoDelete bool
	Arguments           codec.Table
}

// A BindingDefinition is a binding in a virtual host.
type BindingDefinition struct {
	VHost string
	BindingSpec
}

// Export returns the definitions of one moment, in order. If it is given the name
// of a virtual host, they have only that and what is in it, without permissions.
func (b *Broker) Export(vhost string) (*Definitions, error) {
	d, err := b.collectDefinitions(vhost)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(d.Exchanges, func(x, y ExchangeDefinition) int { return compareNames(x.VHost, x.Name, y.VHost, y.Name) })
	slices.SortFunc(d.Queues, func(x, y QueueDefinition) int { return compareNames(x.VHost, x.Name, y.VHost, y.Name) })
	slices.SortFunc(d.Bindings, func(x, y BindingDefinition) int {
		return cmp.Or(cmp.Compare(x.VHost, y.VHost), cmp.Compare(x.Source, y.Source), cmp.Compare(x.Destination, y.Destination),
			cmp.Compare(x.Key, y.Key), slices.Compare(x.Arguments, y.Arguments), cmp.Compare(x.destination().kind, y.destination().kind))
	})
	return d, nil
}

func (b *Broker) collectDefinitions(vhost string) (*Definitions, error) {
	b.loops[0].topology.Lock() // any change needs this share too
	defer b.loops[0].topology.Unlock()
	d := &Definitions{Policies: append(b.Policies(vhost, false), b.Policies(vhost, true)...), VHostLimits: b.VHostLimits(vhost)}
	if vhost != "" {
		v, err := b.vhost(vhost)
		if err != nil {
			return nil, err
		}
		d.VHosts = []VHostSpec{v.spec()}
	} else {
		d.VHosts, d.Permissions, d.TopicPermissions = b.VHosts(), b.Permissions("", ""), b.TopicPermissions("", "")
		for _, u := range b.Users() {
			d.Users = append(d.Users, UserDefinition{UserSpec: u})
		}
	}
	for _, spec := range d.VHosts {
		b.vhosts[spec.Name].export(d)
	}
	return d, nil
}

func (v *vhost) export(d *Definitions) {
	d.Queues = slices.Grow(d.Queues, len(v.queues))
	for name, q := range v.queues {
		if q.owner == nil {
			d.Queues = append(d.Queues, QueueDefinition{v.name, name, q.spec.Durable, q.spec.AutoDelete, q.arguments})
		}
	}
	for name, x := range v.exchanges {
		if name != "" && builtinExchanges[name] == "" {
			d.Exchanges = append(d.Exchanges, ExchangeDefinition{v.name, x.ExchangeSpec, x.arguments})
		}
		d.Bindings = slices.Grow(d.Bindings, len(x.bindings))
		for bd := range x.bindings {
			if q := bd.target.queue; q == nil || q.owner == nil {
				d.Bindings = append(d.Bindings, BindingDefinition{v.name, bd.spec()})
			}
		}
	}
}

func (d BindingDefinition) destination() objectName {
	if d.ToExchange {
		return objectName{"exchange", d.Destination, d.VHost}
	}
	return objectName{"queue", d.Destination, d.VHost}
}
