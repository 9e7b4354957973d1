//go:build !linux

package loadgen

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// ProcessCPU is the user and system time that a process has used, on all its
// threads. Outside Linux it can only read the calling process.
func ProcessCPU(pid int) (time.Duration, error) {
	var usage unix.Rusage
	err := errors.ErrUnsupported
	if pid == os.Getpid() {
		err = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	}
	if err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), nil
}
