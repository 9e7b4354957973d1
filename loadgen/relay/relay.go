// Package relay is the wire limit: a server that only copies bytes from one
// socket to another, with read and write. No broker that reads what it carries
// can do less, so its figures are the baseline for theirs.
//
// The load generator drives it with a relay://host:port URL.
//
// A client starts with a [Hello]. The relay joins the two connections that give
// the same key, and copies both ways until either ends. It checks no password.
package relay

import (
	"cmp"
	"context"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"syscall"
	"time"
)

const (
	// MaxPairs is how many pairs a relay serves at once. It hangs up on more.
	MaxPairs = 1024

	greeting   = "RELAY\x00\x00\x01"
	helloBytes = len(greeting) + 8
	// pairTimeout is how long a connection has for its hello, and then for its partner's.
	pairTimeout = time.Minute
	bufferBytes = 256 << 10
	// trickleBytes is the read from which a stream gains more by prompt TCP
	// acknowledgements than a message loses.
	trickleBytes = 16 << 10
)

// Hello is the first bytes of a connection, which the relay does not pass on.
func Hello(key uint64) []byte { return binary.BigEndian.AppendUint64([]byte(greeting), key) }

// Serve relays the connections of a TCP listener until ctx ends, when it returns
// nil, or until the listener fails. It closes the listener and every connection.
func Serve(ctx context.Context, listener net.Listener) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	serving, stop := context.WithCancel(ctx)
	defer stop()
	wg.Go(func() {
		<-serving.Done()
		listener.Close()
	})
	l := lobby{waiting: map[string]chan *net.TCPConn{}}
	places := make(chan struct{}, 2*MaxPairs)
	for {
		conn, err := listener.Accept()
		if ctx.Err() != nil && err != nil {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case places <- struct{}{}:
			wg.Go(func() {
				l.serve(serving, conn.(*net.TCPConn))
				<-places
			})
		default:
			conn.Close()
		}
	}
}

// A lobby is where a connection waits for its partner.
type lobby struct {
	mu      sync.Mutex
	waiting map[string]chan *net.TCPConn // by hello
}

// serve copies what conn sends to its partner, whose own call does the reverse.
func (l *lobby) serve(ctx context.Context, conn *net.TCPConn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	hello := make([]byte, helloBytes)
	_ = conn.SetReadDeadline(time.Now().Add(pairTimeout)) // It fails only if the read will.
	if _, err := io.ReadFull(conn, hello); err != nil || string(hello[:len(greeting)]) != greeting {
		return
	}
	raw, err := conn.SyscallConn()
	if err != nil || cmp.Or(conn.SetReadDeadline(time.Time{}), setBlocking(raw)) != nil {
		return
	}
	if partner := l.meet(ctx, string(hello), conn); partner != nil {
		pass(partner, conn, raw)
		hangUp(partner)
		hangUp(conn)
	}
}

// pass copies until a read or a write fails. raw is the socket of from.
func pass(to, from *net.TCPConn, raw syscall.RawConn) {
	buffer := make([]byte, bufferBytes)
	for {
		n, err := from.Read(buffer)
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err == nil && n < trickleBytes {
			err = raw.Control(delayAcks)
		}
		if err != nil {
			return
		}
	}
}

// meet returns the other connection with that hello, or nil if none comes.
func (l *lobby) meet(ctx context.Context, hello string, conn *net.TCPConn) *net.TCPConn {
	l.mu.Lock()
	swap, second := l.waiting[hello]
	if second {
		delete(l.waiting, hello)
	} else {
		swap = make(chan *net.TCPConn)
		l.waiting[hello] = swap
	}
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, pairTimeout)
	defer cancel()
	if second {
		select {
		case swap <- conn:
			return <-swap
		case <-ctx.Done():
			return nil
		}
	}
	select {
	case partner := <-swap:
		swap <- conn
		return partner
	case <-ctx.Done():
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.waiting[hello] == swap {
			delete(l.waiting, hello)
		}
		return nil
	}
}

// setBlocking lets a read wait in the kernel. Through the runtime's poller,
// a message would also cost a read that fails, and a wait.
func setBlocking(raw syscall.RawConn) (err error) {
	controlErr := raw.Control(func(fd uintptr) { err = syscall.SetNonblock(int(fd), false) })
	return cmp.Or(controlErr, err)
}

// hangUp ends any read or write that blocks on conn, which closing it would not.
func hangUp(conn *net.TCPConn) {
	_, _ = conn.CloseRead(), conn.CloseWrite() // They fail if it has ended already.
}
