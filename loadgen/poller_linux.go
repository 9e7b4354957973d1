package loadgen

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	timerID         = -1
	maxEventsAtOnce = 256

	// spinTime is how much later than its deadline a wait may well end.
	spinTime = 200 * time.Microsecond
)

// A poller waits for sockets with epoll. It is level-triggered, so one read per
// event is enough. Deadlines go by a timerfd, which unlike epoll's own timeout
// has nanoseconds and no slack, and stays armed from one wait to the next.
type poller struct {
	epoll, timer int
	dedicated    bool
	armedFor     time.Duration // zero if the timer is not running
	events       []unix.EpollEvent
	ready        []readiness
}

func newPoller(dedicated bool) (*poller, error) {
	p := &poller{dedicated: dedicated, events: make([]unix.EpollEvent, maxEventsAtOnce)}
	var err error
	if p.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	if p.timer, err = unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_CLOEXEC); err != nil {
		unix.Close(p.epoll)
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	// Edge-triggered, so that the timer need never be read.
	if err := p.control(unix.EPOLL_CTL_ADD, p.timer, timerID, unix.EPOLLIN|unix.EPOLLET); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *poller) close() {
	unix.Close(p.timer)
	unix.Close(p.epoll)
}

// add watches fd for input. Ids count up from zero.
func (p *poller) add(fd, id int) error {
	return p.control(unix.EPOLL_CTL_ADD, fd, id, unix.EPOLLIN)
}

func (p *poller) remove(fd, id int) error {
	return p.control(unix.EPOLL_CTL_DEL, fd, id, 0)
}

// watchOutput sets whether fd is also watched for room to write.
func (p *poller) watchOutput(fd, id int, on bool) error {
	events := uint32(unix.EPOLLIN)
	if on {
		events |= unix.EPOLLOUT
	}
	return p.control(unix.EPOLL_CTL_MOD, fd, id, events)
}

func (p *poller) control(op, fd, id int, events uint32) error {
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.epoll, op, fd, &unix.EpollEvent{Events: events, Fd: int32(id)}))
}

// wait returns the sockets that are ready, blocking for one until the deadline
// at most. The result is valid until the next call.
func (p *poller) wait(now, deadline time.Duration) ([]readiness, error) {
	timeout := 0
	if deadline > now {
		timeout = -1
		if err := p.arm(now, deadline); err != nil {
			return nil, err
		}
	}
	n, err := epollWait(p.epoll, p.events, timeout, p.dedicated)
	if errors.Is(err, unix.EINTR) {
		return nil, nil
	} else if err != nil {
		return nil, os.NewSyscallError("epoll_wait", err)
	}
	p.ready = p.ready[:0]
	for _, e := range p.events[:n] {
		if e.Fd == timerID {
			p.armedFor = 0
			continue
		}
		p.ready = append(p.ready, readiness{int(e.Fd), e.Events&^unix.EPOLLOUT != 0, e.Events&unix.EPOLLOUT != 0})
	}
	return p.ready, nil
}

func (p *poller) arm(now, deadline time.Duration) error {
	if deadline == p.armedFor {
		return nil
	}
	p.armedFor = deadline
	return os.NewSyscallError("timerfd_settime", setTimer(p.timer, deadline-now))
}
