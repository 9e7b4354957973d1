package journal

import (
	"sync"
	"testing"
	"time"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestASlowDiskWaitsForThePublishersThatItHasConfirmed(t *testing.T) {
	var r regrouping
	now := time.Now()
	r.synced(4*time.Millisecond, 30, 34, now)
	if wait := r.wait(63, now.Add(time.Millisecond)); wait != 2*time.Millisecond {
		t.Errorf("with one missing it waits %v", wait)
	}
	if wait := r.wait(64, now.Add(time.Millisecond)); wait != 0 {
		t.Errorf("with all back it waits %v", wait)
	}
}

func TestNobodyWaitsAloneOrAfterAPauseOrOnAFastDisk(t *testing.T) {
	now := time.Now()
	var alone, paused, fast regrouping
	alone.synced(4*time.Millisecond, 1, 0, now)
	paused.synced(4*time.Millisecond, 64, 0, now.Add(-3*time.Millisecond))
	fast.synced(slowSync-1, 1, 0, now)
	fast.synced(time.Second, 64, 0, now)
	for name, r := range map[string]*regrouping{"alone": &alone, "paused": &paused, "fast": &fast} {
		if wait := r.wait(1, now); wait != 0 || r.skip != 0 {
			t.Errorf("%s: waits %v, and skips %d", name, wait, r.skip)
		}
	}
}

func TestASteadyStreamIsSeldomHeldBack(t *testing.T) {
	var r regrouping
	now, held := time.Now(), 0
	for range 10_000 {
		r.synced(2*time.Millisecond, 100, 100, now)
		if r.expected > 0 {
			now, held = now.Add(r.wait(100, now)), held+1
			r.wait(175, now)
		}
	}
	if held == 0 || held > 20 {
		t.Errorf("%d of 10,000 batches were held", held)
	}
}

func TestABatchIsWrittenWhenThoseThatItWaitsForComeOrTheirTimeIsUp(t *testing.T) {
	j := start(t, testConfig(vfstest.New()))
	j.lazySet = true
	expect := func(patience time.Duration) {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.regrouping = regrouping{expected: 3, until: time.Now().Add(patience)}
	}
	expect(time.Hour)
	var publishers sync.WaitGroup
	for seq := range uint64(3) {
		publishers.Go(func() {
			if batch := j.AddMessage(new(Lane), 1, seq, &Message{}); batch != 1 {
				t.Errorf("message %d is in batch %d", seq, batch)
			}
			j.Want(1, 1)
		})
	}
	publishers.Wait()
	must(t, j.Flush())

	expect(20 * time.Millisecond)
	write(t, j, 4, 4)
	if j.Synced() != 2 {
		t.Errorf("%d batches are synced", j.Synced())
	}
}
