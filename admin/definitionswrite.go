package admin

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/leveretmq/leveret/broker"
)

// definitionsVersion is the release of RabbitMQ whose format an export has.
const definitionsVersion = "4.2.0"

// writeDefinitions returns the file for a broker or, given a name, for that one virtual host.
func writeDefinitions(d *broker.Definitions, vhost string) ([]byte, error) {
	f := definitionsFile{RabbitVersion: definitionsVersion, RabbitMQVersion: definitionsVersion, ProductName: "Leveret"}
	in := func(name string) string { return name }
	if vhost == "" {
		f.Format = "cluster"
		f.addAccess(d)
	} else {
		in = func(string) string { return "" }
		f.Format, f.VHostName, f.Description = "single_virtual_host", vhost, d.VHosts[0].Description
		f.Metadata, f.Limits = &object[metadataEntry]{metadataOf(d.VHosts[0])}, new(object[broker.Limits])
		if len(d.VHostLimits) > 0 {
			f.Limits.value = d.VHostLimits[0].Limits
		}
	}
	if err := f.addParameters(d, in); err != nil {
		return nil, err
	}
	f.addTopology(d, in)
	return json.Marshal(f, json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true))
}

func metadataOf(v broker.VHostSpec) metadataEntry {
	return metadataEntry{Description: v.Description, Tags: v.Tags, DefaultQueueType: v.DefaultQueueType}
}

func (f *definitionsFile) addAccess(d *broker.Definitions) {
	f.GlobalParameters = []parameterEntry{}
	f.Users = formsOf(d.Users, func(u broker.UserDefinition) userEntry {
		form := userForm(u.UserSpec)
		return userEntry{Name: &u.Name, PasswordHash: form.PasswordHash, Algorithm: form.Algorithm, Tags: u.Tags, Limits: object[broker.Limits]{u.Limits}}
	})
	f.VHosts = formsOf(d.VHosts, func(v broker.VHostSpec) vhostEntry {
		return vhostEntry{Name: &v.Name, metadataEntry: metadataOf(v), Metadata: object[metadataEntry]{metadataOf(v)}}
	})
	f.Permissions = formsOf(d.Permissions, func(p broker.Permission) permissionEntry {
		return permissionEntry{User: &p.User, VHost: &p.VHost, Configure: &p.Configure, Write: &p.Write, Read: &p.Read}
	})
	f.TopicPermissions = formsOf(d.TopicPermissions, func(p broker.TopicPermission) permissionEntry {
		return permissionEntry{User: &p.User, VHost: &p.VHost, Exchange: &p.Exchange, Write: &p.Write, Read: &p.Read}
	})
}

// addParameters adds the policies too. in gives the "vhost" of an entry, here and in addTopology.
func (f *definitionsFile) addParameters(d *broker.Definitions, in func(string) string) error {
	add := func(at placement, component string, value any) error {
		text, err := json.Marshal(value, json.Deterministic(true))
		f.Parameters = append(f.Parameters, parameterEntry{placement: at, Component: component, Value: text})
		return err
	}
	for _, l := range d.VHostLimits {
		if err := add(placement{new("limits"), in(l.VHost)}, limitsComponent, l.Limits); err != nil {
			return err
		}
	}
	for _, p := range d.Policies {
		at, value := placement{&p.Name, in(p.VHost)}, policyValue{&p.Pattern, p.ApplyTo, object[table]{table(p.Definition)}, p.Priority}
		if !p.Operator {
			f.Policies = append(f.Policies, policyEntry{placement: at, policyValue: value})
		} else if err := add(at, operatorPolicyComponent, value); err != nil {
			return err
		}
	}
	return nil
}

func (f *definitionsFile) addTopology(d *broker.Definitions, in func(string) string) {
	f.Queues = formsOf(d.Queues, func(q broker.QueueDefinition) queueEntry {
		return queueEntry{
			placement: placement{&q.Name, in(q.VHost)},
			Durable:   new(boolean(q.Durable)), AutoDelete: boolean(q.AutoDelete), Arguments: object[table]{table(q.Arguments)},
		}
	})
	f.Exchanges = formsOf(d.Exchanges, func(x broker.ExchangeDefinition) exchangeEntry {
		return exchangeEntry{
			placement: placement{&x.Name, in(x.VHost)}, Type: &x.Type,
			Durable: new(boolean(x.Durable)), AutoDelete: boolean(x.AutoDelete), Internal: boolean(x.Internal), Arguments: object[table]{table(x.Arguments)},
		}
	})
	f.Bindings = formsOf(d.Bindings, func(b broker.BindingDefinition) bindingEntry {
		return bindingEntry{
			Source: &b.Source, VHost: in(b.VHost), Destination: &b.Destination, DestinationType: destinationType(b.ToExchange),
			Key: b.Key, Arguments: object[table]{table(b.Arguments)},
		}
	})
}
