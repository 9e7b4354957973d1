package native_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

// example returns the frames of the manual's example, each after its direction.
func example(tb testing.TB) (frames [][]byte) {
	page, err := os.ReadFile("../../docs/native-protocol.md")
	must(tb, err)
	for line := range strings.Lines(string(page)) {
		if !strings.HasPrefix(line, "> 0") && !strings.HasPrefix(line, "< 0") {
			continue
		}
		frame := []byte(line[:1])
		for _, word := range strings.Fields(line[1:]) {
			if word[0] == '"' {
				frame = append(frame, strings.Trim(word, `"`)...)
			} else {
				frame, err = hex.AppendDecode(frame, []byte(word))
				must(tb, err)
			}
		}
		frames = append(frames, frame)
	}
	if len(frames) == 0 {
		tb.Fatal("the page has no example")
	}
	return frames
}

func TestTheManualsExampleHoldsHoweverItIsCut(t *testing.T) {
	b := start(t)
	for _, piece := range []int{1000, 1, 3} {
		p := dial(t, b)
		for _, frame := range example(t) {
			if frame[0] == '>' {
				for part := range slices.Chunk(frame[1:], piece) {
					p.write(part)
				}
				continue
			}
			got := make([]byte, len(frame)-1)
			if _, err := io.ReadFull(p.input, got); !bytes.Equal(got, frame[1:]) {
				t.Fatalf("got %x and %v, want %x", got, err, frame[1:])
			}
		}
	}
}

func TestBadRequestNamesItsCauseAndLeavesTheChannelUsable(t *testing.T) {
	p := open(t, start(t))
	topic := []byte("amq.topic")
	for _, c := range []struct {
		typ    wire.Type
		fields wire.Fields
		code   codec.ReplyCode
		cause  string
	}{
		{wire.TypeOpen, guest("/"), codec.ChannelError, "already open"},
		{wire.TypeOpen, raw("\x00\x02"), codec.NotImplemented, "version 2"},
		{wire.TypeClose, raw("x"), codec.SyntaxError, "no arguments"},
		{0x77, raw("new"), codec.CommandInvalid, "0x77"},
		{wire.TypeDeclareQueue, raw("\x05q"), codec.SyntaxError, "ends before"},
		{wire.TypeDeleteQueue, raw("\x01q\x00more"), codec.SyntaxError, "4 bytes follow"},
		{wire.TypeDeleteQueue, raw("\x01q\x04"), codec.SyntaxError, "flags"},
		{wire.TypeDeclareQueue, &wire.DeclareQueue{Name: q}, codec.PreconditionFailed, "durable"},
		{wire.TypeDeclareQueue, &wire.DeclareQueue{Name: []byte("a\nb")}, codec.PreconditionFailed, "line breaks"},
		{wire.TypeDeclareQueue, &wire.DeclareQueue{Arguments: codec.Table("\x01a?")}, codec.SyntaxError, "unknown type"},
		{wire.TypeDeclareExchange, &wire.DeclareExchange{Name: q, Type: q}, codec.PreconditionFailed, "unknown exchange type"},
		{wire.TypeBind, &wire.Binding{Queue: q, Exchange: topic, Key: []byte("a.#.*")}, codec.PreconditionFailed, `"a.#.*": # must not`},
		{wire.TypePublish, &wire.Message{Exchange: topic, Key: []byte("a.*")}, codec.PreconditionFailed, `"a.*": only a binding key`},
		{wire.TypePublish, &wire.Message{Exchange: q}, codec.NotFound, "no exchange 'q'"},
		{wire.TypePublish, &wire.Message{Exchange: q, Body: make([]byte, 300<<10)}, codec.NotFound, "no exchange 'q'"},
		{wire.TypePublish, &wire.Message{Properties: []byte("\x00\x80\x01m")}, codec.PreconditionFailed, "message-id"},
		{wire.TypePublish, &wire.Message{Properties: []byte("\x80\x00\x09")}, codec.FrameError, "properties"},
		{wire.TypePublish, &wire.Message{Properties: make([]byte, 200<<10)}, codec.PreconditionFailed, "properties are over"},
		{wire.TypeSubscribe, &wire.Subscribe{Queue: topic}, codec.NotFound, "no queue"},
		{wire.TypeAck, &wire.Settle{Queue: q, ID: []byte("m")}, codec.NotFound, `"m"`},
		{wire.TypeAck, &wire.Settle{Requeue: true}, codec.SyntaxError, "cannot requeue"},
	} {
		p.refused(c.typ, c.fields, c.code, c.cause)
		p.ok(wire.TypePublish, &wire.Message{Key: q})
	}
	p.channel = 2
	p.refused(wire.TypePublish, &wire.Message{Body: make([]byte, 300<<10)}, codec.ChannelError, "channel 2 is not open")
	p.refused(wire.TypeOpen, guest("missing"), codec.NotAllowed, "missing")
	p.ok(wire.TypeOpen, guest("/"))
}

func TestOversizedBodyIsRefusedBeforeItArrives(t *testing.T) {
	p := open(t, start(t))
	h := wire.Header{Type: wire.TypePublish, Channel: 1, ID: 5}
	p.write(append(h.Append(nil, wire.MessageOverhead+broker.MaxBodyBytes+1), make([]byte, wire.MaxRequestBytes)...))
	p.expect(h, codec.PreconditionFailed)
}

func TestBrokenFrameClosesOnlyItsConnection(t *testing.T) {
	b := start(t)
	bystander := open(t, b)
	for _, broken := range []string{
		"\x00\x00\x00\x00\x00\x00\x00\x06", "AMQP\x00\x00\x09\x01", "\x00\x00\x00\x09\x00\x00\x00\x05",
		"\x00\x00\x00\x09\xff\xff\xff\xff", "\x00\x00\x00\x05\x00\x10\x00\x00\x00\x01\x00\x00\x00\x01",
		"\x00\x00\x00\x0c\x00\x00\x00\x06\x00\x01\x00\x00\x00\x01",
	} {
		p := open(t, b)
		p.write([]byte(broken))
		p.closedWith(codec.FrameError)
		bystander.ok(wire.TypeHeartbeat, nil)
	}
}

func TestStrangerGetsFewAndSmallFrames(t *testing.T) {
	b := start(t)
	p := dial(t, b)
	p.write(wire.Header{Type: wire.TypeOpen}.Append(nil, 5<<10))
	p.closedWith(codec.FrameError)

	p = dial(t, b)
	p.refused(wire.TypeOpen, &wire.Open{VHost: []byte("/"), User: []byte("guest"), Password: q}, codec.AccessRefused, "refused")
	for range 7 {
		p.refused(wire.TypeOpen, &wire.Open{}, codec.AccessRefused, "certificate")
	}
	p.write(p.frame(wire.TypeHeartbeat, 1, nil))
	p.closedWith(codec.AccessRefused)
}

func TestChannelsShareExclusiveQueuesUntilTheConnectionEnds(t *testing.T) {
	b := start(t)
	p, other, mine := open(t, b), open(t, b), []byte("mine")
	find := &wire.DeclareQueue{Name: mine, Passive: true}
	p.ok(wire.TypeDeclareQueue, &wire.DeclareQueue{Name: mine, Exclusive: true})
	p.ok(wire.TypeClose, nil)
	p.channel = 2
	p.ok(wire.TypeOpen, guest("/"))
	p.ok(wire.TypeDeclareQueue, find)
	other.call(wire.TypeDeclareQueue, find, codec.ResourceLocked)
	p.channel = 3
	p.ok(wire.TypeOpen, guest("other"))
	p.call(wire.TypeDeclareQueue, find, codec.NotFound)
	p.channel = 0
	p.ok(wire.TypeClose, nil)
	other.call(wire.TypeDeclareQueue, find, codec.NotFound)
}

func TestDeletedVirtualHostClosesOnlyItsChannels(t *testing.T) {
	b := start(t)
	p := open(t, b)
	p.channel = 2
	p.ok(wire.TypeOpen, guest("other"))
	p.write(append(wire.Header{Type: wire.TypePublish, Channel: 2}.Append(nil, 2*wire.MaxRequestBytes), make([]byte, wire.MaxRequestBytes)...))
	request, err := http.NewRequestWithContext(t.Context(), http.MethodDelete, "http://guest:guest@"+b.HTTPAddr().String()+"/api/vhosts/other", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	must(t, response.Body.Close())
	p.expect(wire.Header{Type: wire.TypeClosed, Channel: 2}, codec.ConnectionForced)
	p.write(make([]byte, wire.MaxRequestBytes)) // the rest of the publish
	p.channel = 1
	p.write(p.frame(wire.TypeHeartbeat, 1, nil))
	for h, _ := p.read(); h.Type != wire.TypeHeartbeat; h, _ = p.read() {
		if h.Type != wire.TypePublish { // which is refused if its start came late
			t.Fatalf("got %+v", h)
		}
	}
	p.ok(wire.TypePublish, &wire.Message{Key: q})
}

func TestAckThatCrossesTheNoticeOfAStopCounts(t *testing.T) {
	cfg := leveret.Config{DataDir: t.TempDir(), Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	b := startWith(t, cfg)
	p := open(t, b)
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q})
	for _, id := range []string{"a", "b"} {
		p.ok(wire.TypePublish, &wire.Message{Key: q, ID: []byte(id), Properties: persistent})
	}
	stopped := make(chan error)
	go func() { stopped <- b.Close() }()
	p.expect(wire.Header{Type: wire.TypeClosed}, codec.ConnectionForced)
	p.write(p.frame(wire.TypeAck, 0, &wire.Settle{Queue: q, ID: []byte("a")}))
	p.channel = 0
	p.ok(wire.TypeClose, nil)
	must(t, errors.Join(p.socket.Close(), <-stopped))

	p = open(t, startWith(t, cfg))
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q})
	if d := p.delivery(); string(d.ID) != "b" {
		t.Fatalf("got %q", d.ID)
	}
}

var persistent = []byte{0x10, 0, codec.Persistent}

func TestEachPublishIsAnsweredOnceAndBeforeTheClose(t *testing.T) {
	p, full := open(t, start(t)), []byte("full")
	limit := codec.Table(nil).AppendInt("x-max-length", 0).AppendString("x-overflow", "reject-publish")
	p.ok(wire.TypeDeclareQueue, &wire.DeclareQueue{Name: full, Arguments: limit})
	p.ok(wire.TypePublish, &wire.Message{Key: q})
	var frames []byte
	want := make(map[uint32]string)
	for id := uint32(1); id < 3000; id += 1 + id%50/49 {
		want[id] = "q"
		if id%17 < 2 {
			want[id] = "nowhere"
		} else if id%23 < 2 {
			want[id] = "full"
		}
		m := &wire.Message{Key: []byte(want[id]), Properties: persistent}
		frames = wire.AppendPublish(wire.AppendPublish(frames, 1, id, m), 1, 0, m)
	}
	p.write(append(frames, p.frame(wire.TypeClose, 1, nil)...))
	for h, fields := p.read(); h.Type != wire.TypeClose; h, fields = p.read() {
		code, rest, _ := wire.ParseStatus(fields)
		result, got := wire.Published{Count: 1}, "full"
		if code != codec.ContentTooLarge {
			must(t, result.Decode(rest))
			got = map[bool]string{true: "nowhere", false: "q"}[result.Unrouted]
		}
		for id := h.ID; id < h.ID+result.Count; id++ {
			if want[id] != got {
				t.Fatalf("publish %d: got %q, want %q", id, got, want[id])
			}
			delete(want, id)
		}
	}
	if len(want) > 0 {
		t.Fatalf("%d publishes have no response", len(want))
	}
}

func TestAckSettlesTheOldestDeliveryWithItsID(t *testing.T) {
	p := open(t, start(t))
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q})
	for _, m := range []string{"a1", "b1", "c1", "d1", "c2", "e1"} {
		p.ok(wire.TypePublish, &wire.Message{Key: q, ID: []byte(m[:1]), Body: []byte(m)})
		p.delivery()
	}
	p.ok(wire.TypeCancel, &wire.Cancel{})
	p.ok(wire.TypeAck, &wire.Settle{Queue: q, ID: []byte("c")})
	p.ok(wire.TypeAck, &wire.Settle{Queue: q, ID: []byte("b"), Multiple: true})
	p.ok(wire.TypeReject, &wire.Settle{Queue: q, ID: []byte("e")})
	p.call(wire.TypeAck, &wire.Settle{Queue: q, ID: []byte("a")}, codec.NotFound)
	p.call(wire.TypeAck, &wire.Settle{Queue: []byte("r"), ID: []byte("d")}, codec.NotFound)
	p.ok(wire.TypeClose, nil)
	p.ok(wire.TypeOpen, guest("/"))
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q, AutoAck: true})
	p.ok(wire.TypePublish, &wire.Message{Key: q, Body: []byte("end")})
	for _, want := range []string{"d1", "c2", "end"} {
		if d := p.delivery(); string(d.Body) != want || d.Redelivered == (want == "end") {
			t.Fatalf("got %q, redelivered %t; want %q", d.Body, d.Redelivered, want)
		}
	}
}

func TestBodiesAroundEveryThresholdArriveWhole(t *testing.T) {
	p := open(t, start(t))
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q, AutoAck: true})
	bulky := (&codec.PropertyValues{Headers: codec.Table(nil).AppendString("h", strings.Repeat("h", 100<<10))}).Append(nil)
	const fills = wire.MaxRequestBytes - wire.HeaderSize - wire.MessageOverhead - 1 - 3
	for _, properties := range [][]byte{persistent, bulky} {
		for _, size := range []int{0, 40 << 10, broker.LargeBodyBytes, broker.LargeBodyBytes + 1, fills, fills + 1, 2 << 20} {
			body := bytes.Repeat([]byte("1234567"), size/7+1)[:size]
			p.ok(wire.TypePublish, &wire.Message{Key: q, Properties: properties, Body: body})
			if d := p.delivery(); !bytes.Equal(d.Body, body) || !bytes.Equal(d.Properties, properties) {
				t.Fatalf("a body of %d bytes with %d of properties has changed", size, len(properties))
			}
		}
	}
}

func TestServerSendsNotices(t *testing.T) {
	b := start(t)
	p := open(t, b)
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Subscription: 7, Queue: q})
	open(t, b).ok(wire.TypeDeleteQueue, &wire.DeleteQueue{Name: q})
	p.expect(wire.Header{Type: wire.TypeCancelled, Channel: 1, ID: 7}, codec.NotFound)

	p.ok(wire.TypeDeclareQueue, &wire.DeclareQueue{Name: q})
	p.ok(wire.TypePublish, &wire.Message{Key: q})
	p.ok(wire.TypeSubscribe, &wire.Subscribe{Queue: q, Arguments: codec.Table(nil).AppendInt("x-consumer-timeout", 1)})
	p.expect(wire.Header{Type: wire.TypeClosed, Channel: 1}, codec.PreconditionFailed)
	p.ok(wire.TypeOpen, guest("/"))
}

func TestSilentClientGetsHeartbeatsAndIsDropped(t *testing.T) {
	t.Parallel()
	p, login := dial(t, start(t)), guest("/")
	login.Heartbeat = 1
	p.ok(wire.TypeOpen, login)
	p.expect(wire.Header{Type: wire.TypeHeartbeat}, 0)
	if _, err := io.Copy(io.Discard, p.input); os.IsTimeout(err) {
		t.Fatal("the connection is still open")
	}
}

// FuzzConnection sends anything after a login. The server must answer in whole
// frames, end the connection, and go on serving.
func FuzzConnection(f *testing.F) {
	var script []byte
	for _, frame := range example(f)[2:] {
		if frame[0] == '>' {
			script = append(script, frame[1:]...)
		}
	}
	f.Add(script)
	seed := &peer{channel: 1}
	f.Add(slices.Concat(
		seed.frame(wire.TypeDeclareExchange, 1, &wire.DeclareExchange{Name: q, Type: []byte("direct")}),
		seed.frame(wire.TypeDeclareQueue, 1, &wire.DeclareQueue{Name: q, Arguments: codec.Table(nil).AppendInt("x-max-length", 1)}),
		seed.frame(wire.TypeBind, 1, &wire.Binding{Queue: q, Exchange: q}),
		seed.frame(wire.TypeSubscribe, 1, &wire.Subscribe{Queue: q, Prefetch: 1}),
		seed.frame(wire.TypePublish, 2, &wire.Message{Exchange: q, ID: q, Properties: persistent}),
		seed.frame(wire.TypeUnbind, 1, &wire.Binding{Queue: q, Exchange: q}),
		seed.frame(wire.TypeReject, 1, &wire.Settle{Queue: q, ID: q, Requeue: true}),
		seed.frame(wire.TypeCancel, 1, &wire.Cancel{}),
		seed.frame(wire.TypeDeleteQueue, 1, &wire.DeleteQueue{Name: q}),
		seed.frame(wire.TypeDeleteExchange, 1, &wire.DeleteExchange{Name: q}),
		seed.frame(wire.TypeClose, 1, nil),
	))
	// Syncs would take most of an execution's time.
	b := startWith(f, leveret.Config{Temporary: true, Listen: "127.0.0.1:0", Loops: 1, Logger: slog.New(slog.DiscardHandler)})
	f.Fuzz(func(t *testing.T, input []byte) {
		p := dial(t, b)
		p.ok(wire.TypeOpen, guest("/"))
		p.write(input)
		must(t, p.socket.CloseWrite())
		output, err := io.ReadAll(p.input)
		if os.IsTimeout(err) {
			t.Fatal("the connection has not ended")
		}
		for len(output) >= wire.HeaderSize {
			h, size, err := wire.ParseHeader(output)
			must(t, err)
			code, text, _ := wire.ParseStatus(output[wire.HeaderSize:min(size, len(output))])
			if h.Type != wire.TypeDeliver && code == codec.InternalError {
				t.Fatalf("internal error: %s", text)
			}
			output = output[min(size, len(output)):]
		}
	})
}
