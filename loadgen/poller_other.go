//go:build !linux

package loadgen

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// spinTime is how much later than its deadline a wait may well end.
const spinTime = 2 * time.Millisecond

// A poller waits for sockets with poll(2). Its deadlines are rounded up to a
// millisecond, so a fast paced run that does not spin publishes in small bursts.
type poller struct {
	fds   []unix.PollFd // by id
	ready []readiness
}

func newPoller(bool) (*poller, error) { return &poller{}, nil }

func (p *poller) close() {}

// add watches fd for input. Ids count up from zero.
func (p *poller) add(fd, id int) error {
	p.fds = append(p.fds[:id], unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
	return nil
}

func (p *poller) remove(_, id int) error {
	p.fds[id].Fd = -1
	return nil
}

// watchOutput sets whether fd is also watched for room to write.
func (p *poller) watchOutput(_, id int, on bool) error {
	p.fds[id].Events = unix.POLLIN
	if on {
		p.fds[id].Events |= unix.POLLOUT
	}
	return nil
}

// wait returns the sockets that are ready, blocking for one until the deadline
// at most. The result is valid until the next call.
func (p *poller) wait(now, deadline time.Duration) ([]readiness, error) {
	millis := (max(0, deadline-now) + time.Millisecond - 1).Milliseconds()
	if _, err := unix.Poll(p.fds, int(millis)); errors.Is(err, unix.EINTR) {
		return nil, nil
	} else if err != nil {
		return nil, os.NewSyscallError("poll", err)
	}
	p.ready = p.ready[:0]
	for id, fd := range p.fds {
		if fd.Revents != 0 {
			p.ready = append(p.ready, readiness{id, fd.Revents&^unix.POLLOUT != 0, fd.Revents&unix.POLLOUT != 0})
		}
	}
	return p.ready, nil
}
