package loadgen_test

import (
	"bufio"
	"io"
	"net"
	"sync"
	"testing"

	"github.com/leveretmq/leveret/codec"
)

// A command is a method from the broker, with its content if it has any.
type command struct {
	id     codec.MethodID
	frames []byte
}

// A tamperer returns the bytes that a client gets in place of a command.
type tamperer func(command) []byte

// startProxy stands between clients and a broker, and returns its own address.
// Each connection gets a tamperer of its own.
func startProxy(t *testing.T, broker string, newTamperer func() tamperer) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var wg sync.WaitGroup
	t.Cleanup(func() {
		listener.Close()
		wg.Wait()
	})
	wg.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", broker)
			if err != nil {
				t.Error(err)
				client.Close()
				continue
			}
			wg.Go(func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			})
			wg.Go(func() {
				defer client.Close()
				relay(client, bufio.NewReader(server), newTamperer())
			})
		}
	})
	return listener.Addr().String()
}

// relay runs until either side hangs up.
func relay(client io.Writer, server io.Reader, tamper tamperer) {
	var c command
	var bodyLeft uint64
	for {
		raw := make([]byte, codec.FrameHeaderSize)
		if _, err := io.ReadFull(server, raw); err != nil {
			return
		}
		typ, _, size := codec.ParseFrameHeader(raw)
		rest := make([]byte, size+1)
		if _, err := io.ReadFull(server, rest); err != nil {
			return
		}
		c.frames = append(append(c.frames, raw...), rest...)
		switch typ {
		case codec.FrameMethod:
			if c.id, _, _ = codec.SplitMethod(rest[:size]); c.id == codec.IDBasicDeliver || c.id == codec.IDBasicGetOk {
				continue
			}
		case codec.FrameHeader:
			bodyLeft, _, _ = codec.ParseContentHeader(rest[:size])
		case codec.FrameBody:
			bodyLeft -= uint64(size)
		}
		if bodyLeft == 0 {
			if _, err := client.Write(tamper(c)); err != nil {
				return
			}
			c = command{}
		}
	}
}

// onNth tampers with the nth command of one kind, counting from zero, and with
// no other.
func onNth(id codec.MethodID, n int, edit func(frames []byte) []byte) func() tamperer {
	return func() tamperer {
		seen := 0
		return func(c command) []byte {
			if c.id == id {
				if seen++; seen == n+1 {
					return edit(c.frames)
				}
			}
			return c.frames
		}
	}
}

// swapping lets the nth delivery be overtaken by the next.
func swapping(n int) func() tamperer {
	return func() tamperer {
		var held []byte
		hold := onNth(codec.IDBasicDeliver, n, func(frames []byte) []byte {
			held = frames
			return nil
		})()
		return func(c command) []byte {
			if held != nil {
				c.frames, held = append(c.frames, held...), nil
			}
			return hold(c)
		}
	}
}
