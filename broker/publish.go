package broker

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
)

// LargeBodyBytes is the size above which a body must arrive in a buffer from
// Session.Reserve, which queues and consumers then share.
const LargeBodyBytes = segment.SharedBytes

// A Publishing is a message as it arrives. The broker keeps none of its views.
type Publishing struct {
	Exchange, RoutingKey []byte
	Properties           []byte // as they are in an AMQP content header
	Body                 []byte
	Shared               *buffer.Buffer // holds Body, if that is large
	Mandatory            bool
	Unconfirmed          bool // it gets no confirm and no number, even on a channel that confirms
	StrictKey            bool // its key is held to the native grammar; the same for all of a session's

	id uuid // if the broker has given it one
}

// Publish routes a message to its queues. If it returns a Wait, the message is on
// its way to disk, and the session must send nothing more until that is over.
// Malformed properties give a *codec.Error.
func (ch *Channel) Publish(m *Publishing) (Wait, error) {
	s, lp := ch.session, ch.session.loop
	if err := s.authorizePublish(m.Exchange); err != nil {
		return nil, err
	}
	d := &lp.draft
	d.id, d.notes, d.exchange, d.key, d.properties = m.id, nil, m.Exchange, m.RoutingKey, m.Properties
	d.cc, d.bcc, d.timed, d.strictKey = nil, nil, false, m.StrictKey
	if err := d.decoded.Decode(m.Properties); err != nil {
		return nil, err
	}
	if d.decoded.Has(codec.FlagUserID | codec.FlagExpiration | codec.FlagReplyTo | codec.FlagHeaders) {
		if err := ch.interpret(d); err != nil {
			return nil, cmp.Or(s.checkTarget(), err)
		}
	}
	if err := s.route(); err != nil {
		return nil, err
	}
	p := lp.pack(m.Body, m.Shared)
	if s.onAllowance {
		s.spendAllowance(p)
	}
	unroutable := m.Mandatory && len(p.queues) == 0 && !isReplyAddress(m.Exchange, m.RoutingKey)
	ch.countPublish(len(p.queues), unroutable)
	if ch.tx != nil {
		return nil, ch.tx.publish(s, p, unroutable)
	} else if unroutable {
		ch.giveBack(p)
	}
	switch {
	case p.blobSized() && m.Unconfirmed:
		return s.notingAlarms(lp.enqueueBlobSized(p, func(uint64, bool) {})), nil
	case p.blobSized():
		return s.notingAlarms(lp.enqueueBlobSized(p, func(batch uint64, refused bool) { ch.published(batch, refused, false) })), nil
	case m.Unconfirmed:
		lp.enqueue(p)
	default:
		batch, refused := lp.enqueue(p)
		ch.published(batch, refused, lp.broker.cfg.Storage.WriteAhead && !slices.ContainsFunc(p.queues, (*Queue).isQuorum))
	}
	if p.lagging != nil {
		return p.lagging.keepsUp, nil
	}
	return nil, nil
}

func (ch *Channel) published(batch uint64, refused, early bool) {
	if ch.confirms != nil {
		ch.session.loop.confirms.add(ch, batch, refused, early)
	}
}

func (ch *Channel) giveBack(p *parcel) {
	ch.sink.Return(&Record{Envelope: p.Envelope, Body: p.Body, Shared: p.Shared})
}

// interpret checks and acts on the properties that mean something to the broker.
func (ch *Channel) interpret(d *draft) error {
	p := &d.decoded
	if p.Has(codec.FlagUserID) {
		if err := ch.session.checkUserID(p.UserID()); err != nil {
			return err
		}
	}
	if p.Has(codec.FlagExpiration) {
		ttl, err := parseExpiration(p.Expiration())
		if err != nil {
			return err
		}
		d.notes, d.timed = d.noteSpace[:0].AppendInt(noteTTL, ttl), true
		d.noteSpace = d.notes
	}
	if err := d.readCopies(); err != nil {
		return err
	}
	if string(p.ReplyTo()) == directReplyTo {
		return ch.addressReply(d)
	}
	return nil
}

// readCopies finds the CC and BCC headers, and moves the second into the notes.
func (d *draft) readCopies() error {
	if !bytes.Contains(d.decoded.Headers(), []byte("CC")) { // far quicker than reading the table
		return nil
	}
	var blind codec.Value
	for name, v := range d.decoded.Headers().All() {
		if string(name) != "CC" && string(name) != "BCC" {
			continue
		}
		keys, ok := v.Array()
		if !ok {
			return errorf(PreconditionFailed, `invalid message: {unacceptable_type_in_header,"%s",%s}`, string(name), typeName(v))
		}
		count := 0
		for range keys.All() {
			count++
		}
		if count > maxCopies {
			return errorf(PreconditionFailed, "the %s header has more than %d routing keys", string(name), maxCopies)
		}
		if string(name) == "CC" {
			d.cc = keys
		} else {
			d.bcc, blind = keys, v
		}
	}
	if blind.Kind() == codec.KindArray {
		d.note(noteBCC, blind)
		values := d.decoded.Values()
		d.headerSpace = without(emptyTable(d.headerSpace), values.Headers, "BCC")
		values.Headers = d.headerSpace
		d.edit(&values)
	}
	return nil
}

// emptyTable returns a table's space for reuse. It is not nil, which would mean absent.
func emptyTable(space codec.Table) codec.Table {
	if space == nil {
		return codec.Table{}
	}
	return space[:0]
}

// copyKeys yields the routing keys of the draft's CC and BCC.
func (d *draft) copyKeys(yield func([]byte) bool) {
	for _, keys := range [...]codec.Array{d.cc, d.bcc} {
		for v := range keys.All() {
			if key, _ := v.Bytes(); v.Kind() == codec.KindString && len(key) <= codec.MaxShortString && !yield(key) {
				return
			}
		}
	}
}

// checkTarget checks the exchange of a draft that will not be routed. A fault
// there is reported before any in the message's properties.
func (s *Session) checkTarget() error {
	s.loop.topology.Lock()
	defer s.loop.topology.Unlock()
	return s.refuseTarget(s.vhost.exchange(s.loop.draft.exchange))
}

// refuseTarget says why a client cannot publish to the draft's exchange, if it cannot.
func (s *Session) refuseTarget(x *exchange) error {
	if x == nil {
		return s.vhost.missingExchange(string(s.loop.draft.exchange))
	} else if x.Internal {
		return errorf(AccessRefused, "cannot publish to internal %s", x)
	}
	return nil
}
