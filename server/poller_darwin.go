package server

import "golang.org/x/sys/unix"

func change(pollFD, fd, filter, flags int) error {
	var events [1]unix.Kevent_t
	unix.SetKevent(&events[0], fd, filter, flags)
	_, err := unix.Kevent(pollFD, events[:], nil, nil)
	return err
}

// setReading stops or resumes the reports that a socket can be read.
func setReading(pollFD, fd int, reading bool) error {
	if reading {
		return change(pollFD, fd, unix.EVFILT_READ, unix.EV_ENABLE)
	}
	return change(pollFD, fd, unix.EVFILT_READ, unix.EV_DISABLE)
}

func newPoller() (int, error) {
	fd, err := unix.Kqueue()
	if err == nil {
		unix.CloseOnExec(fd)
	}
	return fd, err
}

// armWrite has a poller report once that a socket takes more bytes.
func armWrite(pollFD, fd int) error {
	return change(pollFD, fd, unix.EVFILT_WRITE, unix.EV_ADD|unix.EV_ONESHOT)
}

// pollWritable waits for a poller to report sockets.
func pollWritable(pollFD int) (fds []int, err error) {
	var events [64]unix.Kevent_t
	n, err := unix.Kevent(pollFD, nil, events[:], nil)
	for _, event := range events[:max(n, 0)] {
		fds = append(fds, int(event.Ident))
	}
	return fds, err
}

// awaitReady leaves the waiting to gnet.
func awaitReady(int) {}
