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
	if r.fail(r.runPass(firstPass)) == nil {
		t.Fatal("the pass succeeded")
	}
	unreadable := 0
	for _, d := range taken {
		if _, ok := q.read(func(into *Batch) Status { return q.Fetch(d.seq, into) }); !ok {
			unreadable++
		}
	}
	if err := r.Close(); err == nil || unreadable == 0 {
		t.Fatalf("the failure left %d messages unreadable, and Close returned %v", unreadable, err)
	}

	next := r.restart(r.fs.PowerCut(0))
	defer next.close()
	if got := numbers(next.durable(1).takeAll()); len(got) != count {
		t.Errorf("recovered %v, want %d messages", got, count)
	}
}
