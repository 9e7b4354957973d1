//go:build !poll_opt

package server

// This file, with reflect.go and the poller files, has all that depends on how gnet works.
// gnet polls and reads, and nothing else:
//
//   - It does not accept, since one EMFILE there would close every connection.
//   - It does not write, since its buffer has no bound and is dropped at close.
//   - It keeps no input, since looking at its leftovers copies them.
//   - It runs no tasks, since each allocates, and one that posts itself again
//     starves the sockets. A loop is woken through a socket pair, its doorbell.
//   - It does not choose a socket's loop: each loop is a gnet.Client of its own.
//     EventLoop.Enroll would leave goroutines in a pool that the process shares.
//
// Pausing needs the loop's poller to carry descriptors, which it does not under
// gnet's poll_opt tag, so this package does not build with it.

import (
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/logging"
	"golang.org/x/sys/unix"
)

// One read takes up to readBytes from a socket, or sipBytes while memory is tight.
const (
	readBytes = 256 << 10
	sipBytes  = 4 << 10
)

type engine struct {
	gnet.BuiltinEventEngine
	loops   []*loop // those that have been started
	watcher *writeWatcher
}

func startEngine(loops []*loop) (_ *engine, err error) {
	e := new(engine)
	if e.watcher, err = startWriteWatcher(); err != nil {
		return nil, err
	}
	for _, lp := range loops {
		if lp.client, err = e.startClient(); err == nil {
			e.loops, lp.watcher = append(e.loops, lp), e.watcher
			err = e.installDoorbell(lp)
		}
		if err != nil {
			return nil, errors.Join(fmt.Errorf("starting an event loop: %w", err), e.stop())
		}
	}
	return e, nil
}

// borrowingLogger is held while gnet's process-wide logger is not the program's.
var borrowingLogger sync.Mutex

// startClient starts one event loop. gnet makes a new client's logger that of the
// whole process, and announces the start there, so the old one is put back after it.
func (e *engine) startClient() (*gnet.Client, error) {
	borrowingLogger.Lock()
	defer borrowingLogger.Unlock()
	defer logging.SetDefaultLoggerAndFlusher(logging.GetDefaultLogger(), logging.GetDefaultFlusher())
	// TCPDelay leaves sockets as package net has set them, which is without delay.
	client, err := gnet.NewClient(e, gnet.WithNumEventLoop(1), gnet.WithReadBufferCap(readBytes),
		gnet.WithTCPNoDelay(gnet.TCPDelay), gnet.WithLogger(quiet{}))
	if err != nil {
		return nil, err
	}
	return client, client.Start()
}

func (e *engine) installDoorbell(lp *loop) error {
	syscall.ForkLock.RLock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return os.NewSyscallError("socketpair", err)
	}
	lp.doorbell = os.NewFile(uintptr(fds[0]), "doorbell")
	inside := os.NewFile(uintptr(fds[1]), "doorbell")
	defer inside.Close()
	socket, err := net.FileConn(inside)
	if err != nil {
		return err
	}
	if _, err := lp.client.EnrollContext(socket, lp); err != nil {
		return err
	}
	lp.work.OnWake(lp.ring)
	return nil
}

func (e *engine) stop() (err error) {
	for _, lp := range e.loops {
		lp.expectChore()
		err = errors.Join(err, lp.client.Stop())
	}
	e.watcher.stop()
	for _, lp := range e.loops {
		_ = lp.doorbell.Close()
	}
	return err
}

// enroll hands a socket to the loop. It must not be called once gnet is stopping,
// or it would never return.
func (lp *loop) enroll(socket net.Conn, t *tunnel) error {
	lp.expectChore()
	defer lp.chores.Add(-1)
	_, err := lp.client.EnrollContext(socket, &Conn{loop: lp, remote: socket.RemoteAddr(), tunnel: t})
	return err
}

// expectChore keeps the loop out of awaitEvent. gnet would not wake it from there
// while it has yet to act on the announcement of an earlier task.
func (lp *loop) expectChore() {
	lp.chores.Add(1)
	lp.ring()
}

func (*engine) OnOpen(socket gnet.Conn) ([]byte, gnet.Action) {
	switch owner := socket.Context().(type) {
	case *loop:
		owner.events = socket.EventLoop()
		owner.pollFD = pollerDescriptor(owner.events)
		owner.readBuffer = readBuffer(owner.events)
		debug.SetPanicOnFault(true) // for this goroutine; see Shield
	case *Conn:
		owner.socket, owner.fd = socket, socket.Fd()
		owner.loop.opened(owner)
	}
	return nil, gnet.None
}

func (lp *loop) setSipping(sipping bool) {
	if *lp.readBuffer = (*lp.readBuffer)[:readBytes]; sipping {
		*lp.readBuffer = (*lp.readBuffer)[:sipBytes]
	}
}

func (*engine) OnTraffic(socket gnet.Conn) gnet.Action {
	data, _ := socket.Next(-1) // it fails only when asked for more than there is
	switch owner := socket.Context().(type) {
	case *Conn:
		if owner.loop.received(owner, data); len(data) < shortReadBytes {
			owner.loop.awaitEvent()
		}
	case *loop:
		owner.rung()
		owner.awaitEvent()
	}
	return gnet.None
}

// yieldInterval is within the 10 ms after which Go's runtime takes a goroutine's
// processor away, and then watches it closely for a while.
const yieldInterval = 5 * time.Millisecond

// awaitEvent keeps gnet from polling in vain. It would then yield to Go's scheduler,
// which wakes another thread and costs more than a lone message does. Sockets that
// gnet has yet to serve are still ready, but its own tasks are announced only once.
func (lp *loop) awaitEvent() {
	if lp.now.Sub(lp.yielded) > yieldInterval {
		lp.yielded = lp.now
	} else if !lp.flushDue && lp.chores.Load() == 0 {
		awaitReady(lp.pollFD)
	}
}

func (*engine) OnClose(socket gnet.Conn, err error) gnet.Action {
	switch owner := socket.Context().(type) {
	case *Conn:
		owner.loop.closed(owner, err)
	case *loop:
		owner.ended()
	}
	return gnet.None
}

// quiet is gnet's logger. What gnet has to say that matters arrives in OnClose.
type quiet struct{}

func (quiet) Debugf(string, ...any) {}
func (quiet) Infof(string, ...any)  {}
func (quiet) Warnf(string, ...any)  {}
func (quiet) Errorf(string, ...any) {}
func (quiet) Fatalf(string, ...any) {}
