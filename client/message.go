package client

import (
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/codec/native"
)

// A Message is a body, where it goes, and AMQP's properties. Each string may have
// 255 bytes, and a zero field is absent.
type Message struct {
	// With an empty Exchange, Key is the name of a queue.
	Exchange, Key string
	// ID is AMQP's message-id. If it is empty, the broker gives a UUID. Acks name it, so
	// of deliveries that share one, the oldest is settled first.
	ID   string
	Body []byte
	// Persistent has the message survive a restart, in a durable queue.
	Persistent bool
	// MayBeUnrouted makes it no error if no queue takes the message. It is not sent.
	MayBeUnrouted bool

	Priority                     uint8
	Headers                      Table
	ContentType, ContentEncoding string
	CorrelationID, ReplyTo       string
	Expiration                   string    // in decimal milliseconds
	Timestamp                    time.Time // in whole seconds
	Type, UserID, AppID          string
}

var onlyPersistent = (&codec.PropertyValues{DeliveryMode: codec.Persistent}).Append(nil)

// properties checks a message, and encodes its properties.
func (e *encoder) properties(m *Message) []byte {
	e.checkName(m.Exchange)
	e.checkName(m.Key)
	e.checkName(m.ID)
	if len(m.Body) > native.MaxFrameBytes-native.MaxRequestBytes {
		e.fail("a body of %d bytes is too large for a frame", len(m.Body))
	}
	texts := len(m.ContentType) + len(m.ContentEncoding) + len(m.CorrelationID) + len(m.ReplyTo) +
		len(m.Expiration) + len(m.Type) + len(m.UserID) + len(m.AppID)
	if texts == 0 && len(m.Headers) == 0 && m.Priority == 0 && m.Timestamp.IsZero() {
		if m.Persistent {
			return onlyPersistent
		}
		return nil
	}
	v := codec.PropertyValues{
		ContentType: e.name(m.ContentType), ContentEncoding: e.name(m.ContentEncoding), Headers: e.table(m.Headers),
		Priority: m.Priority, CorrelationID: e.name(m.CorrelationID), ReplyTo: e.name(m.ReplyTo),
		Expiration: e.name(m.Expiration), Type: e.name(m.Type), UserID: e.name(m.UserID), AppID: e.name(m.AppID),
	}
	if m.Persistent {
		v.DeliveryMode = codec.Persistent
	}
	if !m.Timestamp.IsZero() {
		v.Timestamp = uint64(m.Timestamp.Unix())
	}
	const fixedBytes = 32
	return v.Append(make([]byte, 0, fixedBytes+texts+len(v.Headers)))
}

// decode fills in the message, which keeps views of what it is given.
func (m *Message) decode(from *native.Message) error {
	all := string(from.Exchange) + string(from.Key) + string(from.ID) // one allocation
	keyAt, idAt := len(from.Exchange), len(from.Exchange)+len(from.Key)
	m.Exchange, m.Key, m.ID, m.Body = all[:keyAt], all[keyAt:idAt], all[idAt:], from.Body
	if len(from.Properties) == 0 {
		return nil
	}
	var p codec.Properties
	if err := p.Decode(from.Properties); err != nil {
		return err
	}
	m.Persistent, m.Priority, m.Headers = p.DeliveryMode() == codec.Persistent, p.Priority(), decodeTable(p.Headers())
	m.ContentType, m.ContentEncoding = string(p.ContentType()), string(p.ContentEncoding())
	m.CorrelationID, m.ReplyTo, m.Expiration = string(p.CorrelationID()), string(p.ReplyTo()), string(p.Expiration())
	m.Type, m.UserID, m.AppID = string(p.Type()), string(p.UserID()), string(p.AppID())
	if p.Has(codec.FlagTimestamp) {
		m.Timestamp = time.Unix(int64(p.Timestamp()), 0)
	}
	return nil
}
