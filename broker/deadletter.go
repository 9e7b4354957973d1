package broker

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
)

// An envelope must stay within what storage takes. Past the first of these sizes,
// older entries of x-death lose their routing keys, and past the second they go.
const (
	fullHistoryBytes = segment.MaxEnvelopeBytes / 4
	maxHistoryBytes  = segment.MaxEnvelopeBytes / 2
)

// deathSpace is a loop's scratch space for x-death.
type deathSpace struct {
	entry         codec.Table
	keys, history codec.Array
	routed        bool // the last dead letter reached a queue, if only in a cycle
}

// deadLetter turns the loop's draft into a dead letter from the queue, and routes it.
func (q *Queue) deadLetter(why cause, route *deadLetterRoute, lp *Loop) {
	d := &lp.draft
	values := d.decoded.Values()
	headers := values.Headers
	_, rekeyed := d.notes.Get(noteRekeyed)
	d.cc = d.copies(headers)
	// Only entries that the broker has written since the publish can show a cycle,
	// but a publisher's own still count on.
	trusted := max(intArgument(d.notes, noteDeaths), 0)
	trusted = q.recordDeath(why, values.Expiration, arrayField(headers, "x-death"), trusted, lp)

	h := without(d.headerSpace[:0], headers, "x-death", "x-last-death-exchange", "x-last-death-queue", "x-last-death-reason")
	h = h.AppendArray("x-death", lp.death.history)
	if _, ok := headers.Get("x-first-death-reason"); !ok {
		h = h.AppendValue("x-first-death-exchange", codec.StringValue(d.exchange)).
			AppendString("x-first-death-queue", q.spec.Name).AppendString("x-first-death-reason", why.String())
	}
	d.headerSpace = h.AppendValue("x-last-death-exchange", codec.StringValue(d.exchange)).
		AppendString("x-last-death-queue", q.spec.Name).AppendString("x-last-death-reason", why.String())
	values.Headers, values.Expiration = d.headerSpace, nil
	d.edit(&values)

	d.exchange, d.timed = route.deadLetterExchange, false
	d.notes = d.noteSpace[:0].AppendInt(noteDeaths, trusted)
	if route.deadLetterKey != nil {
		rekeyed = rekeyed || len(d.cc) > 0
		d.key, d.cc, d.bcc = route.deadLetterKey, nil, nil
	} else if d.bcc != nil {
		d.notes = d.notes.AppendArray(noteBCC, d.bcc)
	}
	if rekeyed {
		d.notes = d.notes.AppendInt(noteRekeyed, 1)
	}
	d.noteSpace = d.notes
	lp.routeFrom(q.vhost, d.exchange)
	lp.death.routed = len(lp.parcel.queues) > 0
	lp.parcel.queues = slices.DeleteFunc(lp.parcel.queues, func(target *Queue) bool {
		return closesCycle(lp.death.history, trusted, target.spec.Name)
	})
}

// copies returns the CC keys of a stored message. A dead-letter routing key
// replaces them for good, although the header stays.
func (d *draft) copies(headers codec.Table) codec.Array {
	if _, rekeyed := d.notes.Get(noteRekeyed); rekeyed {
		return nil
	}
	return arrayField(headers, "CC")
}

// recordDeath leaves the new x-death in the loop's death space, newest entry
// first, and returns how many of its leading entries are the broker's own.
func (q *Queue) recordDeath(why cause, expiration []byte, history codec.Array, trusted int64, lp *Loop) int64 {
	space, repeated, i := &lp.death, int64(none), int64(0)
	for v := range history.All() {
		entry, _ := v.Table()
		if string(textArgument(entry, "queue")) == q.spec.Name && string(textArgument(entry, "reason")) == why.String() {
			space.entry = without(space.entry[:0].AppendInt("count", max(intArgument(entry, "count"), 0)+1), entry, "count")
			repeated = i
			break
		}
		i++
	}
	if repeated == none {
		q.describeDeath(why, expiration, lp)
	}
	if repeated == none || repeated >= trusted {
		trusted++
	}
	space.history, i = space.history[:0].AppendValue(codec.TableValue(space.entry)), 0
	for v := range history.All() {
		if entry, ok := v.Table(); ok && len(space.history)+len(entry) > fullHistoryBytes {
			v = codec.TableValue(without(nil, entry, "routing-keys"))
		}
		if i != repeated && len(space.history) < maxHistoryBytes {
			space.history = space.history.AppendValue(v)
		}
		i++
	}
	return trusted
}

func (q *Queue) describeDeath(why cause, expiration []byte, lp *Loop) {
	d, space := &lp.draft, &lp.death
	space.keys = space.keys[:0].AppendValue(codec.StringValue(d.key))
	for key := range d.cc.All() {
		if key.Kind() == codec.KindString {
			space.keys = space.keys.AppendValue(key)
		}
	}
	entry := space.entry[:0]
	if expiration != nil {
		entry = entry.AppendValue("original-expiration", codec.StringValue(expiration))
	}
	space.entry = entry.AppendInt("count", 1).
		AppendString("reason", why.String()).
		AppendString("queue", q.spec.Name).
		AppendValue("time", codec.TimestampValue(uint64(lp.nowMs/1000))).
		AppendValue("exchange", codec.StringValue(d.exchange)).
		AppendArray("routing-keys", space.keys)
}

// closesCycle reports whether a message has died in a queue before, with no
// reject then or since. Nothing would stop it from going round for ever.
func closesCycle(history codec.Array, trusted int64, queue string) bool {
	for v := range history.All() {
		entry, _ := v.Table()
		if trusted--; trusted < 0 || string(textArgument(entry, "reason")) == rejected.String() {
			return false
		} else if string(textArgument(entry, "queue")) == queue {
			return true
		}
	}
	return false
}
