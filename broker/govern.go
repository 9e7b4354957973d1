package broker

import (
	"maps"
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/meta"
)

// governedPerLock exchanges get new policies in one hold of the topology lock.
const governedPerLock = 1024

// governors are the policies of one queue or exchange. Either may be nil.
type governors struct{ policy, operator *policy }

// governing finds the policies of an object. The default exchange has none.
func (l policyList) governing(name string, kind target) (g governors) {
	for _, p := range l {
		chosen := &g.policy
		if p.Operator {
			chosen = &g.operator
		}
		if *chosen == nil && name != "" && p.matches(name, kind) {
			*chosen = p
		}
	}
	return g
}

// definition is the two policies as one. The stricter number counts, and any other
// value of the operator's.
func (g governors) definition() codec.Table {
	switch {
	case g.policy == nil && g.operator == nil:
		return nil
	case g.operator == nil:
		return g.policy.Definition
	case g.policy == nil:
		return g.operator.Definition
	}
	var merged codec.Table
	for key, v := range g.operator.Definition.All() {
		if n := stricter(intArgument(g.policy.Definition, string(key)), intArgument(g.operator.Definition, string(key))); isInteger(v) && n != none {
			v = codec.IntValue(n)
		}
		merged = merged.AppendValue(string(key), v)
	}
	for key, v := range g.policy.Definition.All() {
		if _, overruled := g.operator.Definition.Get(string(key)); !overruled {
			merged = merged.AppendValue(string(key), v)
		}
	}
	return merged
}

// AppliedPolicies names the policies of a queue or an exchange, where it has them.
type AppliedPolicies struct {
	Policy, OperatorPolicy string
	Definition             codec.Table // of both together
}

func (g governors) applied() AppliedPolicies {
	applied := AppliedPolicies{Definition: g.definition()}
	if g.policy != nil {
		applied.Policy = g.policy.Name
	}
	if g.operator != nil {
		applied.OperatorPolicy = g.operator.Name
	}
	return applied
}

func (q *Queue) target() target {
	switch {
	case q.hidden():
		return 0
	case q.quorum:
		return quorumQueues
	}
	return classicQueues
}

// setTerms puts the queue under policies. Its mutex is held, unless it is new.
func (q *Queue) setTerms(g governors) {
	expiresMs := q.expiresMs
	q.governors, q.terms = g, q.settings.terms(g.definition())
	q.prompt = q.prompt || q.delays != nil
	q.ackTimeoutMs.Store(q.consumerTimeoutMs)
	q.stirred.Store(true)
	if q.expiresMs != expiresMs {
		q.usedAt = 0 // its uses may not have been noted, so the time starts over
	}
}

// setTerms puts the exchange under policies. The topology lock is held.
func (x *exchange) setTerms(g governors) {
	if x.governors, x.alternate = g, textArgument(x.arguments, "alternate-exchange"); x.alternate == nil {
		x.alternate = textArgument(g.definition(), "alternate-exchange")
	}
}

// policyChanges has, for each virtual host, the policies that have come or gone.
// Only what one of those matches can have other policies than before.
type policyChanges map[*vhost]policyList

func (c policyChanges) put(v *vhost, p *policy) meta.Change {
	if old := v.policies.find(p.Name, p.Operator); old != nil {
		c[v] = append(c[v], old)
	}
	v.policies, c[v] = v.policies.with(p), append(c[v], p)
	return p.put()
}

// govern is administer for a change of policies. New objects get those at once.
// Once they are stored, it takes them to the others, one by one and on the caller's
// goroutine, so that no loop waits for the patterns to be tried.
func (b *Broker) govern(change func(policyChanges) ([]meta.Change, error)) error {
	b.access.governing.Lock()
	defer b.access.governing.Unlock()
	changes := make(policyChanges)
	if err := b.administer(func() ([]meta.Change, error) { return change(changes) }); err != nil {
		return err
	}
	for v, changed := range changes {
		b.lockTopology()
		queues := slices.AppendSeq(make([]*Queue, 0, len(v.queues)), maps.Values(v.queues))
		exchanges := slices.Collect(maps.Values(v.exchanges))
		b.unlockTopology()
		for _, q := range queues {
			if changed.governing(q.spec.Name, q.target()) != (governors{}) {
				q.govern(v.policies.governing(q.spec.Name, q.target()))
			}
		}
		exchanges = slices.DeleteFunc(exchanges, func(x *exchange) bool { return changed.governing(x.Name, allExchanges) == governors{} })
		for some := range slices.Chunk(exchanges, governedPerLock) {
			v.governExchanges(some)
		}
	}
	return nil
}

func (q *Queue) govern(g governors) {
	q.mu.Lock()
	due := q.governors != g
	if due {
		q.setTerms(g)
		due = q.ready() > 0 || q.expiresMs != none
	}
	q.mu.Unlock()
	if due {
		q.wake()
	}
}

func (v *vhost) governExchanges(exchanges []*exchange) {
	chosen := make([]governors, len(exchanges))
	for i, x := range exchanges {
		chosen[i] = v.policies.governing(x.Name, allExchanges)
	}
	v.broker.lockTopology()
	defer v.broker.unlockTopology()
	for i, x := range exchanges {
		x.setTerms(chosen[i])
	}
}
