package native

import (
	"github.com/leveretmq/leveret/codec"
)

// Open opens a channel. An empty User asks for the one that the client's certificate names.
type Open struct {
	Heartbeat uint16 // seconds, or 0 for none
	VHost     []byte
	User      []byte
	Password  []byte
	Name      []byte // of the connection, for operators
}

// Append implements Fields.
func (m *Open) Append(dst []byte) []byte {
	dst = be.AppendUint16(dst, Version)
	dst = be.AppendUint16(dst, m.Heartbeat)
	dst = appendName(dst, m.VHost)
	dst = appendName(dst, m.User)
	dst = appendBlob(dst, m.Password)
	return appendName(dst, m.Name)
}

// Decode implements Fields.
func (m *Open) Decode(src []byte) error {
	c := cursor{rest: src}
	if version := c.u16(); version != Version && !c.short {
		return codec.Errorf(codec.NotImplemented, "protocol version %d is not supported, only %d", version, Version)
	}
	m.Heartbeat = c.u16()
	m.VHost = c.name()
	m.User = c.name()
	m.Password = c.blob()
	m.Name = c.name()
	return c.end("an open request")
}

// DeclareExchange creates an exchange, or checks the one that exists.
type DeclareExchange struct {
	Name                                   []byte
	Type                                   []byte
	Durable, AutoDelete, Internal, Passive bool
	Arguments                              codec.Table
}

// Append implements Fields.
func (m *DeclareExchange) Append(dst []byte) []byte {
	dst = appendName(dst, m.Name)
	dst = appendName(dst, m.Type)
	dst = appendFlags(dst, m.Durable, m.AutoDelete, m.Internal, m.Passive)
	return appendBlob(dst, m.Arguments)
}

// Decode implements Fields.
func (m *DeclareExchange) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Name = c.name()
	m.Type = c.name()
	c.flags(&m.Durable, &m.AutoDelete, &m.Internal, &m.Passive)
	m.Arguments = c.table()
	return c.end("an exchange's declaration")
}

// DeleteExchange deletes an exchange.
type DeleteExchange struct {
	Name     []byte
	IfUnused bool
}

// Append implements Fields.
func (m *DeleteExchange) Append(dst []byte) []byte {
	dst = appendName(dst, m.Name)
	return appendFlags(dst, m.IfUnused)
}

// Decode implements Fields.
func (m *DeleteExchange) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Name = c.name()
	c.flags(&m.IfUnused)
	return c.end("an exchange's deletion")
}

// DeclareQueue creates a queue, or checks the one that exists.
type DeclareQueue struct {
	Name                                    []byte
	Durable, AutoDelete, Exclusive, Passive bool
	Arguments                               codec.Table
}

// Append implements Fields.
func (m *DeclareQueue) Append(dst []byte) []byte {
	dst = appendName(dst, m.Name)
	dst = appendFlags(dst, m.Durable, m.AutoDelete, m.Exclusive, m.Passive)
	return appendBlob(dst, m.Arguments)
}

// Decode implements Fields.
func (m *DeclareQueue) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Name = c.name()
	c.flags(&m.Durable, &m.AutoDelete, &m.Exclusive, &m.Passive)
	m.Arguments = c.table()
	return c.end("a queue's declaration")
}

// DeleteQueue deletes a queue.
type DeleteQueue struct {
	Name              []byte
	IfUnused, IfEmpty bool
}

// Append implements Fields.
func (m *DeleteQueue) Append(dst []byte) []byte {
	dst = appendName(dst, m.Name)
	return appendFlags(dst, m.IfUnused, m.IfEmpty)
}

// Decode implements Fields.
func (m *DeleteQueue) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Name = c.name()
	c.flags(&m.IfUnused, &m.IfEmpty)
	return c.end("a queue's deletion")
}

// QueueStatus is the result of DeclareQueue and of DeleteQueue.
type QueueStatus struct {
	Name        []byte
	Messages    uint64
	Subscribers uint32
}

// Append implements Fields.
func (m *QueueStatus) Append(dst []byte) []byte {
	dst = appendName(dst, m.Name)
	dst = be.AppendUint64(dst, m.Messages)
	return be.AppendUint32(dst, m.Subscribers)
}

// Decode implements Fields.
func (m *QueueStatus) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Name = c.name()
	m.Messages = c.u64()
	m.Subscribers = c.u32()
	return c.end("a queue's status")
}

// Binding is the arguments of TypeBind and TypeUnbind.
type Binding struct {
	Queue     []byte
	Exchange  []byte
	Key       []byte
	Arguments codec.Table
}

// Append implements Fields.
func (m *Binding) Append(dst []byte) []byte {
	dst = appendName(dst, m.Queue)
	dst = appendName(dst, m.Exchange)
	dst = appendName(dst, m.Key)
	return appendBlob(dst, m.Arguments)
}

// Decode implements Fields.
func (m *Binding) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Queue = c.name()
	m.Exchange = c.name()
	m.Key = c.name()
	m.Arguments = c.table()
	return c.end("a binding")
}

// Subscribe starts a subscription, whose id the client chooses.
type Subscribe struct {
	Subscription       uint32
	Queue              []byte
	AutoAck, Exclusive bool
	Prefetch           uint16
	Arguments          codec.Table
}

// Append implements Fields.
func (m *Subscribe) Append(dst []byte) []byte {
	dst = be.AppendUint32(dst, m.Subscription)
	dst = appendName(dst, m.Queue)
	dst = appendFlags(dst, m.AutoAck, m.Exclusive)
	dst = be.AppendUint16(dst, m.Prefetch)
	return appendBlob(dst, m.Arguments)
}

// Decode implements Fields.
func (m *Subscribe) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Subscription = c.u32()
	m.Queue = c.name()
	c.flags(&m.AutoAck, &m.Exclusive)
	m.Prefetch = c.u16()
	m.Arguments = c.table()
	return c.end("a subscribe request")
}

// Cancel ends a subscription.
type Cancel struct {
	Subscription uint32
}

// Append implements Fields.
func (m *Cancel) Append(dst []byte) []byte {
	return be.AppendUint32(dst, m.Subscription)
}

// Decode implements Fields.
func (m *Cancel) Decode(src []byte) error {
	c := cursor{rest: src}
	m.Subscription = c.u32()
	return c.end("a cancel request")
}
