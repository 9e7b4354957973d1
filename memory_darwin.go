package leveret

import "golang.org/x/sys/unix"

// usableMemory is the machine's memory.
func usableMemory() int64 {
	bytes, _ := unix.SysctlUint64("hw.memsize") // every macOS has it
	return int64(bytes)
}
