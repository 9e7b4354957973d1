package broker

import (
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/router"
)

// maxSurveyed bindings and exchanges are copied for a trace, which bounds its time on
// the loop. Any more are left out of its picture, but are routed through all the same.
const maxSurveyed = 100_000

// A Probe is what routing would look at in a message.
type Probe struct {
	Key     string
	Headers codec.Table
}

// Trace returns the routes from an exchange, and which of them a probe would take.
// A probe needs the permissions of a publish. With none, the routes are only listed.
func (v *Visit) Trace(exchange string, probe *Probe) (Trace, error) {
	if probe != nil && len(probe.Key) > codec.MaxShortString {
		return Trace{}, errorf(PreconditionFailed, "the routing key is longer than %d bytes", codec.MaxShortString)
	}
	sv := survey{probe: probe, reached: make(map[*endpoint]bool)}
	if err := v.Do(func(s *Session, _ *Channel) (Wait, error) { return nil, sv.take(s, []byte(exchange)) }); err != nil {
		return Trace{}, err
	}
	return sv.trace(), nil
}

// fill makes a draft of the probe.
func (p *Probe) fill(d *draft, exchange []byte) error {
	d.id, d.notes, d.exchange, d.key = uuid{}, nil, exchange, []byte(p.Key)
	d.cc, d.bcc, d.strictKey = nil, nil, false
	d.edit(&codec.PropertyValues{Headers: p.Headers})
	return d.readCopies()
}

// A survey is a copy of a part of the topology, made on a loop to be sorted off it.
// Of the exchanges and queues that it points to, only what never changes is read later.
type survey struct {
	probe     *Probe
	root      *exchange
	exchanges map[*exchange]*surveyed
	reached   map[*endpoint]bool
	queues    []*Queue
}

type surveyed struct {
	bindings  []binding
	total     int
	alternate *exchange
	delays    bool
}

func (sv *survey) take(s *Session, name []byte) error {
	lp := s.loop
	if sv.probe != nil {
		if err := s.authorizePublish(name); err != nil {
			return err
		} else if err := sv.probe.fill(&lp.draft, name); err != nil {
			return err
		} else if err := s.routeAnew(); err != nil {
			return err
		}
	}
	lp.topology.Lock()
	defer lp.topology.Unlock()
	if sv.root = s.vhost.exchange(name); sv.root == nil {
		return s.vhost.missingExchange(string(name))
	}
	pending := []*exchange{sv.root}
	if sv.probe != nil {
		pending = append(pending, sv.follow(lp)...)
	}
	sv.copyFrom(pending, lp)
	return nil
}

// follow routes the loop's draft, again, now that the topology is held still. It
// returns the exchanges on the way.
func (sv *survey) follow(lp *Loop) (exchanges []*exchange) {
	lp.route(sv.root)
	sv.reached[&sv.root.endpoint] = true
	for _, dest := range lp.matches.List() {
		if e := lp.broker.endpoints[dest]; e.exchange != nil {
			sv.reached[e], exchanges = true, append(exchanges, e.exchange)
		}
	}
	for _, q := range lp.parcel.queues {
		if q.delays == nil {
			sv.reached[&q.endpoint], sv.queues = true, append(sv.queues, q)
		}
	}
	return exchanges
}

// copyFrom copies exchanges, and then those that they lead to.
func (sv *survey) copyFrom(pending []*exchange, lp *Loop) {
	sv.exchanges = make(map[*exchange]*surveyed)
	for room := maxSurveyed; len(pending) > 0 && room > 0; pending = pending[1:] {
		x := pending[0]
		if sv.exchanges[x] != nil {
			continue
		}
		c := &surveyed{total: len(x.bindings), bindings: make([]binding, 0, min(len(x.bindings), room))}
		c.delays = sv.reached[&x.endpoint] && x.delayed != nil && delayOf(&lp.draft.decoded) > 0
		for bd := range x.bindings {
			if len(c.bindings) == room {
				break
			} else if c.bindings = append(c.bindings, bd); bd.target.exchange != nil {
				pending = append(pending, bd.target.exchange)
			}
		}
		if sv.reached[&x.endpoint] && x.takesNames() {
			c.imply(x, lp)
		}
		if x.alternate != nil {
			if c.alternate = x.vhost.exchange(x.alternate); c.alternate != nil {
				pending = append(pending, c.alternate)
			}
		}
		sv.exchanges[x], room = c, room-1-len(c.bindings)
	}
}

// imply adds the bindings by name that the loop's draft matches, which no list holds.
func (c *surveyed) imply(x *exchange, lp *Loop) {
	var named router.Matches
	x.vhost.byName.matcher.match(&lp.draft, &named)
	for _, dest := range named.List() {
		target := lp.broker.endpoints[dest]
		c.bindings, c.total = append(c.bindings, binding{source: x, target: target, key: target.queue.spec.Name}), c.total+1
	}
}
