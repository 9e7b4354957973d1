package segment

import (
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestTailsAreNotCarriedRoundAndRoundOnAFullDisk(t *testing.T) {
	r, disk := rigOnSmallDisk(t, 1<<20, 1<<30)
	for id := range uint64(40) {
		r.publish(0, 1000, true, r.durable(id+1))
		must(t, r.Flush())
	}
	disk.free.Store(1 << 10)
	must(t, r.maintain(true))
	position, checkpoints := r.journal.Position(), r.done.Checkpoints
	for range 10 {
		must(t, r.maintain(true))
	}
	if r.journal.Position() != position || r.done.Checkpoints != checkpoints {
		t.Errorf("while idle it wrote %d batches and %d checkpoints", r.journal.Position()-position, r.done.Checkpoints-checkpoints)
	}
	disk.free.Store(1 << 30)
}

func TestABlobThatMovesPassesThoseThatWaitForRoom(t *testing.T) {
	const size = 2 << 20
	r, _ := rigOnSmallDisk(t, 4<<20, 5<<20)
	logs := []*Log{r.durable(1).Log}
	var waiting sync.WaitGroup
	defer waiting.Wait()
	defer r.BeginStop()
	for range maxBlobWrites {
		waiting.Go(func() { _ = r.WriteBlob(&Message{Persistent: true, Body: make([]byte, size)}, logs) })
	}
	for r.space.waitBytes.Load() < maxBlobWrites*size {
		r.pause(spaceRetryDelay / 10)
	}
	if r.measureSpace(); !r.Congested() || r.CongestedForMoves() {
		t.Fatalf("congested is %v, and for moves %v", r.Congested(), r.CongestedForMoves())
	}
	must(t, r.WriteBlob(&Message{Persistent: true, Moving: true, Body: make([]byte, size)}, logs))
}

func TestASnapshotFreesItsFilesWhileTheWorkerWaitsForRoom(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(60, testBodyBytes)
	r.pass(firstPass)
	sn, err := r.Snapshot()
	must(t, err)
	q.settle(q.takeAll()...)
	r.pass(firstPass)

	// The disk is full until a segment goes.
	var freed atomic.Bool
	stuck := make(chan struct{})
	tell := sync.OnceFunc(func() { close(stuck) })
	r.fs.SetHook(func(op, path string) error {
		if op == "remove" && strings.HasSuffix(path, segmentSuffix) {
			freed.Store(true)
		} else if op == "write" && !freed.Load() {
			tell()
			return syscall.ENOSPC
		}
		return nil
	})
	passed := make(chan error)
	go func() {
		r.working.Lock()
		defer r.working.Unlock()
		passed <- r.runPass(firstPass)
	}()
	<-stuck
	sn.Close()
	must(t, <-passed)
}

func TestAStartOnAFullDiskTriesOneSpillAndSaysSo(t *testing.T) {
	const count = 300
	cfg := testConfig(vfstest.New(), 1)
	cfg.JournalLimit = 16 << 20
	r := openRig(t, cfg)
	for number := range count {
		r.publish(number, 3000, true, r.durable(1))
	}
	must(t, r.Flush())
	fs := r.fs.Clone()
	r.close()

	var tries atomic.Int64
	fs.SetHook(func(op, path string) error {
		if op == "write" && strings.HasSuffix(path, segmentSuffix) {
			tries.Add(1)
			return syscall.EDQUOT
		}
		return nil
	})
	r = r.restart(fs)
	defer r.close()
	wantNumbers(t, r.durable(1).takeAll(), upTo(count))
	if tries.Load() > 3 || strings.Count(r.logged.String(), "the disk has refused") != 1 {
		t.Errorf("it tried %d times, and logged:\n%s", tries.Load(), r.logged)
	}
}

func TestACopyAsideLeavesRoomForTheStart(t *testing.T) {
	r, _ := rigOnSmallDisk(t, 1<<20, spareBytes)
	if attrs := r.copyAside("/" + checkpointFile); attrs[0] != "not_kept" || len(r.files("/"+DamagedDir)) > 0 {
		t.Errorf("it said %v, and kept %v", attrs, r.files("/"+DamagedDir))
	}
}
