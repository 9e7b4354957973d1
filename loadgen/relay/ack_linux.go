package relay

import "golang.org/x/sys/unix"

// delayAcks keeps the next read from sending a TCP acknowledgement before it
// returns, which adds about 3 µs to a message's latency. The kernel clears the
// setting by itself, so it must be made again and again.
func delayAcks(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_QUICKACK, 0) // The read reports a broken socket.
}
