package machine

import "golang.org/x/sys/unix"

// Memory is the machine's memory.
func Memory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // every macOS has it
	return int64(bytes)
}
