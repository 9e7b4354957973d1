package server

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A writeWatcher tells loops when their full sockets take bytes again. It has a
// poller of its own, since gnet's would resume reading along with writing.
type writeWatcher struct {
	pollFD int
	// stopper can always be written to, so arming it wakes the goroutine to end.
	stopper [2]*os.File
	done    chan struct{}

	mu     sync.Mutex
	owners map[int]*Conn // of the armed sockets
}

func startWriteWatcher() (*writeWatcher, error) {
	w := &writeWatcher{done: make(chan struct{}), owners: make(map[int]*Conn)}
	var err error
	if w.pollFD, err = newPoller(); err != nil {
		return nil, os.NewSyscallError("creating a poller", err)
	}
	if w.stopper[0], w.stopper[1], err = os.Pipe(); err != nil {
		_ = unix.Close(w.pollFD)
		return nil, err
	}
	go w.run(int(w.stopper[1].Fd()))
	return w, nil
}

func (w *writeWatcher) run(stopFD int) {
	defer close(w.done)
	for {
		fds, err := pollWritable(w.pollFD)
		if err != nil && !errors.Is(err, unix.EINTR) {
			panic(os.NewSyscallError("polling full sockets", err)) // only a bad argument fails
		}
		for _, fd := range fds {
			if fd == stopFD {
				return
			}
			if c := w.forget(fd); c != nil {
				c.loop.work.Post(c.writable)
			}
		}
	}
}

// watch has c.writable called on c's loop, once.
func (w *writeWatcher) watch(c *Conn) error {
	w.mu.Lock()
	w.owners[c.fd] = c
	w.mu.Unlock()
	return armWrite(w.pollFD, c.fd)
}

func (w *writeWatcher) forget(fd int) *Conn {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := w.owners[fd]
	delete(w.owners, fd)
	return c
}

func (w *writeWatcher) stop() {
	if armWrite(w.pollFD, int(w.stopper[1].Fd())) == nil {
		<-w.done
	}
	_, _, _ = unix.Close(w.pollFD), w.stopper[0].Close(), w.stopper[1].Close()
}
