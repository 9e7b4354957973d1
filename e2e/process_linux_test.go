package e2e

import "syscall"

// dieWithParent keeps a test run that is killed or times out from leaving brokers behind.
func dieWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
