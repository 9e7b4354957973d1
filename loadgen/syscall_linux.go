package loadgen

// This file makes the loop's system calls without telling the Go scheduler,
// which x/sys has no typed wrappers for. Otherwise the runtime takes the
// processor away during each long copy or sleep, and wakes its monitor thread
// after it. At 10,000 messages a second that took 32 µs of CPU per message,
// against 26 µs without.

import (
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// send writes to a non-blocking socket.
func send(fd int, b []byte) (int, error) {
	return transfer(unix.SYS_SENDTO, fd, b, unix.MSG_NOSIGNAL)
}

// receive reads from a non-blocking socket.
func receive(fd int, b []byte) (int, error) {
	return transfer(unix.SYS_RECVFROM, fd, b, 0)
}

// discard is receive for bytes that will not be looked at. Linux drops them
// without a copy.
func discard(fd int, b []byte) (int, error) {
	return transfer(unix.SYS_RECVFROM, fd, b, unix.MSG_TRUNC)
}

func transfer(call uintptr, fd int, b []byte, flags uintptr) (int, error) {
	n, _, errno := unix.RawSyscall6(call, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// epollWait keeps the processor while it sleeps if dedicated is set. The
// runtime's preemption signal still interrupts it, with EINTR.
func epollWait(fd int, events []unix.EpollEvent, timeoutMillis int, dedicated bool) (int, error) {
	if !dedicated {
		return unix.EpollWait(fd, events, timeoutMillis)
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT,
		uintptr(fd), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(timeoutMillis), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// setTimer makes a timerfd expire once, after a positive delay.
func setTimer(fd int, delay time.Duration) error {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(delay))}
	_, _, errno := unix.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(fd), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
