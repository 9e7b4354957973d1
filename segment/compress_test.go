package segment

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// compressAll packs every cold segment, and removes the files that this replaces.
func (r *rig) compressAll() {
	r.t.Helper()
	r.cfg.CPUs = 1 << 20 // whatever the tests are using
	for r.lookAround(); len(r.compression.due) > 0; {
		r.compression.spent = 0
		must(r.t, r.compressNext())
	}
	r.pass(routinePass)
}

func (r *rig) packedFiles(q *queue) []string {
	return slices.DeleteFunc(r.files(q.dir()), func(path string) bool { return filepath.Ext(path) != packedSuffix })
}

func (r *rig) sizeOf(path string) (size int) {
	r.fs.Edit(path, func(data []byte) []byte { size = len(data); return data })
	return size
}

func TestTheColdMiddleOfABacklogIsPacked(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(200, testBodyBytes)
	r.compressAll()
	var packed []bool
	for _, seg := range q.segments {
		packed = append(packed, seg.packed)
	}
	// The cursor's segment, the next, and the one that still takes records are left.
	if want := []bool{false, false, true, true, true, true, true, true, true, false}; !slices.Equal(packed, want) {
		t.Fatalf("packed are %v; want %v", packed, want)
	}
	if files, done := r.files(q.dir()), r.Stats().Compression; len(files) != 10 || done.Count != 7 || done.FreedBytes == 0 {
		t.Errorf("the files are %v, after %+v", files, done)
	}
	next := r.restart(r.fs.PowerCut(0))
	defer next.close()
	for _, q := range []*queue{q, next.durable(1)} {
		q.wantReady(200, 200*testBodyBytes)
		wantNumbers(t, q.takeAll(), upTo(200))
	}
}

func TestIncompressibleSegmentsAreSampledOnceAndLeftAlone(t *testing.T) {
	r := newRig(t)
	q, random := r.durable(1), rand.NewChaCha8([32]byte{})
	for range 50 {
		m := Message{Persistent: true, Body: make([]byte, 400)}
		_, _ = random.Read(m.Body)
		q.locked(func() { q.Append(&m) })
	}
	must(t, q.spill(blobSources{}))
	r.fs.SetHook(func(op, path string) error {
		if op == "write" && strings.HasSuffix(path, packedSuffix) {
			t.Errorf("%s was written", path)
		}
		return nil
	})
	r.compressAll()
	r.close()
	r = r.restart(r.fs)
	defer r.close()
	if r.lookAround(); len(r.compression.due) > 0 {
		t.Errorf("%d segments are due again", len(r.compression.due))
	}
}

func TestNothingIsPackedWithoutCPUToSpareOrCloseToAFastConsumer(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(200, testBodyBytes)
	must(t, r.maintain(true))
	for range 10 {
		q.take()
	}
	if r.compressAll(); len(r.packedFiles(q)) > 0 {
		t.Errorf("%v are packed", r.packedFiles(q))
	}
	if r.compressAll(); len(r.packedFiles(q)) == 0 {
		t.Error("nothing is packed after the consumer has stopped")
	}
}

func TestAFlippedBitInAPackedSegmentCostsAtMostItsBlock(t *testing.T) {
	const count, perBlock = 100, 5
	first := newRig(t)
	q := first.durable(1)
	q.fill(count, testBodyBytes)
	first.compressAll()
	first.close()
	path := first.packedFiles(q)[0]
	for at := range first.sizeOf(path) {
		fs := first.fs.Clone()
		fs.Edit(path, func(data []byte) []byte { data[at] ^= 1 << (at % 8); return data })
		r := openRig(t, testConfig(fs, 2))
		got := numbers(r.durable(1).takeAll())
		lost := slices.DeleteFunc(upTo(count), func(number int) bool { return slices.Contains(got, number) })
		if !slices.IsSorted(got) || len(lost) > 0 && lost[len(lost)-1]-lost[0] >= perBlock {
			t.Fatalf("a flip in byte %d lost %v", at, lost)
		} else if len(lost) > 0 {
			wantKeptAside(t, r, path)
		}
		r.close()
	}
}

func TestViewsStayWithinTheirLimitsHoweverManyLogsAreRead(t *testing.T) {
	r := openRig(t, testConfig(vfstest.New(), 1))
	defer r.close()
	r.mapped.limit, r.unpacked.limit = 4, 4<<10
	var queues []*queue
	for id := range uint64(20) {
		queues = append(queues, r.durable(id+1))
		queues[id].fill(100, testBodyBytes)
	}
	r.compressAll()
	for number := range 100 {
		for _, q := range queues {
			if d, _ := q.take(); d.number != number {
				t.Fatalf("log %d gave message %d; want %d", q.id, d.number, number)
			}
		}
		r.finishErrands()
		const journalFiles = 1
		if room, _ := r.unpacked.room(); room < 0 || r.fs.InUse() > r.mapped.limit+journalFiles {
			t.Fatalf("%d files are in use, and unpacked views are %d bytes under their limit", r.fs.InUse(), room)
		}
	}
}
