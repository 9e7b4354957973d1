package segment

import (
	"runtime/debug"
)

// guard calls read, which touches a mapping, and cuts it short if that faults:
// the file has been truncated, or the disk cannot read it. It reports whether
// read has finished.
func guard(read func()) (finished bool) {
	defer endGuard(debug.SetPanicOnFault(true))
	read()
	return true
}

func endGuard(before bool) {
	debug.SetPanicOnFault(before)
	if p := recover(); p != nil {
		if _, fault := p.(interface{ Addr() uintptr }); !fault {
			panic(p)
		}
	}
}
