package native_test

import (
	"bufio"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/codec"
	wire "github.com/leveretmq/leveret/codec/native"
)

// patience bounds a connection's life. Only a failing test uses it up.
const patience = 60 * time.Second

func start(tb testing.TB) *leveret.Broker {
	tb.Helper()
	return startWith(tb, leveret.Config{
		DataDir: tb.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0",
		VHosts: []string{"other"}, Loops: 2, Logger: slog.New(slog.DiscardHandler),
	})
}

// startWith closes the broker after its peers, which it would otherwise wait for.
func startWith(tb testing.TB, cfg leveret.Config) *leveret.Broker {
	tb.Helper()
	b, err := leveret.Start(tb.Context(), cfg)
	must(tb, err)
	tb.Cleanup(func() { must(tb, b.Close()) })
	return b
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// A peer is a client that shows every frame.
type peer struct {
	testing.TB
	socket     *net.TCPConn
	input      *bufio.Reader
	channel    uint16
	deliveries []wire.Delivery // that came while it waited for something else
}

func dial(tb testing.TB, b *leveret.Broker) *peer {
	tb.Helper()
	socket, err := net.DialTCP("tcp", nil, b.Addr().(*net.TCPAddr))
	must(tb, err)
	tb.Cleanup(func() { _ = socket.Close() })
	must(tb, socket.SetDeadline(time.Now().Add(patience)))
	return &peer{TB: tb, socket: socket, input: bufio.NewReader(socket), channel: 1}
}

func guest(vhost string) *wire.Open {
	return &wire.Open{VHost: []byte(vhost), User: []byte("guest"), Password: []byte("guest")}
}

// open returns a peer with channel 1 open, and the queue q declared.
func open(tb testing.TB, b *leveret.Broker) *peer {
	tb.Helper()
	p := dial(tb, b)
	p.ok(wire.TypeOpen, guest("/"))
	p.ok(wire.TypeDeclareQueue, &wire.DeclareQueue{Name: q, Durable: true})
	return p
}

var q = []byte("q")

// raw is fields that are sent as they are.
type raw string

func (r raw) Append(dst []byte) []byte { return append(dst, r...) }
func (raw) Decode([]byte) error        { return nil }

func (p *peer) frame(typ wire.Type, id uint32, fields wire.Fields) []byte {
	return wire.AppendRequest(nil, wire.Header{Type: typ, Channel: p.channel, ID: id}, fields)
}

func (p *peer) write(data []byte) {
	p.Helper()
	_, err := p.socket.Write(data)
	must(p, err)
}

func (p *peer) read() (wire.Header, []byte) {
	p.Helper()
	start, err := p.input.Peek(wire.HeaderSize)
	must(p, err)
	h, size, err := wire.ParseHeader(start)
	must(p, err)
	frame := make([]byte, size)
	_, err = io.ReadFull(p.input, frame)
	must(p, err)
	return h, frame[wire.HeaderSize:]
}

func (p *peer) keep(fields []byte) {
	var d wire.Delivery
	must(p, d.Decode(fields))
	p.deliveries = append(p.deliveries, d)
}

// expect reads the next frame that is not a delivery, and returns its result or its text.
func (p *peer) expect(want wire.Header, wantCode codec.ReplyCode) string {
	p.Helper()
	h, fields := p.read()
	for ; h.Type == wire.TypeDeliver; h, fields = p.read() {
		p.keep(fields)
	}
	code, rest, err := wire.ParseStatus(fields)
	if must(p, err); h != want || code != wantCode {
		p.Fatalf("got %+v with %v %q, want %+v with %v", h, code, rest, want, wantCode)
	}
	return string(rest)
}

func (p *peer) call(typ wire.Type, fields wire.Fields, code codec.ReplyCode) string {
	p.Helper()
	p.write(p.frame(typ, 99, fields))
	return p.expect(wire.Header{Type: typ, Channel: p.channel, ID: 99}, code)
}

func (p *peer) ok(typ wire.Type, fields wire.Fields) {
	p.Helper()
	p.call(typ, fields, 0)
}

func (p *peer) refused(typ wire.Type, fields wire.Fields, code codec.ReplyCode, cause string) {
	p.Helper()
	if text := p.call(typ, fields, code); !strings.Contains(text, cause) {
		p.Fatalf("got the text %q, want %q in it", text, cause)
	}
}

func (p *peer) delivery() wire.Delivery {
	p.Helper()
	if len(p.deliveries) == 0 {
		h, fields := p.read()
		if h.Type != wire.TypeDeliver {
			p.Fatalf("got %+v %q, want a delivery", h, fields)
		}
		p.keep(fields)
	}
	d := p.deliveries[0]
	p.deliveries = p.deliveries[1:]
	return d
}

// closedWith expects the notice that the connection is closed, and then its end.
func (p *peer) closedWith(code codec.ReplyCode) {
	p.Helper()
	p.expect(wire.Header{Type: wire.TypeClosed}, code)
	if rest, err := io.ReadAll(p.input); len(rest) > 0 || err != nil {
		p.Fatalf("after the notice: got %q and %v", rest, err)
	}
}
