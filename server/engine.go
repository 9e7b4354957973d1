//go:build !poll_opt

package server

// This file, with the poller files, has all that depends on how gnet works.
// gnet polls and reads, and nothing else:
//
//   - It does not accept, since one EMFILE there would close every connection.
//   - It does not write, since its buffer has no bound and is dropped at close.
//   - It keeps no input, since looking at its leftovers copies them.
//   - It runs no tasks, since each allocates, and one that posts itself again
//     starves the sockets. A loop is woken through a socket pair, its doorbell.
//
// Pausing needs the loop's poller to carry descriptors, which it does not under
// gnet's poll_opt tag, so this package does not build with it.

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"reflect"
	"runtime/debug"
	"syscall"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"
)

// One read takes up to readBytes from a socket, or sipBytes while memory is tight.
const (
	readBytes = 256 << 10
	sipBytes  = 4 << 10
)

type engine struct {
	gnet.BuiltinEventEngine
	client  *gnet.Client
	loops   []*loop
	watcher *writeWatcher
}

func startEngine(loops []*loop) (*engine, error) {
	e := &engine{loops: loops}
	var err error
	e.client, err = gnet.NewClient(e, gnet.WithNumEventLoop(len(loops)), gnet.WithReadBufferCap(readBytes), gnet.WithLogger(quiet{}))
	if err != nil {
		return nil, err
	}
	if e.watcher, err = startWriteWatcher(); err != nil {
		return nil, err
	}
	if err := e.client.Start(); err != nil {
		e.watcher.stop()
		return nil, err
	}
	// gnet gives a connection to the loop that has fewest, so each gets one doorbell.
	for _, lp := range loops {
		lp.watcher = e.watcher
		if err := e.installDoorbell(lp); err != nil {
			return nil, errors.Join(fmt.Errorf("starting an event loop: %w", err), e.stop())
		}
	}
	return e, nil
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
	if _, err := e.client.EnrollContext(socket, lp); err != nil {
		return err
	}
	lp.work.OnWake(lp.ring)
	return nil
}

func (e *engine) stop() error {
	err := e.client.Stop()
	e.watcher.stop()
	for _, lp := range e.loops {
		_ = lp.doorbell.Close()
	}
	return err
}

// enroll hands a socket to the loop. It must not be called once gnet is stopping,
// or it would never return.
func (lp *loop) enroll(socket net.Conn, t *tunnel) error {
	c := &Conn{loop: lp, remote: socket.RemoteAddr(), tunnel: t}
	results, err := lp.events.Enroll(gnet.NewContext(context.Background(), c), socket)
	if err != nil {
		return err
	}
	return (<-results).Err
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

// pollerDescriptor reads a loop's epoll or kqueue descriptor. gnet has no way to
// pause a connection, and does not export this; go.mod pins the version.
func pollerDescriptor(events gnet.EventLoop) int {
	return int(reflect.ValueOf(events).Elem().FieldByName("poller").Elem().FieldByName("fd").Int())
}

// readBuffer finds the slice that a loop reads into, whose length gnet offers no way to change.
func readBuffer(events gnet.EventLoop) *[]byte {
	field := reflect.ValueOf(events).Elem().FieldByName("buffer")
	return reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*[]byte)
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
		owner.loop.received(owner, data)
	case *loop:
		owner.rung()
	}
	return gnet.None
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
