package segment

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs"
)

// realRig is a rig on real files, whose mappings fault when they are cut short.
func realRig(t *testing.T) *rig {
	cfg := testConfig(nil, 1)
	cfg.FS, cfg.Dir, cfg.SegmentBytes, cfg.MemoryBudget, cfg.JournalLimit = vfs.Unsynced{}, t.TempDir(), 1<<20, 64<<20, 16<<20
	store, err := Open(cfg)
	must(t, err)
	must(t, store.runPass(firstPass))
	t.Cleanup(func() {
		if must(t, store.Close()); cfg.Pool.UsedBytes() != 0 {
			t.Errorf("%d bytes of the pool are still in use", cfg.Pool.UsedBytes())
		}
	})
	return &rig{Store: store, t: t}
}

func (q *queue) cutFiles(suffix string) {
	paths, _ := filepath.Glob(filepath.Join(q.dir(), "*"+suffix))
	if len(paths) == 0 {
		q.rig.t.Fatalf("the queue has no %s file", suffix)
	}
	for _, path := range paths {
		must(q.rig.t, os.Truncate(path, 0))
	}
}

func TestWhatHasBeenReadOutlivesItsFile(t *testing.T) {
	q := realRig(t).durable(1)
	q.fill(100, 1000)
	var batch Batch
	defer batch.Release()
	for range 50 {
		q.await(func() Status { return q.Take(&batch) })
	}
	q.locked(func() {
		q.Peek(func(h Head) bool {
			if q.cutFiles(".seg"); le.Uint32(h.Envelope) != 50 {
				t.Errorf("the front has the envelope %v", h.Envelope)
			}
			return true
		})
	})
	q.rig.publish(100, 1000, true, q)
	q.await(func() Status { return q.Take(&batch) })
	for i, number := range append(upTo(50), 100) {
		if !bytes.Equal(batch.Records[i].Body, bodyOf(number, 1000)) {
			t.Fatalf("record %d is not message %d", i, number)
		}
	}
}

func TestABlobThatIsCutShortOnItsWayToAnotherLogCostsOnlyItself(t *testing.T) {
	r := realRig(t)
	source, target := r.durable(1), r.durable(2)
	source.fill(1, 2*BlobBytes)
	var batch Batch
	defer batch.Release()
	source.await(func() Status { return source.Take(&batch) })
	source.cutFiles(blobSuffix)
	if _, ok := batch.Last().CopyBody(BlobBytes); ok {
		t.Error("a body that is gone was copied")
	}
	var m Message
	m.Set(0, true, nil, batch.Last().Body, batch.Last().Shared)
	must(t, r.WriteBlob(&m, []*Log{target.Log}))
	target.locked(func() { target.Append(&m) })
	r.publish(1, 10, true, target)
	must(t, target.spill(blobSources{}))
	wantNumbers(t, target.takeAll(), []int{1})
}
