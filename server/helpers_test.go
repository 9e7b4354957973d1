package server

import (
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/internal/testcert"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

// patience bounds the wait for one event. Only a failing test uses it up.
const patience = 30 * time.Second

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatalf("timed out waiting for a %T", value)
	}
	return value
}

// A peer is the server's side of one connection. By default it echoes.
type peer struct {
	*Conn
	onRead func(data []byte) (used int)
	closed chan error
}

func (p *peer) Read(data []byte) (used, need int) {
	if p.onRead != nil {
		return p.onRead(data), 1
	}
	p.Write(data)
	return len(data), 1
}

func (*peer) Held() int            { return 0 }
func (p *peer) Fail(cause error)   { p.Write([]byte(cause.Error())) }
func (*peer) Written()             {}
func (*peer) Tick(time.Time)       {}
func (p *peer) Dismiss()           { p.Finish() }
func (p *peer) Closed(cause error) { p.closed <- cause }

// A rig is a server with one loop, on a plain and a TLS listener.
type rig struct {
	*Server
	t         *testing.T
	secure    bool // what connect uses
	authority *testcert.Authority
	peers     chan *peer
	logs      chan string
}

func newRig(t *testing.T, secure bool) *rig {
	r := &rig{t: t, secure: secure, authority: testcert.NewAuthority(t), peers: make(chan *peer, 16), logs: make(chan string, 16)}
	fail := func(err error) { t.Error(err) }
	core, err := broker.Open(broker.Config{Loops: 1, OnFailure: fail, Storage: segment.Config{
		FS: vfs.OS{}, Dir: t.TempDir(), Pool: new(buffer.Pool), Logger: slog.New(slog.DiscardHandler),
		MemoryBudget: 512 << 20, JournalLimit: 16 << 20, GCMinRecords: 1000, GCDeadRatio: 0.5,
	}})
	must(t, err)
	idleBytes := core.Pool().UsedBytes()
	r.Server, err = Start(Config{
		Broker: core, Listener: r.listen(), TLSListener: r.listen(), Logger: slog.New(slog.NewTextHandler(r, nil)), OnFailure: fail,
		TLS: &tls.Config{Certificates: []tls.Certificate{r.authority.Issue("server")}, DynamicRecordSizingDisabled: true},
		Protocol: func(c *Conn) Handler {
			p := &peer{Conn: c, closed: make(chan error, 1)}
			r.peers <- p
			return p
		},
	})
	must(t, err)
	t.Cleanup(func() {
		must(t, r.Close())
		if leaked := core.Pool().UsedBytes() - idleBytes; leaked != 0 {
			t.Errorf("%d bytes of buffers were not released", leaked)
		}
		must(t, core.Close())
	})
	return r
}

// overBoth runs a test over plain TCP and over TLS.
func overBoth(t *testing.T, test func(*testing.T, *rig)) {
	t.Run("plain", func(t *testing.T) { test(t, newRig(t, false)) })
	t.Run("TLS", func(t *testing.T) { test(t, newRig(t, true)) })
}

// Write takes the server's log.
func (r *rig) Write(line []byte) (int, error) {
	select {
	case r.logs <- string(line):
	default:
	}
	return len(line), nil
}

func (r *rig) listen() net.Listener {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(r.t.Context(), "tcp", "127.0.0.1:0")
	must(r.t, err)
	return listener
}

func (r *rig) dial(listener net.Listener) net.Conn {
	socket, err := net.Dial("tcp", listener.Addr().String())
	must(r.t, err)
	r.t.Cleanup(func() { socket.Close() })
	must(r.t, socket.SetDeadline(time.Now().Add(patience)))
	return socket
}

// connect returns both ends of a new connection.
func (r *rig) connect() (net.Conn, *peer) {
	if !r.secure {
		return r.dial(r.cfg.Listener), await(r.t, r.peers)
	}
	client := tls.Client(r.dial(r.cfg.TLSListener), r.authority.Client())
	must(r.t, client.Handshake())
	return client, await(r.t, r.peers)
}

// onLoop runs a task on the loop, and waits for it.
func (r *rig) onLoop(task func()) {
	done := make(chan struct{})
	r.loops[0].work.Post(func() { task(); close(done) })
	await(r.t, done)
}

// poll returns when the loop has handled every socket that was ready.
func (r *rig) poll() {
	for range 3 {
		r.onLoop(func() {})
	}
}

func send(t testing.TB, client net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(client, text)
	must(t, err)
}

func expect(t testing.TB, client net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(client, got); err != nil || string(got) != want {
		t.Fatalf("got %.40q, %v; want %.40q", got, err, want)
	}
}

func echo(t testing.TB, client net.Conn) {
	t.Helper()
	send(t, client, "ping")
	expect(t, client, "ping")
}

// noise returns text in which a misplaced part would show.
func noise(size int) string {
	text := make([]byte, size)
	for i := range text {
		text[i] = byte(i + i/251)
	}
	return string(text)
}
