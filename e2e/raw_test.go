package e2e

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/codec"
)

const (
	defaultFrameMax   = 128 * kib
	defaultChannelMax = 2047
)

var defaultTuning = codec.ConnectionTuneOk{ChannelMax: defaultChannelMax, FrameMax: defaultFrameMax}

// A raw is a connection that sends exactly what it is told to, and reads only
// when asked. Its methods use channel 1 unless they take a channel.
type raw struct {
	t        *testing.T
	uri      amqp.URI
	socket   net.Conn
	in       *bufio.Reader
	frameMax int    // a longer frame from the broker fails the test
	channel  uint16 // of the last frame read
	body     []byte // reused by content
	trickle  bool   // write one byte at a time
}

// patientReader gives each read its own deadline.
type patientReader struct{ net.Conn }

func (r patientReader) Read(p []byte) (int, error) {
	if err := r.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	return r.Conn.Read(p)
}

// dialRaw connects, and sends nothing.
func dialRaw(t *testing.T, uri amqp.URI) *raw {
	t.Helper()
	socket := dialSocket(t, uri)
	in := bufio.NewReaderSize(patientReader{socket}, 2*defaultFrameMax)
	return &raw{t: t, uri: uri, socket: socket, in: in, frameMax: defaultFrameMax}
}

// openRaw returns a connection with channel 1 open.
func openRaw(t *testing.T, uri amqp.URI) *raw {
	t.Helper()
	return dialRaw(t, uri).open(defaultTuning)
}

func (r *raw) greet() *codec.ConnectionStart {
	r.t.Helper()
	r.write([]byte(codec.ProtocolHeader))
	return expect[*codec.ConnectionStart](r)
}

// plainLogin announces the given capabilities and no others.
func plainLogin(user, password string, capabilities ...string) *codec.ConnectionStartOk {
	var announced codec.Table
	for _, name := range capabilities {
		announced = announced.AppendBool(name, true)
	}
	return &codec.ConnectionStartOk{
		ClientProperties: codec.Table{}.AppendTable("capabilities", announced),
		Mechanism:        []byte("PLAIN"),
		Response:         []byte("\x00" + user + "\x00" + password),
		Locale:           []byte("en_US"),
	}
}

func (r *raw) logIn() *codec.ConnectionTune {
	r.t.Helper()
	r.greet()
	r.write(on(0, plainLogin(r.uri.Username, r.uri.Password)))
	return expect[*codec.ConnectionTune](r)
}

func (r *raw) open(tuning codec.ConnectionTuneOk) *raw {
	r.t.Helper()
	r.logIn()
	r.frameMax = int(tuning.FrameMax)
	r.write(on(0, &tuning))
	r.callOn(0, &codec.ConnectionOpen{VirtualHost: []byte(r.uri.Vhost)})
	r.call(&codec.ChannelOpen{})
	return r
}

// on encodes methods for a channel.
func on(channel uint16, methods ...codec.Method) []byte {
	var out []byte
	for _, m := range methods {
		out = m.Append(out, channel)
	}
	return out
}

func frame(kind byte, channel uint16, payload []byte) []byte {
	return slices.Concat(codec.AppendFrameHeader(nil, kind, channel, len(payload)), payload, []byte{codec.FrameEnd})
}

var persistentProperties = (&codec.PropertyValues{DeliveryMode: codec.Persistent}).Append(nil)

// appendMessage appends all the frames of a publish.
func (r *raw) appendMessage(dst []byte, publish *codec.BasicPublish, properties, body []byte) []byte {
	dst = publish.Append(dst, 1)
	dst = codec.AppendContentHeader(dst, 1, uint64(len(body)), properties)
	return codec.AppendBody(dst, 1, body, r.frameMax-codec.FrameOverhead)
}

// to addresses a queue through the default exchange.
func to(queue string) *codec.BasicPublish {
	return &codec.BasicPublish{RoutingKey: []byte(queue)}
}

func (r *raw) publish(publish *codec.BasicPublish, properties, body []byte) {
	r.t.Helper()
	r.write(r.appendMessage(nil, publish, properties, body))
}

func (r *raw) write(data []byte) {
	r.t.Helper()
	step := mib
	if r.trickle {
		step = 1
	}
	for chunk := range slices.Chunk(data, step) {
		must(r.t, r.socket.SetWriteDeadline(time.Now().Add(patience)))
		_, err := r.socket.Write(chunk)
		must(r.t, err)
		if r.trickle {
			// Without a pause the broker would find many bytes in one read.
			time.Sleep(200 * time.Microsecond)
		}
	}
}

func (r *raw) send(methods ...codec.Method) {
	r.t.Helper()
	r.write(on(1, methods...))
}

// call sends a request, and waits for its -ok, which has the next method id.
func (r *raw) call(request codec.Method) codec.Method {
	r.t.Helper()
	return r.callOn(1, request)
}

func (r *raw) callOn(channel uint16, request codec.Method) codec.Method {
	r.t.Helper()
	r.write(on(channel, request))
	reply := r.method()
	if reply.ID() != request.ID()+1 || r.channel != channel {
		r.t.Fatalf("%v on channel %d got %s on channel %d", request.ID(), channel, describe(reply), r.channel)
	}
	return reply
}

// roundTrip shows that the channel works, and that nothing else was sent on it.
func (r *raw) roundTrip() {
	r.t.Helper()
	r.call(&codec.ExchangeDeclare{Exchange: []byte("amq.direct"), Passive: true})
}

// anyFrame returns the next frame, whose payload is good until the next read.
// It and the other readers on the way of a delivery skip t.Helper, for its cost.
func (r *raw) anyFrame() codec.Frame {
	for need := codec.FrameHeaderSize; ; {
		data, err := r.in.Peek(need)
		if err != nil {
			r.t.Fatalf("waiting for a frame: %v", err)
		}
		f, size, err := codec.ParseFrame(data, r.frameMax-codec.FrameOverhead)
		if err != nil {
			r.t.Fatalf("the broker sent a bad frame: %v", err)
		}
		if size <= len(data) {
			_, _ = r.in.Discard(size) // cannot fail: the bytes are buffered
			r.channel = f.Channel
			return f
		}
		need = size
	}
}

// payload returns that of the next frame, which must be of the given type.
func (r *raw) payload(kind byte) []byte {
	f := r.anyFrame()
	for f.Type == codec.FrameHeartbeat {
		f = r.anyFrame()
	}
	if f.Type != kind {
		r.t.Fatalf("got a frame of type %d, want type %d: %.80q", f.Type, kind, f.Payload)
	}
	return f.Payload
}

func (r *raw) method() codec.Method {
	id, args, err := codec.SplitMethod(bytes.Clone(r.payload(codec.FrameMethod)))
	m := codec.NewMethod(id)
	if err != nil || m == nil {
		r.t.Fatalf("the broker sent an unknown method %v: %v", id, err)
	}
	if err := m.Decode(args); err != nil {
		r.t.Fatalf("the broker sent a bad %v: %v", id, err)
	}
	return m
}

func expect[M codec.Method](r *raw) M {
	m := r.method()
	want, ok := m.(M)
	if !ok {
		r.t.Helper()
		r.t.Fatalf("got %s, want %v", describe(m), want.ID())
	}
	return want
}

// content reads a message's header and body. The body is good until the next call.
func (r *raw) content() (properties, body []byte) {
	size, properties, err := codec.ParseContentHeader(r.payload(codec.FrameHeader))
	if err != nil {
		r.t.Fatalf("the broker sent a bad content header: %v", err)
	}
	properties = bytes.Clone(properties)
	for r.body = r.body[:0]; uint64(len(r.body)) < size; {
		r.body = append(r.body, r.payload(codec.FrameBody)...)
	}
	return properties, r.body
}

func (r *raw) delivery() (*codec.BasicDeliver, []byte) {
	d := expect[*codec.BasicDeliver](r)
	_, body := r.content()
	return d, body
}

// A closure is what a channel.close or connection.close says.
type closure struct {
	channel uint16
	code    codec.ReplyCode
	text    string
	culprit codec.MethodID
}

func asClosure(m codec.Method) (closure, bool) {
	var c codec.ChannelClose
	switch m := m.(type) {
	case *codec.ChannelClose:
		c = *m
	case *codec.ConnectionClose:
		c = codec.ChannelClose(*m)
	default:
		return closure{}, false
	}
	culprit := codec.MethodID(c.ClassID)<<16 | codec.MethodID(c.MethodID)
	return closure{code: c.ReplyCode, text: string(c.ReplyText), culprit: culprit}, true
}

func describe(m codec.Method) string {
	if c, ok := asClosure(m); ok {
		return m.ID().String() + " (" + c.text + ")"
	}
	return m.ID().String()
}

// closure expects the broker to close a channel or, on channel 0, the connection.
func (r *raw) closure() closure {
	r.t.Helper()
	m := r.method()
	c, ok := asClosure(m)
	if !ok || (r.channel == 0) != (m.ID() == codec.IDConnectionClose) {
		r.t.Fatalf("got %s on channel %d, want a close", describe(m), r.channel)
	}
	c.channel = r.channel
	return c
}

// reopen answers the broker's channel.close, and shows that the connection lives on.
func (r *raw) reopen() {
	r.t.Helper()
	r.send(&codec.ChannelCloseOk{})
	r.call(&codec.ChannelOpen{})
}

// hangUp answers the broker's connection.close, and waits for the socket to close.
func (r *raw) hangUp() {
	r.t.Helper()
	_, _ = r.socket.Write(on(0, &codec.ConnectionCloseOk{})) // the broker need not wait for it
	r.rest()
}

// rest returns what the broker still sends before it closes the socket.
func (r *raw) rest() []byte {
	r.t.Helper()
	data, err := io.ReadAll(r.in)
	if err != nil && !errors.Is(err, syscall.ECONNRESET) {
		r.t.Fatalf("waiting for the socket to close: %v", err)
	}
	return data
}
