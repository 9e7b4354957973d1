package segment

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

const (
	testBodyBytes   = 66
	testRecordBytes = recordHeaderSize + 4 + testBodyBytes
)

func upTo(count int) (all []int) {
	for number := range count {
		all = append(all, number)
	}
	return all
}

func wantNumbers(t *testing.T, got []delivery, want []int) {
	t.Helper()
	if !slices.Equal(numbers(got), want) {
		t.Fatalf("got messages %v; want %v", numbers(got), want)
	}
}

// wantKeptAside closes the rig, and checks that it reported and kept one file.
func wantKeptAside(t *testing.T, r *rig, path string) {
	t.Helper()
	r.errands.wait()
	r.close()
	kept := r.files("/" + DamagedDir)
	if len(kept) != 1 || !strings.Contains(kept[0], filepath.Base(path)) {
		t.Errorf("kept aside %v; want %s", kept, path)
	}
	if logged := r.logged.String(); !strings.Contains(logged, "level=ERROR") || !strings.Contains(logged, path) {
		t.Errorf("the log does not report %s:\n%s", path, logged)
	}
}

func TestAFlippedBitCostsOnlyItsRecord(t *testing.T) {
	const count, victim = 30, 3
	first := newRig(t)
	first.durable(1).fill(count, testBodyBytes)
	first.close()
	paths := first.files("/queues/1")
	for name, hit := range map[string]struct {
		path   string
		number int
	}{"sealed": {paths[0], victim}, "open": {paths[1], 21 + victim}} {
		t.Run(name, func(t *testing.T) {
			for at := range testRecordBytes {
				fs := first.fs.Clone()
				fs.Edit(hit.path, func(data []byte) []byte {
					data[fileHeaderSize+victim*testRecordBytes+at] ^= 1 << (at % 8)
					return data
				})
				r := openRig(t, testConfig(fs, 2))
				q := r.durable(1)
				if got := q.takeAll(); at == validityOffset {
					wantNumbers(t, got, upTo(count))
				} else {
					wantNumbers(t, got, slices.Delete(upTo(count), hit.number, hit.number+1))
					wantKeptAside(t, r, hit.path)
				}
				r.close()
			}
		})
	}
}

func TestALostRecordIsNotCountedOnceTheLogIsDrained(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(10, testBodyBytes)
	r.fs.Edit(r.files(q.dir())[0], func(data []byte) []byte { data[fileHeaderSize+50] ^= 1; return data })
	wantNumbers(t, q.takeAll(), upTo(10)[1:])
	q.wantReady(0, 0)
}

func TestALostReturnedRecordIsNotCounted(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(3, testBodyBytes)
	taken := q.takeAll()
	q.locked(func() {
		q.Return(Ranges{{First: taken[0].seq, Last: taken[2].seq}}, 3*testBodyBytes, true)
		q.dropViews(func(*view) bool { return true })
	})
	r.fs.Edit(r.files(q.dir())[0], func(data []byte) []byte { data[fileHeaderSize+50] ^= 1; return data })
	wantNumbers(t, q.takeAll(), []int{1, 2})
	q.wantReady(0, 0)
}

func TestATruncatedSegmentServesWhatIsLeft(t *testing.T) {
	for _, size := range []int{0, 7, fileHeaderSize + 5*testRecordBytes, fileHeaderSize + 5*testRecordBytes + 40} {
		r := newRig(t)
		q := r.durable(1)
		q.fill(30, testBodyBytes)
		path := r.files(q.dir())[0]
		r.fs.Edit(path, func(data []byte) []byte { return data[:size] })
		wantNumbers(t, q.takeAll(), slices.Delete(upTo(30), size/testRecordBytes, 21))
		wantKeptAside(t, r, path)
	}
}

func TestAFileThatIsCutWhileMappedDoesNotCrashItsReader(t *testing.T) {
	cfg := testConfig(nil, 1)
	cfg.FS, cfg.Dir, cfg.SegmentBytes = vfs.OS{}, t.TempDir(), 1<<20
	store, err := Open(cfg)
	must(t, err)
	defer func() { must(t, store.Close()) }()
	q := (&rig{Store: store, t: t}).queue(1, false, false)
	q.fill(2000, testBodyBytes)
	q.take()
	const left = 64 << 10 // whole pages, on any platform
	must(t, os.Truncate(q.segmentPath(q.segments[0].place), left))
	wantNumbers(t, q.takeAll(), upTo((left - fileHeaderSize) / testRecordBytes)[1:])
}

func TestAMissingSegmentIsReportedAndPassed(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(30, testBodyBytes)
	must(t, r.fs.RemoveAll(r.files(q.dir())[0]))
	wantNumbers(t, q.takeAll(), upTo(30)[21:])
	if r.close(); !strings.Contains(r.logged.String(), "not_kept") {
		t.Errorf("the log does not report it:\n%s", r.logged)
	}
}

func TestADamagedBlobIsNeverDelivered(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	r.publish(0, BlobBytes+1, true, q)
	path := r.files(q.dir())[0]
	r.publish(1, 10, true, q)
	must(t, q.spill(blobSources{}))
	r.fs.Edit(path, func(data []byte) []byte { data[5000] ^= 1; return data })
	wantNumbers(t, q.takeAll(), []int{1})
	wantKeptAside(t, r, path)
}

func TestADamagedJournalKeepsItsOtherBatches(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	for number := range 3 {
		r.publish(number, testBodyBytes, true, q)
		must(t, r.Flush())
	}
	fs := r.fs.Clone()
	path := r.files("/" + journalDir)[1]
	fs.Edit(path, func(data []byte) []byte { data[bytes.Index(data, bodyOf(1, testBodyBytes))] ^= 1; return data })
	next := r.restart(fs)
	wantNumbers(t, next.durable(1).takeAll(), []int{0, 2})
	wantKeptAside(t, next, path)
}

func TestANewerFormatIsRefusedByNameAndLeftUntouched(t *testing.T) {
	r := newRig(t)
	r.durable(1).fill(30, testBodyBytes)
	r.close()
	r.fs.Edit("/checkpoint", func(b []byte) []byte {
		b[8] = 9
		return le.AppendUint64(b[:len(b)-8], xxhash.Sum64(b[:len(b)-8]))
	})
	forbidChanges(t, r.fs)
	_, err := Open(testConfig(r.fs, 2))
	for _, err := range []error{err, CheckFormat(r.fs, "/")} {
		if err == nil || !strings.Contains(err.Error(), "newer Leveret: its storage format is version 9") {
			t.Errorf("got %v", err)
		}
	}
}

func forbidChanges(t *testing.T, fs *vfstest.FS) {
	fs.SetHook(func(op, path string) error {
		if op != "map" {
			t.Errorf("%s %s, although nothing may change", op, path)
		}
		return nil
	})
}
