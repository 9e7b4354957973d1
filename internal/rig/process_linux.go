package rig

import "syscall"

// childAttributes also has the kernel stop the child if this process dies first.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
