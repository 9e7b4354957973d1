package segment

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestRecoveryMakesItsCheckpointSafeBeforeRemovingFiles(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(21, testBodyBytes)
	must(t, r.Flush())
	r.pass(firstPass)
	q.settle(q.takeAll()[:20]...)
	r.pass(routinePass)

	// The process is killed as a checkpoint that names a copy has just been renamed.
	var killed *vfstest.FS
	r.fs.SetHook(func(op, path string) error {
		if op == "sync" && path == "/" && killed == nil {
			killed = r.fs.Clone()
		}
		return nil
	})
	r.pass(routinePass)
	r.fs.SetHook(nil)
	recovering := openIdle(t, testConfig(killed, 2))
	must(t, killed.Sync(q.dir()))
	cut := killed.PowerCut(0)
	recovering.close()

	last := openRig(t, testConfig(cut, 3))
	defer last.close()
	wantNumbers(t, last.durable(1).takeAll(), []int{20})
}

func TestAClosedLogHasNothingToTake(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(3, testBodyBytes)
	d, _ := q.take()
	q.locked(func() { q.Return(Ranges{{First: d.seq, Last: d.seq}}, d.size, true) })
	r.close()
	// A load that Close waits for calls its owner, which may try again.
	q.wantReady(0, 0)
	if d, ok := q.take(); ok {
		t.Errorf("took %+v", d)
	}
}

func TestADeletedLogKeepsNothingThatIsAppended(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.locked(func() { q.Delete(nil) })
	r.publish(0, SharedBytes+1, true, q)
	q.wantReady(0, 0)
	wantUnused(t, r.cfg.Pool)
}

func TestCountsOfTransientMessagesDoNotOutliveThem(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	r.publish(0, 10, false, q)
	d, _ := q.take()
	q.locked(func() { q.SetCount(d.seq, 1) })
	r.close()
	next := r.restart(r.fs)
	defer next.close()
	q = next.durable(1)
	q.takeAll()
	if next.pass(routinePass); len(q.counts) > 0 {
		t.Errorf("an empty log has the counts %v", q.counts)
	}
}

func TestALogIsNotSpilledAgainForWhatWasBeingSpilled(t *testing.T) {
	cfg := testConfig(vfstest.New(), 1)
	cfg.MemoryBudget, cfg.SegmentBytes = 16<<20, 1<<20
	r := openRig(t, cfg)
	defer r.close()
	q := r.queue(1, false, false)
	for number := 0; !q.spillDue; number++ {
		r.publish(number, 1000, false, q)
	}
	var once sync.Once
	r.fs.SetHook(func(string, string) error {
		once.Do(func() { r.publish(0, 1000, false, q) })
		return nil
	})
	must(t, r.relieveMemory())
	must(t, r.relieveMemory())
	if len(q.tail) == 0 {
		t.Error("a tail of one message was spilled")
	}
}

func TestABlobThatIsNeverAppendedIsRemoved(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	m := Message{Persistent: true, Body: bodyOf(0, BlobBytes+1)}
	must(t, r.WriteBlob(&m, []*Log{q.Log}))
	q.locked(func() { q.DropBlob(&m) })
	must(t, r.maintain(true))
	if files := r.files(q.dir()); len(files) > 0 {
		t.Errorf("%v are left", files)
	}
}

func TestALogHasTimedMessagesUntilTheLastIsSettled(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.locked(func() { q.Append(&Message{Persistent: true, Timed: true, Envelope: make([]byte, 4)}) })
	q.fill(1, testBodyBytes)
	r.close()
	next := r.restart(r.fs)
	defer next.close()
	q = next.durable(1)
	d, _ := q.take()
	before := q.HasTimed()
	if q.settle(d); !before || q.HasTimed() {
		t.Errorf("HasTimed is %v before, and %v after", before, q.HasTimed())
	}
}

func TestAReadThatCannotMapItsFileIsTriedAgain(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(3, testBodyBytes)
	var failed atomic.Bool
	r.fs.SetHook(func(op, _ string) error {
		if op == "map" && !failed.Swap(true) {
			return syscall.EMFILE
		}
		return nil
	})
	wantNumbers(t, q.takeAll(), upTo(3))
}

func TestAnUnclaimedLogIsKept(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(30, testBodyBytes)
	r.publish(30, testBodyBytes, true, q)
	r.close()
	r = r.restart(r.fs)
	r.close()
	r = r.restart(r.fs)
	defer r.close()
	wantNumbers(t, r.durable(1).takeAll(), upTo(31))
}

func TestASmallTailIsCarriedInTheJournalInsteadOfSpilled(t *testing.T) {
	r := newRig(t)
	idle, busy := r.durable(1), r.durable(2)
	r.publish(0, 10, true, idle)
	for number := range 100 {
		r.publish(number, 3000, true, busy)
		busy.settle(busy.takeAll()...)
		must(t, r.Flush())
		must(t, r.maintain(false))
	}
	if files := r.files(idle.dir()); len(files) > 0 || r.covered < 50 {
		t.Errorf("the idle log has %v, and the checkpoint is at batch %d", files, r.covered)
	}
	next := r.restart(r.fs.PowerCut(0))
	defer next.close()
	wantNumbers(t, next.durable(1).takeAll(), []int{0})
}

func TestAFailedWriteStopsTheStoreAndLosesNothingSynced(t *testing.T) {
	for calls, failed := int64(1), true; failed; calls++ {
		var failures, seen atomic.Int64
		cfg := testConfig(vfstest.New(), 1)
		cfg.OnFailure = func(error) { failures.Add(1) }
		r := openRig(t, cfg)
		q := r.durable(1)
		q.fill(30, testBodyBytes)
		must(t, r.Flush())
		r.publish(30, testBodyBytes, true, q)
		r.fs.SetHook(func(string, string) error {
			if seen.Add(1) == calls {
				return syscall.EIO
			}
			return nil
		})
		err := r.Close()
		if failed = seen.Load() >= calls; errors.Is(err, syscall.EIO) != failed || (failures.Load() == 1) != failed {
			t.Fatalf("call %d of %d failed: Close returned %v, after %d failures", calls, seen.Load(), err, failures.Load())
		}
		next := r.restart(r.fs.PowerCut(uint64(calls)))
		got := next.durable(1).takeAll()
		next.close()
		wantNumbers(t, got, upTo(max(30, len(got))))
	}
}

func TestPublishersAndConsumersRaceWithTheWorker(t *testing.T) {
	const count = 20_000
	cfg := testConfig(vfstest.New(), 1)
	cfg.SegmentBytes, cfg.JournalLimit, cfg.MemoryBudget = 16<<10, 1<<20, 256<<10
	r := openIdle(t, cfg)
	must(t, r.Start())
	queues := []*queue{r.durable(1), r.queue(2, true, true), r.queue(3, false, false)}
	published := make([]chan struct{}, len(queues))
	spared := make([][]int, len(queues))
	var consumers sync.WaitGroup
	for i, q := range queues {
		published[i] = make(chan struct{}, count)
		consumers.Go(func() {
			random := rand.New(rand.NewPCG(1, q.id))
			for number := range count {
				<-published[i]
				d, _ := q.take()
				if random.IntN(200) == 0 {
					q.locked(func() { q.Return(Ranges{{First: d.seq, Last: d.seq}}, d.size, true) })
					d, _ = q.take()
				}
				if d.number != number {
					t.Errorf("log %d gave message %d; want %d", q.id, d.number, number)
					return
				}
				if random.IntN(50) == 0 {
					spared[i] = append(spared[i], number)
				} else {
					q.settle(d)
				}
			}
		})
	}
	for number := range count {
		size := 100
		if number%2000 == 0 {
			size = SharedBytes + number/4000%2*BlobBytes + 1
		}
		r.Commit(r.publish(number, size, true, queues...)[0])
		for _, c := range published {
			c <- struct{}{}
		}
	}
	consumers.Wait()
	must(t, r.Flush())
	next := r.restart(r.fs.PowerCut(3))
	defer next.close()
	r.close()
	wantNumbers(t, next.durable(1).takeAll(), spared[0])
	wantNumbers(t, next.durable(2).takeAll(), spared[1])
	if logged := r.logged.String() + next.logged.String(); strings.Contains(logged, "level=ERROR") {
		t.Errorf("damage was reported:\n%s", logged)
	}
}

func TestABacklogLargerThanTheBudgetComesBackInOrder(t *testing.T) {
	progress := make(chan struct{}, 1)
	cfg := testConfig(vfstest.New(), 1)
	cfg.SegmentBytes = 64 << 10
	cfg.OnProgress = func() {
		select {
		case progress <- struct{}{}:
		default:
		}
	}
	r := openIdle(t, cfg)
	must(t, r.Start())
	defer r.close()
	q := r.queue(1, false, false)
	for number := range 10_000 {
		for r.Congested() {
			select {
			case <-progress:
			case <-time.After(patience):
				t.Fatal("the store stays congested")
			}
		}
		r.publish(number, 1000, false, q)
		if used := cfg.Pool.UsedBytes(); used > cfg.MemoryBudget+maxChunkBytes {
			t.Fatalf("%d bytes are in use", used)
		}
	}
	wantNumbers(t, q.takeAll(), upTo(10_000))
}

func TestACheckpointIsNotWrittenThroughASecondNameOfTheLast(t *testing.T) {
	r := newRig(t)
	r.close()
	must(t, r.fs.Link("/"+checkpointFile, "/"+nextCheckpointFile))
	r.fs.SetHook(func(op, _ string) error {
		if op == "rename" {
			if cp, err := readCheckpoint(r.fs, "/"); err != nil || !cp.clean {
				t.Errorf("before its renaming, the checkpoint is %+v, %v", cp, err)
			}
			r.fs.SetHook(nil)
		}
		return nil
	})
	r.restart(r.fs).close()
}

func TestADeepLogLagsUntilItsTailIsSpilled(t *testing.T) {
	r := newRig(t)
	deep, shallow := r.queue(1, false, false), r.queue(2, false, false)
	deep.fill(200, testBodyBytes)
	for number := range lagTailBytes/BlobBytes + 1 {
		r.publish(number, BlobBytes, false, deep, shallow)
	}
	if !deep.Lags() || shallow.Lags() {
		t.Fatalf("the deep log lags: %v; the other: %v", deep.Lags(), shallow.Lags())
	}
	if must(t, r.maintain(false)); deep.Lags() {
		t.Error("it still lags")
	}
}
