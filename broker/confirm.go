package broker

import (
	"slices"

	"github.com/leveretmq/leveret/segment"
)

// A confirmState is a channel's progress in confirming. Confirms go out in order,
// so one frame covers all that a sync has made safe.
type confirmState struct {
	published, confirmed uint64
	holds                []hold         // oldest first
	refused              segment.Ranges // tags, oldest first
	fresh, held          bool           // which of its loop's lists the channel is in
}

// A hold keeps the publishes from a tag on unconfirmed until the journal has got so far.
type hold struct {
	tag uint64
	progress
}

// progress is the newest journal batches that are written, and that are synced.
type progress struct{ written, synced uint64 }

func (p progress) reaches(other progress) bool {
	return p.written >= other.written && p.synced >= other.synced
}

func (q *Queue) isQuorum() bool { return q.quorum }

// SelectConfirms makes the channel confirm each publish from now on, once it is safe.
func (ch *Channel) SelectConfirms() error {
	if ch.tx != nil {
		return errorf(PreconditionFailed, "cannot switch from tx to confirm mode")
	}
	if ch.confirms == nil {
		ch.confirms = new(confirmState)
	}
	return nil
}

// A confirmQueue is the channels of a loop that are owed confirms.
type confirmQueue struct {
	fresh                      []*Channel // have published in this batch
	held                       []*Channel // wait for the journal
	wanted, requested, reached progress
}

func (cq *confirmQueue) pending() bool { return len(cq.held) > 0 || !cq.reached.reaches(cq.wanted) }

// add counts a publish, which is confirmed when a journal batch is synced or, if it
// is early, written. For 0 that is now.
func (cq *confirmQueue) add(ch *Channel, batch uint64, refused, early bool) {
	c := ch.confirms
	if c.published++; refused {
		c.refused.Add(c.published)
	}
	needed := progress{batch, batch}
	if early {
		needed.synced = 0
	}
	if n := len(c.holds); batch != 0 && (n == 0 || !c.holds[n-1].reaches(needed)) {
		c.holds = append(c.holds, hold{c.published, needed})
		cq.wanted = progress{max(cq.wanted.written, needed.written), max(cq.wanted.synced, needed.synced)}
	}
	if !c.fresh {
		c.fresh, cq.fresh = true, append(cq.fresh, ch)
	}
}

func (cq *confirmQueue) send(store *segment.Store) {
	if cq.wanted != cq.requested || len(cq.fresh) > 0 && store.Regrouping() {
		store.Want(cq.wanted.written, cq.wanted.synced)
		cq.requested = cq.wanted
	}
	if reached := (progress{store.Written(), store.Synced()}); reached != cq.reached {
		cq.reached = reached
		cq.held = slices.DeleteFunc(cq.held, func(ch *Channel) bool {
			ch.confirms.held = ch.confirm(reached)
			return !ch.confirms.held
		})
	}
	for _, ch := range cq.fresh {
		c := ch.confirms
		if c.fresh = false; !c.held && ch.confirm(cq.reached) {
			c.held, cq.held = true, append(cq.held, ch)
		}
	}
	cq.fresh = emptied(cq.fresh)
}

// confirm sends the confirm that is due, and reports whether more are held.
func (ch *Channel) confirm(reached progress) bool {
	c, n := ch.confirms, 0
	for n < len(c.holds) && reached.reaches(c.holds[n].progress) {
		n++
	}
	c.holds = slices.Delete(c.holds, 0, n)
	safe := c.published
	if len(c.holds) > 0 {
		safe = c.holds[0].tag - 1
	}
	// Refusals keep their place too: some clients let a later confirm overrule an early one.
	for n = 0; n < len(c.refused) && c.refused[n].First <= safe; n++ {
		r := &c.refused[n]
		ch.answer(r.First-1, false)
		ch.answer(min(r.Last, safe), true)
		if r.Last > safe {
			r.First = safe + 1
			break
		}
	}
	c.refused = slices.Delete(c.refused, 0, n)
	ch.answer(safe, false)
	return len(c.holds) > 0
}

func (ch *Channel) answer(tag uint64, refused bool) {
	if c := ch.confirms; tag > c.confirmed {
		if !ch.silent {
			ch.sink.Confirm(tag, tag-c.confirmed, refused)
		}
		if !refused {
			ch.count(Confirmed, int(tag-c.confirmed))
		}
		c.confirmed = tag
	}
}

// Confirming reports whether any publish on the loop has yet to be confirmed.
func (lp *Loop) Confirming() bool {
	return len(lp.confirms.fresh)+len(lp.confirms.held)+lp.blobWrites > 0
}
