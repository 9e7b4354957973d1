package broker

import "bytes"

// A lastRoute says whose queues are still in the loop's parcel. Publishers mostly
// send runs of messages to one address, and only the first of those is routed.
type lastRoute struct {
	session       *Session // nil if the parcel's queues cannot be used again
	version       uint64
	exchange, key []byte
	flow          *flow // of the exchange that a client has last published to
}

func (lp *Loop) forgetRoute() {
	lp.parcel.queues, lp.lastRoute.session, lp.draft.byContent = lp.parcel.queues[:0], nil, false
}

// route routes the loop's draft for a publisher.
func (s *Session) route() error {
	lp := s.loop
	d, last, version := &lp.draft, &lp.lastRoute, lp.broker.topologyVersion.Load()
	if last.session == s && last.version == version && d.cc == nil && d.bcc == nil &&
		bytes.Equal(last.key, d.key) && bytes.Equal(last.exchange, d.exchange) {
		return nil
	}
	if err := s.routeAnew(); err != nil {
		return err
	}
	if !d.byContent && d.cc == nil && d.bcc == nil {
		last.session, last.version = s, version
		last.exchange, last.key = append(last.exchange[:0], d.exchange...), append(last.key[:0], d.key...)
	}
	return nil
}

func (s *Session) routeAnew() error {
	lp := s.loop
	lp.topology.Lock()
	defer lp.topology.Unlock()
	x := s.vhost.exchange(lp.draft.exchange)
	if x == nil || x.Internal {
		return s.refuseTarget(x)
	}
	if lp.draft.strictKey && !x.takesNames() {
		if err := checkKey(lp.draft.key, false); err != nil {
			return err
		}
	}
	if x.byTopic {
		if err := s.authorizeTopic(mayWrite, x.Name, lp.draft.key); err != nil {
			return err
		}
		for key := range lp.draft.copyKeys {
			if err := s.authorizeTopic(mayWrite, x.Name, key); err != nil {
				return err
			}
		}
	}
	lp.lastRoute.flow = x.throughput.flowOf(lp)
	lp.route(x)
	return nil
}

// route leaves the queues that the draft reaches from an exchange in the loop's
// parcel. Exchanges join the matches as queues do, so each is visited once, and a
// cycle ends. A share of the topology lock is held.
func (lp *Loop) route(x *exchange) {
	p, matches := &lp.parcel, &lp.matches
	lp.forgetRoute()
	matches.Reset()
	x.route(&lp.draft, matches)
	for i := 0; i < len(matches.List()); i++ { //nolint:intrange // the list grows
		if e := lp.broker.endpoints[matches.List()[i]]; e.exchange != nil {
			e.exchange.route(&lp.draft, matches)
		} else if e.queue.routable.Load() {
			p.queues = append(p.queues, e.queue)
		}
	}
}
