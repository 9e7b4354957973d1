package e2e

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// dieWithParent keeps a test run that is killed or times out from leaving brokers behind.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// anonymousBytes returns the resident memory of a process that no file backs.
func anonymousBytes(pid int) (int, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), "RssAnon:")
	var sizeKiB int
	_, err = fmt.Sscan(value, &sizeKiB)
	return sizeKiB * kib, err
}
