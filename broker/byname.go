package broker

import (
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/router"
)

// ByNameType is the type of exchange that delivers to the queue that a routing key
// names, as the default exchange does.
const ByNameType = "x-by-name"

// A byNameMatcher needs no bindings. Those that it has match as in a direct exchange.
type byNameMatcher struct {
	keyMatcher
	names matcher // the default exchange's
}

func newByNameMatcher(v *vhost, _ codec.Table) matcher {
	return byNameMatcher{keyMatcher{router.NewDirect()}, v.byName.matcher}
}

func (m byNameMatcher) match(d *draft, matches *router.Matches) {
	m.names.match(d, matches)
	m.keyMatcher.match(d, matches)
}

// takesNames reports whether the exchange's routing keys are names of queues.
func (x *exchange) takesNames() bool {
	_, byName := x.matcher.(byNameMatcher)
	return byName || x == x.vhost.byName
}

// authorizeType keeps a user from making a way into every queue, unless it has one.
func (s *Session) authorizeType(typ string, arguments codec.Table) error {
	if matchingType(typ, arguments) != ByNameType {
		return nil
	}
	return s.authorize(mayWrite, s.vhost.exchangeName(""))
}
