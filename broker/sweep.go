package broker

// settlesPerTurn deliveries are settled, and removalsPerTurn exclusive queues
// deleted, in one turn of a loop, so that its other sessions go on.
const (
	settlesPerTurn  = 16 << 10
	removalsPerTurn = 512
)

// A sweep settles more deliveries than one turn should, oldest first.
type sweep struct {
	upTo    uint64 // the last tag, or 0 if no sweep is under way
	outcome Outcome
	posted  bool // the loop will go on with it
}

// settleUpTo settles the entries before an index, or makes a start on them.
func (ch *Channel) settleUpTo(to int, outcome Outcome, tx *transaction) {
	u := &ch.unacked
	if to-u.start <= settlesPerTurn || tx != nil {
		ch.settle(u.start, to, outcome, tx)
		return
	}
	upTo := u.entries[to-1].tag
	for ch.sweep.upTo != 0 { // the caller has not waited for Settling
		ch.sweepOn()
	}
	ch.sweep.upTo, ch.sweep.outcome = upTo, outcome
	ch.sweepOn()
}

// Settling returns the wait for the rest of a Settle or a RequeueAll of very many
// deliveries. The channel's next request should come after it.
func (ch *Channel) Settling() Wait {
	if ch.sweep.upTo == 0 {
		return nil
	}
	return func() bool { return ch.sweep.upTo == 0 }
}

func (ch *Channel) sweepOn() {
	u, sw, lp := &ch.unacked, &ch.sweep, ch.session.loop
	to := u.from(sw.upTo + 1)
	if to-u.start <= settlesPerTurn || lp.broker.stopping.Load() {
		sw.upTo = 0
	} else if to = u.start + settlesPerTurn; !sw.posted {
		sw.posted = true
		lp.Post(func() {
			if sw.posted = false; sw.upTo != 0 {
				ch.sweepOn()
			}
		})
	}
	ch.settle(u.start, to, sw.outcome, nil)
	lp.settling.apply(lp)
}

// abandonAll requeues the deliveries of a channel that closes, after what its client
// has settled.
func (ch *Channel) abandonAll() {
	u, lp := &ch.unacked, ch.session.loop
	if ch.sweep.upTo != 0 {
		ch.sweepOn()
	}
	if ch.sweep.upTo == 0 {
		ch.settleUpTo(len(u.entries), abandon, nil)
	}
	if lp.settling.apply(lp); ch.sweep.upTo != 0 {
		lp.Await(ch.Settling(), ch.abandonAll)
		return
	}
	u.entries, u.start, ch.deadlines = nil, 0, nil
	ch.chargeUnacked()
}

// removeOwned deletes the exclusive queues of a session that has closed.
func (s *Session) removeOwned() {
	b := s.loop.broker
	b.lockTopology()
	defer b.unlockTopology()
	r, removed := removal{loop: s.loop}, 0
	for q := range s.owned {
		if removed++; removed > removalsPerTurn && !b.stopping.Load() {
			s.loop.Post(s.removeOwned)
			break
		}
		_, _ = r.queue(q, nil)
	}
	r.commit()
}
