//go:build !linux

package loadgen

import "golang.org/x/sys/unix"

// send writes to a non-blocking socket.
func send(fd int, b []byte) (int, error) { return unix.Write(fd, b) }

// receive reads from a non-blocking socket.
func receive(fd int, b []byte) (int, error) { return unix.Read(fd, b) }

// discard is receive for bytes that will not be looked at.
func discard(fd int, b []byte) (int, error) { return unix.Read(fd, b) }
