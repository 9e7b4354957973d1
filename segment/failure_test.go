package segment

import (
	"strings"
	"syscall"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestWhatAFailedSyncTakesFromASegmentStaysInTheJournal(t *testing.T) {
	const count = 20
	r := openRig(t, testConfig(vfstest.New(), 1))
	q := r.durable(1)
	for number := range count {
		r.publish(number, 500, true, q)
	}
	taken := q.takeAll()
	must(t, q.spill(blobSources{}))
	r.fs.SetHook(func(op, path string) error {
		if op == "sync" && strings.HasSuffix(path, segmentSuffix) {
			return syscall.EIO
		}
		return nil
	})
	if r.runPass(firstPass) == nil {
		t.Fatal("the pass succeeded")
	}
	for _, d := range taken {
		var status Status
		if q.locked(func() { status = q.Fetch(d.seq, new(Batch)) }); status != Cold {
			t.Fatalf("message %d was read from the segment, with status %d", d.number, status)
		}
		r.errands.wait()
	}
	if r.Close() == nil {
		t.Fatal("Close has forgotten the failure")
	}

	next := r.restart(r.fs.PowerCut(0))
	defer next.close()
	if got := numbers(next.durable(1).takeAll()); len(got) != count {
		t.Errorf("recovered %v, want %d messages", got, count)
	}
}
