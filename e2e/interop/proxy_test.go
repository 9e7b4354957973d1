//go:build interop

package interop

import (
	"io"
	"net"
	"sync"
	"testing"
)

// A proxy relays loopback connections to a broker, and can cut them.
type proxy struct {
	listener net.Listener

	mu      sync.Mutex // guards the fields below
	target  string
	clients []net.Conn
}

func newProxy(t *testing.T) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{listener: listener}
	t.Cleanup(func() {
		listener.Close()
		p.drop()
	})
	go p.accept()
	return p
}

func (p *proxy) addr() string { return p.listener.Addr().String() }

// forwardTo sets where new connections go.
func (p *proxy) forwardTo(addr string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = addr
}

// drop cuts every open connection, without a word of AMQP to either side.
func (p *proxy) drop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, client := range p.clients {
		client.Close()
	}
	p.clients = nil
}

func (p *proxy) accept() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.mu.Lock()
		p.clients = append(p.clients, client)
		go relay(client, p.target)
		p.mu.Unlock()
	}
}

// relay copies both ways until either side ends, for whatever reason.
func relay(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}
