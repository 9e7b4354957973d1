package broker

import (
	"strconv"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/router"
)

// A matcher is a type of exchange: it says what of a binding and of a message
// goes to which router.
type matcher interface {
	check(key string, arguments codec.Table) error
	bind(binding)
	unbind(binding)
	match(*draft, *router.Matches)
}

// matchers makes one for each type, from an exchange's arguments.
var matchers = map[string]func(*vhost, codec.Table) matcher{
	"direct":   func(*vhost, codec.Table) matcher { return keyMatcher{router.NewDirect()} },
	"fanout":   func(*vhost, codec.Table) matcher { return fanoutMatcher{keyMatcher{router.NewFanout()}} },
	"topic":    func(*vhost, codec.Table) matcher { return keyMatcher{router.NewTopic()} },
	"headers":  func(*vhost, codec.Table) matcher { return headersMatcher{router.NewHeaders()} },
	ByNameType: newByNameMatcher,
	hashType: func(_ *vhost, arguments codec.Table) matcher {
		m := &hashMatcher{Hash: router.NewHash(), property: string(textArgument(arguments, "hash-property"))}
		m.header = textArgument(arguments, "hash-header")
		return m
	},
}

type keyMatcher struct{ router.Router }

func (keyMatcher) check(string, codec.Table) error { return nil }
func (m keyMatcher) bind(bd binding)               { m.Bind(bd.key, bd.target.dest) }
func (m keyMatcher) unbind(bd binding)             { m.Unbind(bd.key, bd.target.dest) }

func (m keyMatcher) match(d *draft, matches *router.Matches) {
	m.Route(d.key, matches)
	if d.cc != nil || d.bcc != nil {
		for key := range d.copyKeys {
			m.Route(key, matches)
		}
	}
}

type fanoutMatcher struct{ keyMatcher }

func (m fanoutMatcher) match(_ *draft, matches *router.Matches) { m.Route(nil, matches) }

type headersMatcher struct{ *router.Headers }

func (headersMatcher) check(_ string, arguments codec.Table) error {
	return router.CheckHeadersBinding(arguments)
}
func (m headersMatcher) bind(bd binding)   { m.Bind(codec.Table(bd.arguments), bd.target.dest) }
func (m headersMatcher) unbind(bd binding) { m.Unbind(codec.Table(bd.arguments), bd.target.dest) }

func (m headersMatcher) match(d *draft, matches *router.Matches) {
	m.Route(d.decoded.Headers(), matches)
}

const hashType = "x-consistent-hash"

// A hashMatcher hashes the routing key, unless a header or a property is named.
type hashMatcher struct {
	*router.Hash
	header   []byte
	property string
}

func checkHashArguments(name objectName, arguments codec.Table) error {
	for _, argument := range []string{"hash-header", "hash-property"} {
		if err := checkArgument(arguments, argument, name, ofKind(codec.KindString)); err != nil {
			return err
		}
	}
	switch property := textArgument(arguments, "hash-property"); {
	case property == nil:
	case textArgument(arguments, "hash-header") != nil:
		return errorf(PreconditionFailed, "hash-header and hash-property are mutually exclusive")
	case string(property) != "message_id" && string(property) != "correlation_id" && string(property) != "timestamp":
		return errorf(PreconditionFailed, "Unsupported property: %s", property)
	}
	return nil
}

func (*hashMatcher) check(key string, _ codec.Table) error {
	_, err := router.ParseWeight(key)
	return err
}

func (m *hashMatcher) bind(bd binding) {
	weight, _ := router.ParseWeight(bd.key)
	m.Bind(bd.target.stableName(), weight, bd.target.dest)
}

func (m *hashMatcher) unbind(bd binding) {
	weight, _ := router.ParseWeight(bd.key)
	m.Unbind(bd.target.stableName(), weight, bd.target.dest)
}

func (m *hashMatcher) match(d *draft, matches *router.Matches) {
	var digits [24]byte
	value := d.key
	switch {
	case m.property == "message_id":
		value = d.messageID()
	case m.property == "correlation_id":
		value = d.decoded.CorrelationID()
	case m.property == "timestamp":
		value = strconv.AppendUint(digits[:0], d.decoded.Timestamp(), 10)
	case m.header != nil:
		v, _ := d.decoded.Headers().Get(string(m.header))
		if text, ok := v.Bytes(); ok {
			value = text
		} else if n, ok := v.Int(); ok {
			value = strconv.AppendInt(digits[:0], n, 10)
		} else {
			value = codec.Array(digits[:0]).AppendValue(v)
		}
	}
	m.Route(value, matches)
}
