package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
)

// maxUnknownKeys are reported, each once for its list.
const maxUnknownKeys = 100

// clusterParameters describe a RabbitMQ cluster, and change nothing in it.
var clusterParameters = []string{"cluster_name", "cluster_tags", "internal_cluster_id", "imported_definition_hash_value"}

// ReadDefinitions reads a file in RabbitMQ's format. If it is given the name of a
// virtual host, it puts everything there, and leaves out users and their rights.
// An error gives the line and the cause, and quotes no value.
func ReadDefinitions(file io.Reader, vhost string) (*broker.Definitions, error) {
	text, err := readDocument(file)
	if err != nil {
		return nil, err
	}
	var f definitionsFile
	if err := json.Unmarshal(text, &f); err != nil {
		return nil, text.explain(err)
	}
	if f.Users == nil && f.VHosts == nil && f.Permissions == nil && f.TopicPermissions == nil && f.GlobalParameters == nil &&
		f.Parameters == nil && f.Policies == nil && f.Queues == nil && f.Exchanges == nil && f.Bindings == nil && len(f.Unknown) > 0 {
		return nil, errors.New(`these are not definitions: there is no list such as "queues" or "users" at the top`)
	}
	r := &definitionsReader{text: text, into: vhost, fallback: f.VHostName, unknown: make(map[string]bool)}
	r.noteUnknown(f.Unknown)
	if vhost == "" {
		r.readAccess(&f)
	} else if len(f.Users)+len(f.VHosts)+len(f.Permissions)+len(f.TopicPermissions)+len(f.GlobalParameters) > 0 {
		r.Ignored = append(r.Ignored, "users, virtual hosts, permissions and global parameters are no part of an import into one virtual host")
	}
	readList(r, "parameters", f.Parameters, r.parameter)
	readList(r, "policies", f.Policies, func(e policyEntry) {
		r.noteUnknown(e.Unknown)
		r.policy(e.placement, e.policyValue, false)
	})
	readList(r, "exchanges", f.Exchanges, r.exchange)
	readList(r, "queues", f.Queues, r.queue)
	readList(r, "bindings", f.Bindings, r.binding)
	if r.err != nil {
		return nil, r.err
	}
	return &r.Definitions, nil
}

// A definitionsReader turns a file's entries into the broker's terms.
type definitionsReader struct {
	broker.Definitions
	text           document
	into, fallback string // the virtual host of every entry, and of those that name none
	list           string // and index say which entry is being read
	index          int
	unknown        map[string]bool
	err            error // the first
}

func readList[E any](r *definitionsReader, list string, entries []E, read func(E)) {
	for r.list, r.index = list, 0; r.index < len(entries) && r.err == nil; r.index++ {
		read(entries[r.index])
	}
}

func (r *definitionsReader) fail(format string, args ...any) {
	if at := jsontext.Pointer("").AppendToken(r.list).AppendToken(strconv.Itoa(r.index)); r.err == nil {
		r.err = r.text.errorAt(r.text.offsetOf(at), "%s %s", describePointer(at), fmt.Sprintf(format, args...))
	}
}

func (r *definitionsReader) required(key string, value *string) string {
	if value == nil {
		r.fail("has no %q", key)
		return ""
	}
	return *value
}

func (r *definitionsReader) vhost(named string) string {
	vhost := cmp.Or(r.into, named, r.fallback)
	if vhost == "" {
		r.fail(`has no "vhost"; the file of one virtual host is imported into one`)
	}
	return vhost
}

// noteUnknown does not refuse a key, since later releases add their own.
func (r *definitionsReader) noteUnknown(keys unknownKeys) {
	if len(keys) == 0 {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		sentence := fmt.Sprintf("the key %.100q in %s is unknown", key, cmp.Or(r.list, "the file"))
		if !r.unknown[sentence] && len(r.unknown) < maxUnknownKeys {
			r.unknown[sentence], r.Ignored = true, append(r.Ignored, sentence)
		}
	}
}

func (r *definitionsReader) readAccess(f *definitionsFile) {
	if f.VHostName != "" {
		v := vhostEntry{Name: &f.VHostName, Metadata: *cmp.Or(f.Metadata, new(object[metadataEntry]))}
		r.virtualHost(v)
	}
	readList(r, "users", f.Users, r.user)
	readList(r, "vhosts", f.VHosts, r.virtualHost)
	readList(r, "permissions", f.Permissions, func(e permissionEntry) {
		r.noteUnknown(e.Unknown)
		r.Permissions = append(r.Permissions, broker.Permission{
			User: r.required("user", e.User), VHost: r.required("vhost", e.VHost),
			Configure: r.required("configure", e.Configure), Write: r.required("write", e.Write), Read: r.required("read", e.Read),
		})
	})
	readList(r, "topic_permissions", f.TopicPermissions, func(e permissionEntry) {
		r.noteUnknown(e.Unknown)
		r.TopicPermissions = append(r.TopicPermissions, broker.TopicPermission{
			User: r.required("user", e.User), VHost: r.required("vhost", e.VHost),
			Exchange: r.required("exchange", e.Exchange), Write: r.required("write", e.Write), Read: r.required("read", e.Read),
		})
	})
	readList(r, "global_parameters", f.GlobalParameters, func(e parameterEntry) {
		if name := r.required("name", e.Name); slices.Contains(clusterParameters, name) {
			r.Ignored = append(r.Ignored, fmt.Sprintf("global parameter '%s' means nothing on one node", name))
		} else {
			r.Unsupported = append(r.Unsupported, fmt.Sprintf("global parameter '%.255s': global parameters are not supported", name))
		}
	})
}

func (r *definitionsReader) user(e userEntry) {
	r.noteUnknown(e.Unknown)
	if e.Password != "" && e.PasswordHash != "" {
		r.fail(`has both "password" and "password_hash"`)
	}
	hash, err := hashText(e.Algorithm, e.PasswordHash)
	if err != nil { // the broker names it, and leaves out what needs the user
		hash = strings.ReplaceAll(e.Algorithm, ":", " ") + ":" + e.PasswordHash
	}
	spec := broker.UserSpec{Name: r.required("name", e.Name), PasswordHash: hash, Tags: e.Tags, Limits: e.Limits.value}
	r.Users = append(r.Users, broker.UserDefinition{UserSpec: spec, Password: e.Password})
}

func (r *definitionsReader) virtualHost(e vhostEntry) {
	r.noteUnknown(e.Unknown)
	inner := e.Metadata.value
	spec := broker.VHostSpec{
		Name: r.required("name", e.Name), Description: cmp.Or(inner.Description, e.Description), Tags: inner.Tags,
		DefaultQueueType: cmp.Or(queueType(inner.DefaultQueueType), queueType(e.DefaultQueueType)),
	}
	if len(spec.Tags) == 0 {
		spec.Tags = e.Tags
	}
	if inner.Protected || e.Protected {
		r.Unsupported = append(r.Unsupported, fmt.Sprintf("the protection of vhost '%.255s' from deletion: it is not supported", spec.Name))
	}
	if r.VHosts = append(r.VHosts, spec); len(e.Limits.value) > 0 {
		r.VHostLimits = append(r.VHostLimits, broker.VHostLimits{VHost: spec.Name, Limits: e.Limits.value})
	}
}

func (r *definitionsReader) parameter(e parameterEntry) {
	r.noteUnknown(e.Unknown)
	decode := func(into any) {
		if e.Value == nil {
			r.fail(`has no "value"`)
		} else if err := json.Unmarshal(e.Value, into); err != nil {
			r.fail(`has a wrong "value": %s`, describeMismatch(err))
		}
	}
	switch e.Component {
	case "":
		r.fail(`has no "component"`)
	case limitsComponent:
		var limits object[broker.Limits]
		decode(&limits)
		r.VHostLimits = append(r.VHostLimits, broker.VHostLimits{VHost: r.vhost(e.VHost), Limits: limits.value})
	case policyComponent, operatorPolicyComponent:
		var policy object[policyValue]
		decode(&policy)
		r.policy(e.placement, policy.value, e.Component == operatorPolicyComponent)
	default: // its value may hold a password
		r.Unsupported = append(r.Unsupported, fmt.Sprintf("%.255s '%.255s' in vhost '%.255s': parameters of this kind, such as shovels "+
			"and federation upstreams, are not supported", e.Component, r.required("name", e.Name), r.vhost(e.VHost)))
	}
}

func (r *definitionsReader) policy(at placement, p policyValue, operator bool) {
	r.Policies = append(r.Policies, broker.Policy{
		Name: r.required("name", at.Name), VHost: r.vhost(at.VHost), Operator: operator,
		Pattern: r.required("pattern", p.Pattern), ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: codec.Table(p.Definition.value),
	})
}

func durable(f *boolean) bool { return f == nil || bool(*f) }

func (r *definitionsReader) exchange(e exchangeEntry) {
	r.noteUnknown(e.Unknown)
	spec := broker.ExchangeSpec{
		Name: r.required("name", e.Name), Type: r.required("type", e.Type),
		Durable: durable(e.Durable), AutoDelete: bool(e.AutoDelete), Internal: bool(e.Internal),
	}
	r.Exchanges = append(r.Exchanges, broker.ExchangeDefinition{VHost: r.vhost(e.VHost), ExchangeSpec: spec, Arguments: codec.Table(e.Arguments.value)})
}

func (r *definitionsReader) queue(e queueEntry) {
	r.noteUnknown(e.Unknown)
	var arguments codec.Table
	typ := queueType(e.Type)
	for name, v := range codec.Table(e.Arguments.value).All() {
		if text, isText := v.Bytes(); isText && string(name) == "x-queue-type" {
			typ = cmp.Or(queueType(string(text)), typ)
		} else {
			arguments = arguments.AppendValue(string(name), v)
		}
	}
	if typ != "" {
		arguments = arguments.AppendString("x-queue-type", typ)
	}
	r.Queues = append(r.Queues, broker.QueueDefinition{
		Name: r.required("name", e.Name), VHost: r.vhost(e.VHost), Durable: durable(e.Durable), AutoDelete: bool(e.AutoDelete), Arguments: arguments,
	})
}

func (r *definitionsReader) binding(e bindingEntry) {
	r.noteUnknown(e.Unknown)
	spec := broker.BindingSpec{
		Source: r.required("source", e.Source), Destination: r.required("destination", e.Destination), Key: e.Key,
		Arguments: codec.Table(e.Arguments.value), ToExchange: e.DestinationType == "exchange",
	}
	if !spec.ToExchange && e.DestinationType != "queue" {
		r.fail(`needs a "destination_type" of "queue" or "exchange"`)
	}
	r.Bindings = append(r.Bindings, broker.BindingDefinition{VHost: r.vhost(e.VHost), BindingSpec: spec})
}
