package process

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// Left alone, Go's collector lets the heap double between its rounds. But a round
// costs only as much as the memory that has pointers, and a broker's is mostly
// messages, which have none. So garbage is given the room that the pointers call for,
// and no less than these:
const (
	minHeadroomBytes   = 6 << 20
	minHeadroomPercent = 12
)

var startPacing = sync.OnceFunc(func() { pace(100) })

// pace sets the room for the next round, and has itself called after that.
func pace(percent int) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(samples)
	if wanted := headroomPercent(samples[0].Value.Uint64(), samples[1].Value.Uint64()); wanted != percent {
		percent = wanted
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), pace, percent)
}

func headroomPercent(liveBytes, scannedBytes uint64) int {
	percent := 100 * (scannedBytes + minHeadroomBytes) / max(liveBytes, 1)
	// SetGCPercent stops the world, so small changes are rounded away.
	return int(max(min(percent/10*10, 100), minHeadroomPercent))
}
