package segment

import (
	"errors"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// A smallDisk says that it has so many bytes free.
type smallDisk struct {
	*vfstest.FS
	free atomic.Int64
}

func (d *smallDisk) FreeBytes(string) (int64, error) { return d.free.Load(), nil }

func rigOnSmallDisk(t *testing.T, floor, free int64) (*rig, *smallDisk) {
	t.Helper()
	r := newRig(t)
	disk := &smallDisk{FS: r.fs}
	disk.free.Store(free)
	r.cfg.FS, r.cfg.DiskFloor = disk, floor
	r.measureSpace()
	return r, disk
}

func TestMessagesInMemoryCountAgainstTheFloor(t *testing.T) {
	r, _ := rigOnSmallDisk(t, 40<<10, 60<<10)
	q := r.queue(1, false, false)
	count := 0
	for ; !r.Congested(); count++ {
		r.publish(count, 1000, false, q)
	}
	if !r.LowOnSpace() || count < 10 || count > 20 || r.CongestedForMoves() {
		t.Fatalf("after %d messages, low is %v, and for moves %v", count, r.LowOnSpace(), r.CongestedForMoves())
	}
	must(t, r.maintain(true))
	q.settle(q.takeAll()...)
	if must(t, r.maintain(true)); r.Congested() || !strings.Contains(r.logged.String(), "disk space again") {
		t.Errorf("it is still congested, and logged:\n%s", r.logged)
	}
}

func TestABlobWaitsForRoomUntilTheStoreStops(t *testing.T) {
	r, disk := rigOnSmallDisk(t, 1<<20, 3<<20)
	alarms := make(chan struct{}, 100)
	r.cfg.OnProgress = func() { alarms <- struct{}{} }
	write := func() chan error {
		m, result := &Message{Persistent: true, Body: make([]byte, 3<<20)}, make(chan error)
		go func() { result <- r.WriteBlob(m, []*Log{r.durable(1).Log}) }()
		for <-alarms; !r.LowOnSpace(); {
			<-alarms
		}
		return result
	}
	result := write()
	disk.free.Store(9 << 20)
	must(t, <-result)
	disk.free.Store(3 << 20)
	result = write()
	if r.BeginStop(); !errors.Is(<-result, syscall.ENOSPC) {
		t.Error("the second blob did not give up")
	}
}

// The disk is full for one write after another, of every kind that the store makes.
func TestAFullDiskAtAnyWriteLosesNothingAndStopsNothing(t *testing.T) {
	for calls, reached := int64(1), true; reached; calls++ {
		r := newRig(t)
		q := r.durable(1)
		var seen atomic.Int64
		r.fs.SetHook(func(op, _ string) error {
			if (op == "write" || op == "open" || op == "mkdir") && seen.Add(1) == calls {
				return syscall.ENOSPC
			}
			return nil
		})
		q.fill(30, testBodyBytes)
		for number := 30; number < 100; number++ {
			r.publish(number, testBodyBytes, true, q)
		}
		must(t, q.spill(blobSources{}))
		r.compressAll()
		var want []int
		for _, d := range q.takeAll() {
			if d.number%4 == 0 {
				want = append(want, d.number)
			} else {
				q.settle(d)
			}
		}
		r.pass(firstPass)
		r.pass(firstPass)
		r.close()
		reached = seen.Load() >= calls
		r.fs.SetHook(nil)
		if report := checkDir(t, r.fs); len(report.Damages) > 0 {
			t.Fatalf("a full disk at call %d left %+v", calls, report.Damages)
		}
		next := r.restart(r.fs.PowerCut(0))
		wantNumbers(t, next.durable(1).takeAll(), want)
		next.close()
	}
}
