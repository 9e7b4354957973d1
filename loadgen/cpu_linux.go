package loadgen

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// ProcessCPU is the user and system time that a process has used, on all its
// threads. Outside Linux it can only read the calling process.
func ProcessCPU(pid int) (time.Duration, error) {
	// The id of a process's CPU clock, as clock_getcpuclockid(3) makes it.
	const schedulerClock = 2
	clock := int32(^pid<<3 | schedulerClock)
	var used unix.Timespec
	if err := unix.ClockGettime(clock, &used); err != nil {
		return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
	}
	return time.Duration(used.Nano()), nil
}
