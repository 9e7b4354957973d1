package broker

import (
	"slices"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
)

// A draft is a message that is being made ready for its queues. Each loop has
// one, whose buffers serve message after message.
type draft struct {
	envelope
	id        uuid             // the one that the broker gave, unless the properties have it
	decoded   codec.Properties // of the envelope's properties
	cc, bcc   codec.Array      // further routing keys
	byContent bool             // its route depends on its properties
	strictKey bool             // its publisher is held to the grammar of keys
	timed     bool             // its notes have a TTL

	noteSpace, headerSpace codec.Table
	propertySpace          [2][]byte // used in turn, since each edit reads the last
	edits                  int
	sealed, identified     []byte
	speller                Speller
}

func (d *draft) messageID() []byte {
	if d.id.given() {
		return d.speller.text(d.id)
	}
	return d.decoded.MessageID()
}

// edit replaces the draft's properties.
func (d *draft) edit(values *codec.PropertyValues) {
	d.edits++
	space := &d.propertySpace[d.edits%2]
	*space = values.Append((*space)[:0])
	d.properties = *space
	_ = d.decoded.Decode(d.properties)
}

func (d *draft) note(name string, v codec.Value) {
	if len(d.notes) == 0 {
		d.notes = d.noteSpace[:0]
	}
	d.notes = d.notes.AppendValue(name, v)
	d.noteSpace = d.notes
}

// A parcel is a message that has been routed.
type parcel struct {
	segment.Message
	priority uint8
	queues   []*Queue
	stamps   []stamp
	lagging  *Queue // one of its queues, if that is waiting for the disk
}

// pack makes the loop's parcel, which has been routed, of its draft and a body.
func (lp *Loop) pack(body []byte, shared *buffer.Buffer) *parcel {
	d, p := &lp.draft, &lp.parcel
	if d.id.given() {
		d.sealed = d.appendRest(appendHeadWithID(d.sealed[:0], d.id, d.notes))
	} else {
		d.sealed = d.appendTo(d.sealed[:0])
	}
	p.Set(lp.nowMs, d.decoded.DeliveryMode() == codec.Persistent, d.sealed, body, shared)
	p.Timed, p.priority, p.stamps, p.lagging = d.timed, d.decoded.Priority(), p.stamps[:0], nil
	return p
}

// A keptParcel is a parcel that outlives the loop's scratch space.
type keptParcel struct {
	parcel
	copies *buffer.Buffer
}

func (lp *Loop) keep(p *parcel) keptParcel {
	k := keptParcel{parcel: parcel{priority: p.priority, queues: slices.Clone(p.queues)}}
	body, size := p.Body, len(p.Envelope)
	if p.Shared != nil {
		p.Shared.Retain()
	} else {
		size += len(body)
	}
	k.copies = lp.broker.Pool().Get(size)
	if k.copies.B = append(k.copies.B, p.Envelope...); p.Shared == nil {
		k.copies.B = append(k.copies.B, body...)
		body = k.copies.B[len(p.Envelope):]
	}
	k.Set(p.Time, p.Persistent, k.copies.B[:len(p.Envelope)], body, p.Shared)
	k.Timed, k.Moving = p.Timed, p.Moving
	return k
}

func (k *keptParcel) release() {
	k.copies.Release()
	if k.Shared != nil {
		k.Shared.Release()
	}
}

// enqueue adds a parcel to its queues. It returns the journal batch that makes it
// safe, or 0, and whether a queue was too full to take it.
func (lp *Loop) enqueue(p *parcel) (batch uint64, refused bool) {
	for _, q := range p.queues {
		q.mu.Lock()
		prompt := q.prompt || p.Timed
		if prompt && lp.settling.consumer != nil {
			q.mu.Unlock()
			lp.settling.apply(lp) // the credit from earlier acks decides the message's fate
			q.mu.Lock()
		}
		full := prompt && q.refuses(len(p.Body))
		if full && p.blobSized() {
			q.log(q.levelOf(p.priority)).DropBlob(&p.Message)
		} else if !full && !q.deleted {
			batch = max(batch, q.accept(p, prompt, lp))
		}
		deadLettered := full && q.overflow == rejectPublishDLX
		if deadLettered {
			q.countDead(maxLength, lp)
		}
		q.mu.Unlock()
		if refused = refused || full; deadLettered {
			lp.turnAway(q, p)
		}
	}
	return batch, refused
}

// blobLogs returns the logs that need a parcel's body in a file before they take it.
func (p *parcel) blobLogs() (logs []*segment.Log) {
	if !p.blobSized() {
		return nil
	}
	for _, q := range p.queues {
		q.mu.Lock()
		if !q.deleted {
			if log := q.log(q.levelOf(p.priority)); log.NeedsBlob(&p.Message) {
				logs = append(logs, log)
			}
		}
		q.mu.Unlock()
	}
	return logs
}

// afterBlobs has the parcels' bodies written and synced off the loop, where they
// need that, and then calls then on the loop. It returns nil if it has done so already.
func (lp *Loop) afterBlobs(parcels []keptParcel, then func()) Wait {
	var logs map[int][]*segment.Log
	for i := range parcels {
		if needy := parcels[i].blobLogs(); needy != nil {
			if logs == nil {
				logs = make(map[int][]*segment.Log)
			}
			logs[i] = needy
		}
	}
	if logs == nil {
		then()
		return nil
	}
	var done bool
	lp.blobWrites++
	lp.broker.blobWrites.Go(func() {
		for i, needy := range logs {
			if lp.broker.store.WriteBlob(&parcels[i].Message, needy) != nil {
				return // the broker has failed, and the messages stay unconfirmed
			}
		}
		lp.Post(func() {
			then()
			done = true
			lp.blobWrites--
		})
	})
	return func() bool { return done }
}

// enqueueBlobSized is enqueue for a parcel whose body may need a file first. It calls
// then, with the results, when the parcel is in its queues.
func (lp *Loop) enqueueBlobSized(p *parcel, then func(batch uint64, refused bool)) Wait {
	kept := []keptParcel{lp.keep(p)}
	return lp.afterBlobs(kept, func() {
		batch, refused := lp.enqueue(&kept[0].parcel)
		kept[0].release()
		then(batch, refused)
	})
}

// blobSized reports whether the body gets a file of its own when it goes to disk.
func (p *parcel) blobSized() bool { return len(p.Body) > segment.BlobBytes }
