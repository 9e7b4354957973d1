package metrics

import (
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// goSeries are some of those that Prometheus's client gives a Go program.
var goSeries = []struct{ name, help, source string }{
	{"go_goroutines", "Goroutines.", "/sched/goroutines:goroutines"},
	{"go_memstats_heap_alloc_bytes", "Objects on the heap.", "/memory/classes/heap/objects:bytes"},
	{"go_memstats_alloc_bytes_total", "All that was allocated on the heap.", "/gc/heap/allocs:bytes"},
	{"go_memstats_sys_bytes", "Memory that the runtime has mapped.", "/memory/classes/total:bytes"},
	{"go_gc_cycles_total_gc_cycles_total", "Garbage collections.", "/gc/cycles/total:gc-cycles"},
}

// emitRuntime emits the figures of the whole process, and leaves out those that the
// system does not give.
func emitRuntime(out *Scrape) {
	out.sample("go_info", "The release of Go.", 1, "version", runtime.Version())
	for _, s := range goSeries {
		read := []metrics.Sample{{Name: s.source}}
		if metrics.Read(read); read[0].Value.Kind() == metrics.KindUint64 {
			out.sample(s.name, s.help, float64(read[0].Value.Uint64()))
		}
	}
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_SELF, &usage) == nil {
		out.sample("process_cpu_seconds_total", "User and system time.", time.Duration(usage.Utime.Nano()+usage.Stime.Nano()).Seconds())
	}
	if self, err := procfs.Self(); err == nil {
		if stat, err := self.Stat(); err == nil {
			out.sample("process_resident_memory_bytes", "The resident set.", float64(stat.ResidentMemory()))
		}
	}
}
