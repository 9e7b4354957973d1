package server

import (
	"errors"

	"golang.org/x/sys/unix"
)

// setReading takes a socket out of its loop's poller, or puts it back as gnet had
// it. Merely clearing its events would still report a hang-up, at which gnet
// closes the socket and drops what the peer had sent.
func setReading(pollFD, fd int, reading bool) error {
	if !reading {
		return unix.EpollCtl(pollFD, unix.EPOLL_CTL_DEL, fd, nil)
	}
	return unix.EpollCtl(pollFD, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLPRI, Fd: int32(fd)})
}

func newPoller() (int, error) { return unix.EpollCreate1(unix.EPOLL_CLOEXEC) }

// armWrite has a poller report once that a socket takes more bytes.
func armWrite(pollFD, fd int) error {
	event := unix.EpollEvent{Events: unix.EPOLLOUT | unix.EPOLLONESHOT, Fd: int32(fd)}
	err := unix.EpollCtl(pollFD, unix.EPOLL_CTL_MOD, fd, &event)
	if errors.Is(err, unix.ENOENT) {
		return unix.EpollCtl(pollFD, unix.EPOLL_CTL_ADD, fd, &event)
	}
	return err
}

// pollWritable waits for a poller to report sockets.
func pollWritable(pollFD int) (fds []int, err error) {
	var events [64]unix.EpollEvent
	n, err := unix.EpollWait(pollFD, events[:], -1)
	for _, event := range events[:max(n, 0)] {
		fds = append(fds, int(event.Fd))
	}
	return fds, err
}

// awaitReady waits until a poller has something to report, or a signal comes.
func awaitReady(pollFD int) {
	fds := [1]unix.PollFd{{Fd: int32(pollFD), Events: unix.POLLIN}}
	_, _ = unix.Ppoll(fds[:], nil, nil)
}
