package process

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func awaitPercent(t *testing.T, holds func(percent uint64) bool) {
	t.Helper()
	sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for deadline := time.Now().Add(20 * time.Second); ; runtime.GC() {
		if metrics.Read(sample); holds(sample[0].Value.Uint64()) {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("the collector stays at %d%%", sample[0].Value.Uint64())
		}
	}
}

func TestGarbageGetsRoomForPointersAndNotForMessages(t *testing.T) {
	t.Setenv("GOGC", "")
	if loops := Dedicate(3); loops != 3 || runtime.GOMAXPROCS(0) < 3+spareProcs {
		t.Errorf("%d loops have %d processors", loops, runtime.GOMAXPROCS(0))
	}
	messages := make([]byte, 128<<20)
	awaitPercent(t, func(percent uint64) bool { return percent == minHeadroomPercent })
	runtime.KeepAlive(messages)

	pointers := make([]*int, 4<<20)
	awaitPercent(t, func(percent uint64) bool { return percent >= 90 })
	runtime.KeepAlive(pointers)
}
