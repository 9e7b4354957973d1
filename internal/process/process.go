// Package process makes the settings that suit a process that is a broker and
// nothing else. They hold for all of it, so an embedded broker makes none of them.
package process

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"

	"modernc.org/sqlite"

	"github.com/leveretmq/leveret/internal/machine"
)

// spareProcs is how far GOMAXPROCS exceeds the number of loops. A busy loop
// never yields, so without them a confirm waits for the scheduler to
// preempt one in favour of the journal.
const spareProcs = 2

// Dedicate readies the process for so many event loops, or for 0 one on each CPU,
// and returns their number. It respects GOGC and GOMEMLIMIT.
func Dedicate(loops int) int {
	procs := runtime.GOMAXPROCS(0)
	if loops == 0 {
		loops = procs
	}
	runtime.GOMAXPROCS(max(procs, loops+spareProcs))
	if debug.SetMemoryLimit(-1) == math.MaxInt64 {
		debug.SetMemoryLimit(machine.Memory() / 4 * 3)
	}
	if os.Getenv("GOGC") == "" {
		startPacing()
	}
	// This spares a commit the writing of its file's time. macOS has no such call, and refuses.
	_, _ = sqlite.Fdatasync(true)
	return loops
}
