package broker

// An envelope is what a log keeps beside a body.
//
//	u8   1 if there are notes, else 0
//	u32  length of the notes, and the notes, as an AMQP table; only if there are any
//	u8   length of the exchange's name, and the name
//	u8   length of the routing key, and the key
//	     the properties, as in an AMQP content header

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

type envelope struct {
	notes                     codec.Table
	exchange, key, properties []byte
}

func (e *envelope) appendTo(b []byte) []byte {
	b = appendNotes(b, e.notes)
	b = append(append(b, byte(len(e.exchange))), e.exchange...)
	b = append(append(b, byte(len(e.key))), e.key...)
	return append(b, e.properties...)
}

func appendNotes(b []byte, notes codec.Table) []byte {
	if len(notes) == 0 {
		return append(b, 0)
	}
	return append(binary.LittleEndian.AppendUint32(append(b, 1), uint32(len(notes))), notes...)
}

func cutNotes(b []byte) (notes codec.Table, rest []byte) {
	if b[0] == 0 {
		return nil, b[1:]
	}
	end := 5 + binary.LittleEndian.Uint32(b[1:])
	return b[5:end], b[end:]
}

// OpenEnvelope returns the parts of a record's envelope that a consumer sees.
func OpenEnvelope(b []byte) (exchange, routingKey, properties []byte) {
	_, b = cutNotes(b)
	keyAt := 1 + int(b[0])
	propertiesAt := keyAt + 1 + int(b[keyAt])
	return b[1:keyAt], b[keyAt+1 : propertiesAt], b[propertiesAt:]
}

// open reads a stored envelope, and decodes its properties, which were checked
// when they arrived.
func (e *envelope) open(b []byte, properties *codec.Properties) {
	e.notes, _ = cutNotes(b)
	e.exchange, e.key, e.properties = OpenEnvelope(b)
	_ = properties.Decode(e.properties)
}

func arrayField(t codec.Table, name string) codec.Array {
	v, _ := t.Get(name)
	array, _ := v.Array()
	return array
}
