package broker

import (
	"cmp"
	"slices"
)

// Open transactions share half of the memory budget; one message alone may be
// larger. A transaction of up to smallTransactionBytes passes whatever others hold;
// see Overdrawn.
const smallTransactionBytes = 64 << 10

// parcelOverheadBytes is about what a kept message takes beyond its own bytes.
const parcelOverheadBytes = 768

var errNotTransactional = errorf(PreconditionFailed, "channel is not transactional")

// A transaction is what a channel has published and settled since its last
// commit or rollback. Its messages have been routed already.
type transaction struct {
	parcels    []keptParcel
	unroutable []int // those of them to give back
	bytes      int64 // of the share for transactions
	overdrawn  int64 // besides those
	settled    []pendingOutcome
}

type pendingOutcome struct {
	unacked
	outcome Outcome
}

// SelectTransactions makes the channel's publishes and acks wait for Commit.
func (ch *Channel) SelectTransactions() error {
	if ch.confirms != nil {
		return errorf(PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx = new(transaction)
	}
	return nil
}

// charge takes memory for another message.
func (tx *transaction) charge(s *Session, size int64) error {
	sh := &s.loop.broker.budget.transactions
	switch used := sh.used.Load(); {
	case used == 0 || sh.admits(s.transactionBytes, size):
		sh.used.Add(size)
		tx.bytes, s.transactionBytes = tx.bytes+size, s.transactionBytes+size
	case tx.bytes+tx.overdrawn+size <= smallTransactionBytes:
		tx.overdrawn, s.overdrawnBytes = tx.overdrawn+size, s.overdrawnBytes+size
	default:
		return errorf(PreconditionFailed, "open transactions take %d bytes of %d, which is half of the memory budget, "+
			"and a connection's may take no more than is left", used, sh.limit)
	}
	return nil
}

func (tx *transaction) refund(s *Session) {
	s.loop.broker.budget.transactions.used.Add(-tx.bytes)
	s.transactionBytes -= tx.bytes
	s.overdrawnBytes -= tx.overdrawn
}

func (tx *transaction) publish(s *Session, p *parcel, unroutable bool) error {
	if err := tx.charge(s, int64(len(p.Envelope)+len(p.Body)+8*len(p.queues)+parcelOverheadBytes)); err != nil {
		return err
	}
	if unroutable {
		tx.unroutable = append(tx.unroutable, len(tx.parcels))
	}
	tx.parcels = append(tx.parcels, s.loop.keep(p))
	return nil
}

// sortSettled puts each run of one outcome in the order of delivery, as RabbitMQ does.
func (tx *transaction) sortSettled() {
	for rest := tx.settled; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].outcome == rest[0].outcome {
			n++
		}
		slices.SortFunc(rest[:n], func(a, b pendingOutcome) int { return cmp.Compare(a.tag, b.tag) })
		rest = rest[n:]
	}
}

// Commit carries out the transaction. When the wait is over, all of it is safe,
// and the result says whether every queue took its messages.
func (ch *Channel) Commit() (Wait, func() error, error) {
	if ch.tx == nil {
		return nil, nil, errNotTransactional
	}
	lp, tx := ch.session.loop, *ch.tx
	*ch.tx = transaction{}
	var synced Wait
	var failure error
	written := lp.afterBlobs(tx.parcels, func() {
		var batch uint64
		for _, i := range tx.unroutable {
			if !ch.silent {
				ch.giveBack(&tx.parcels[i].parcel)
			}
		}
		for i := range tx.parcels {
			p := &tx.parcels[i]
			p.Time = lp.nowMs
			b, refused := lp.enqueue(&p.parcel)
			if batch = max(batch, b); refused {
				failure = errorf(PreconditionFailed, "partial tx completion")
			}
			if p.release(); len(lp.turnedAway) > 0 {
				lp.Deliver() // so that what it refuses is dead-lettered before what dies later
			}
		}
		tx.refund(ch.session)
		lp.Deliver() // what has just been published meets its fate before what is settled
		lp.settling.batch = 0
		tx.sortSettled()
		for i := range tx.settled {
			lp.settling.add(&tx.settled[i].unacked, tx.settled[i].outcome, lp)
		}
		lp.settling.apply(lp)
		ch.chargeUnacked()
		synced = lp.broker.untilSynced(max(batch, lp.settling.batch))
	})
	result := func() error { return failure }
	if written == nil {
		return synced, result, nil
	}
	written = ch.session.notingAlarms(written)
	return func() bool { return written() && (synced == nil || synced()) }, result, nil
}

// Rollback drops the transaction's publishes, and makes what it settled unacked again.
func (ch *Channel) Rollback() error {
	tx, u := ch.tx, &ch.unacked
	if tx == nil {
		return errNotTransactional
	}
	for i := range tx.parcels {
		tx.parcels[i].release()
	}
	tx.refund(ch.session)
	if len(tx.settled) > 0 {
		u.compact()
		for _, pending := range tx.settled {
			u.entries = append(u.entries, pending.unacked)
		}
		slices.SortFunc(u.entries, func(a, b unacked) int { return cmp.Compare(a.tag, b.tag) })
		u.count = len(u.entries)
	}
	*tx = transaction{}
	ch.chargeUnacked()
	return nil
}
