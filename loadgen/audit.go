package loadgen

import (
	"fmt"
	"slices"
)

// An audit is what is left to prove of the messages that were published before
// the broker's last restart: that each confirmed one has arrived, or still does.
// They may come again and in any order. Later ones are checked as usual.
type audit struct {
	owed      map[place]struct{}
	recovered uint64   // how many were owed, and have come
	before    []uint64 // by publisher and lane: how many were published before the restart
}

// openAudit writes off what a restart may lose, and lists what it may not.
func (l *ledger) openAudit(publishers []*publisher) {
	if l.audit == nil {
		l.audit = &audit{owed: map[place]struct{}{}, before: make([]uint64, len(l.sent))}
	}
	for _, p := range publishers {
		l.oweConfirmed(p)
		p.answered.addBelow(p.sent)
	}
	for i, sent := range l.sent {
		at := place{publisher: i / len(l.lanes), lane: l.lanes[i%len(l.lanes)]}
		for range l.copies {
			l.seen[l.stream(at)] = seqSet{next: sent}
			copy(l.passesOf(at), slices.Repeat([]uint64{sent}, l.workload.relayPasses()))
			copy(l.roundsOf(l.stream(at)), slices.Repeat([]seqSet{{next: sent}}, l.workload.Requeues))
			at.queue++
		}
	}
	copy(l.audit.before, l.sent)
	l.settled = l.expected - uint64(len(l.audit.owed))
}

// oweConfirmed lists the persistent messages that p has had confirmed since the
// restart before, and that were not delivered.
func (l *ledger) oweConfirmed(p *publisher) {
	sequences := slices.Clone(l.audit.before[p.index*len(l.lanes):][:len(l.lanes)])
	var first uint64
	for _, n := range sequences {
		first += n
	}
	routes := p.topology.routes
	for n := first; n < p.sent && l.workload.Persistent; n++ {
		lane := routes[(uint64(p.firstRoute)+n)%uint64(len(routes))].lane
		at := place{p.index, l.lanes[lane], sequences[lane]}
		sequences[lane]++
		for range l.copies {
			if p.answered.has(n) && !l.seen[l.stream(at)].has(at.sequence) {
				l.audit.owed[at] = struct{}{}
			}
			at.queue++
		}
	}
}

// audits takes the delivery of a message in that lane if it was published before
// the restart, and otherwise reports false.
func (l *ledger) audits(c *cursor, p place, lane int) bool {
	a := l.audit
	if p.sequence >= a.before[p.publisher*len(l.lanes)+lane] {
		return false
	}
	c.requeues = false
	if _, owed := a.owed[p]; owed && !c.relays {
		delete(a.owed, p)
		a.recovered++
		l.delivered++
		l.settled++
	}
	return true
}

// firstOwed names a message that the audit still waits for.
func (l *ledger) firstOwed() (missing *Fault) {
	for p := range l.audit.owed {
		if missing == nil || p.sequence < missing.Sequence {
			missing = l.fault(Lost, p, fmt.Sprintf("%d confirmed messages did not outlast the restart", len(l.audit.owed)))
		}
	}
	return missing
}
