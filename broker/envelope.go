package broker

// An envelope is what a log keeps beside a body.
//
//	u8   0 for no head, 1 for a head of notes, 2 for a head of an id and notes
//	u32  length of the head, and the head; only if there is one
//	u8   length of the exchange's name, and the name
//	u8   length of the routing key, and the key
//	     the properties, as in an AMQP content header
//
// Notes are an AMQP table. The id is one that the broker gave, as two u64, and the
// properties then lack message-id.

import (
	"encoding/binary"

	"github.com/leveretmq/leveret/codec"
)

// Notes are what the broker knows of a message and does not show to consumers.
const (
	noteTTL     = "ttl"     // its expiration or its queue's policy's, in milliseconds
	noteBCC     = "bcc"     // the routing keys of its BCC header
	noteDeaths  = "deaths"  // how many leading entries of x-death the broker has written
	noteRekeyed = "rekeyed" // present if its CC header no longer routes it
)

const withID = 2 // an envelope's first byte

type envelope struct {
	notes                     codec.Table
	exchange, key, properties []byte
}

func (e *envelope) appendTo(b []byte) []byte { return e.appendRest(appendHead(b, e.notes)) }

func (e *envelope) appendRest(b []byte) []byte {
	b = append(append(b, byte(len(e.exchange))), e.exchange...)
	b = append(append(b, byte(len(e.key))), e.key...)
	return append(b, e.properties...)
}

func appendHead(b []byte, notes codec.Table) []byte {
	if len(notes) == 0 {
		return append(b, 0)
	}
	return append(binary.LittleEndian.AppendUint32(append(b, 1), uint32(len(notes))), notes...)
}

func appendHeadWithID(b []byte, id uuid, notes codec.Table) []byte {
	b = id.appendTo(binary.LittleEndian.AppendUint32(append(b, withID), uint32(uuidBytes+len(notes))))
	if len(notes) == 0 { // even an empty copy is a call
		return b
	}
	return append(b, notes...)
}

// appendRenoted appends a stored envelope, with other notes.
func appendRenoted(b, stored []byte, notes codec.Table) []byte {
	_, rest := cutHead(stored)
	if stored[0] == withID {
		return append(appendHeadWithID(b, idOf(stored), notes), rest...)
	}
	return append(appendHead(b, notes), rest...)
}

func cutHead(b []byte) (head, rest []byte) {
	if b[0] == 0 {
		return nil, b[1:]
	}
	end := 5 + binary.LittleEndian.Uint32(b[1:])
	return b[5:end], b[end:]
}

func notesOf(b []byte) codec.Table {
	head, _ := cutHead(b)
	if b[0] == withID {
		return head[uuidBytes:]
	}
	return head
}

func idOf(b []byte) uuid { return readUUID(b[5:]) }

// Spell returns an envelope whose properties have the id that the broker gave, if it did.
func (s *Speller) Spell(b []byte) []byte {
	if b[0] != withID {
		return b
	}
	return s.rewrite(b)
}

func (s *Speller) rewrite(b []byte) []byte {
	var split codec.SplitProperties
	exchange, key, properties := OpenEnvelope(b)
	_ = split.Split(properties) // they were checked when they arrived
	e := envelope{notes: notesOf(b), exchange: exchange, key: key}
	s.envelope = split.AppendWithID(e.appendTo(s.envelope[:0]), s.text(idOf(b)))
	return s.envelope
}

// OpenEnvelope returns the parts of a record's envelope that a consumer sees. They have
// an id that the broker gave only after [Speller.Spell].
func OpenEnvelope(b []byte) (exchange, routingKey, properties []byte) {
	_, b = cutHead(b)
	keyAt := 1 + int(b[0])
	propertiesAt := keyAt + 1 + int(b[keyAt])
	return b[1:keyAt], b[keyAt+1 : propertiesAt], b[propertiesAt:]
}

// open makes the draft of a stored envelope, whose properties were checked when they arrived.
func (d *draft) open(b []byte) {
	b = d.speller.Spell(b)
	d.id, d.notes = uuid{}, notesOf(b)
	d.exchange, d.key, d.properties = OpenEnvelope(b)
	_ = d.decoded.Decode(d.properties)
}

func arrayField(t codec.Table, name string) codec.Array {
	v, _ := t.Get(name)
	array, _ := v.Array()
	return array
}
