package relay_test

import (
	"context"
	"io"
	"net"
	"testing"

	"github.com/leveretmq/leveret/loadgen/relay"
)

func TestPairsGoByKeyAndEndTogether(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error, 1)
	go func() { served <- relay.Serve(ctx, listener) }()

	dial := func(hello []byte, text string) net.Conn {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err == nil {
			t.Cleanup(func() { conn.Close() })
			_, err = conn.Write(append(hello, text...))
		}
		if err != nil {
			t.Fatal(err)
		}
		return conn
	}
	wantEnd := func(conns ...net.Conn) {
		t.Helper()
		for _, conn := range conns {
			if rest, _ := io.ReadAll(conn); len(rest) > 0 {
				t.Errorf("got %q before the end", rest)
			}
		}
	}
	alone, silent := dial(relay.Hello(3), "x"), dial(nil, "")
	a, b, c, d := dial(relay.Hello(1), "a"), dial(relay.Hello(2), "b"), dial(relay.Hello(1), "c"), dial(relay.Hello(2), "d")
	for want, conn := range map[string]net.Conn{"c": a, "d": b, "a": c, "b": d} {
		got := make([]byte, 1)
		if _, err := conn.Read(got); string(got) != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	wantEnd(dial(nil, "GET / HTTP/1.1\r\n\r\n"))
	a.Close()
	wantEnd(c)

	stop()
	if err := <-served; err != nil {
		t.Error(err)
	}
	wantEnd(b, d, alone, silent)
}
