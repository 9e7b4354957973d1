package operate

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// A gate is a proxy for AMQP that stalls once so many bytes have passed, which
// stops a migration in the middle of a batch whatever the speed of the machine.
type gate struct {
	t       *testing.T
	url     string
	left    atomic.Int64
	reached chan struct{}
	reach   func()
	opened  chan struct{}
	open    func()
	broken  atomic.Bool
}

func newGate(b *broker, bytes int) *gate {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b.t, err)
	g := &gate{t: b.t, url: "amqp://" + listener.Addr().String(), reached: make(chan struct{}), opened: make(chan struct{})}
	g.reach, g.open = sync.OnceFunc(func() { close(g.reached) }), sync.OnceFunc(func() { close(g.opened) })
	g.left.Store(int64(bytes))
	b.t.Cleanup(func() {
		listener.Close()
		g.cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", b.address())
			if err != nil {
				client.Close()
				return
			}
			go g.relay(server, client)
			go g.relay(client, server)
		}
	}()
	return g
}

func (g *gate) relay(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 4096); ; {
		n, err := from.Read(buffer)
		if g.left.Add(int64(-n)) < 0 {
			g.reach()
			<-g.opened
		}
		if err != nil || g.broken.Load() {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (g *gate) await() {
	g.t.Helper()
	select {
	case <-g.reached:
	case <-time.After(patience):
		g.t.Fatal("the migration did not reach the gate")
	}
}

// cut drops what is waiting, and breaks the connections that it was for.
func (g *gate) cut() {
	g.broken.Store(true)
	g.open()
}
