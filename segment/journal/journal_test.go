package journal

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// batchesPerFile is how many small batches a file holds under testLimit.
const (
	batchesPerFile = 4
	testLimit      = filesPerLimit * (batchesPerFile + 1) * vfs.BlockSize
	entryBytes     = messageHeaderSize + 1500
	firstFile      = "/000001.jnl"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testConfig(fs vfs.FS) Config {
	return Config{FS: fs, Dir: "/", LimitBytes: testLimit, Remove: fs.RemoveAll, OnProgress: func() {}, OnGrowth: func() {}, OnCrowded: func() {}, OnFailure: func(error) {}}
}

func start(t *testing.T, cfg Config) *Journal {
	t.Helper()
	replay, err := Read(cfg.FS, cfg.Dir, 1, 0)
	must(t, err)
	defer replay.Close()
	j := Start(cfg, replay)
	t.Cleanup(func() { _ = j.Close() })
	return j
}

func bodyOf(seq uint64) []byte { return bytes.Repeat([]byte{byte(seq)}, 1500) }

// write syncs a batch for each sequence number.
func write(t *testing.T, j *Journal, first, last uint64) {
	t.Helper()
	var lane Lane
	for seq := first; seq <= last; seq++ {
		j.AddMessage(&lane, 1, seq, &Message{Body: bodyOf(seq)})
		must(t, j.Flush())
	}
}

func read(t *testing.T, fs vfs.FS, from uint64) (seqs []uint64, faults []Fault) {
	t.Helper()
	replay, err := Read(fs, "/", from, 0)
	must(t, err)
	defer replay.Close()
	must(t, replay.Visit(func(e Entry) {
		if m, _ := replay.Message(e.Message); !bytes.Equal(m.Body, bodyOf(e.Seqs.First)) {
			t.Errorf("message %d has a wrong body", e.Seqs.First)
		}
		seqs = append(seqs, e.Seqs.First)
	}))
	return seqs, replay.Faults
}

func wantReplay(t *testing.T, fs vfs.FS, from uint64, seqs []uint64, faults ...Fault) {
	t.Helper()
	if gotSeqs, gotFaults := read(t, fs, from); !slices.Equal(gotSeqs, seqs) || !slices.Equal(gotFaults, faults) {
		t.Errorf("replayed %v with faults %v; want %v with %v", gotSeqs, gotFaults, seqs, faults)
	}
}

func flipped(fs *vfstest.FS, offset int) *vfstest.FS {
	fs = fs.Clone()
	fs.Edit(firstFile, func(data []byte) []byte { data[offset] ^= 1; return data })
	return fs
}

func TestEntriesComeBackInOrderWithOneCopyOfABody(t *testing.T) {
	var lane Lane
	fs := vfstest.New()
	j := start(t, testConfig(fs))
	m := Message{Time: 7, Flags: 3, Envelope: []byte("envelope"), Body: []byte("body")}
	first, second := j.AddMessage(&lane, 1, 10, &m), j.AddMessage(&lane, 2, 20, &m)
	j.AddCount(&lane, 1, 10, 4)
	j.AddSettled(&lane, 2, []Range{{5, 20}}, 4)
	must(t, j.Flush())

	replay, err := Read(fs.PowerCut(0), "/", 1, 0)
	must(t, err)
	defer replay.Close()
	var got []Entry
	must(t, replay.Visit(func(e Entry) { got = append(got, e) }))
	if len(got) != 4 || got[0].Log != 1 || got[1].Seqs.First != 20 || got[2].Count != 4 || !got[3].Settled || got[3].Seqs != (Range{5, 20}) {
		t.Fatalf("replayed %+v", got)
	}
	if first == second && got[0].Message != got[1].Message {
		t.Error("one batch holds the body twice")
	}
	if back, _ := replay.Message(got[1].Message); back.Time != 7 || back.Flags != 3 || string(back.Envelope) != "envelope" || string(back.Body) != "body" {
		t.Errorf("replayed %+v", back)
	}
}

func TestAnEntryThatNobodyWaitsForIsSynced(t *testing.T) {
	var lane Lane
	cfg, synced := testConfig(vfstest.New()), make(chan struct{}, 1)
	cfg.OnProgress = func() { synced <- struct{}{} }
	start(t, cfg).AddCount(&lane, 1, 1, 1)
	select {
	case <-synced:
	case <-time.After(20 * time.Second):
		t.Fatal("it never was")
	}
}

func TestABadLastBatchIsTornAndItsIndexIsUsedAgain(t *testing.T) {
	fs := vfstest.New()
	write(t, start(t, testConfig(fs)), 1, 3)
	fs = flipped(fs, 3*vfs.BlockSize+100)
	wantReplay(t, fs, 1, []uint64{1, 2}, Fault{Path: firstFile, Batches: Range{3, 3}, Torn: true})
	write(t, start(t, testConfig(fs)), 4, 4)
	wantReplay(t, fs, 1, []uint64{1, 2, 4})
}

func TestABadBatchBeforeAGoodOneIsDamage(t *testing.T) {
	fs := vfstest.New()
	write(t, start(t, testConfig(fs)), 1, 5)
	for offset, lost := range map[int]int{0: 0, 9: 0, 100: entryBytes} {
		wantReplay(t, flipped(fs, 2*vfs.BlockSize+offset), 1, []uint64{1, 3, 4, 5}, Fault{Path: firstFile, Batches: Range{2, 2}, LostBytes: lost})
		wantReplay(t, flipped(fs, 4*vfs.BlockSize+offset), 1, []uint64{1, 2, 3, 5}, Fault{Path: firstFile, Batches: Range{4, 4}, LostBytes: lost})
	}
}

func TestAFlippedBitCostsOnlyItsSpanOfABatch(t *testing.T) {
	var lane Lane
	fs := vfstest.New()
	j := start(t, testConfig(fs))
	j.lazySet = true // so that they all go in one batch
	for seq := uint64(1); seq <= 9; seq++ {
		m := Message{Body: bodyOf(seq)}
		j.AddMessage(&lane, 1, seq, &m)
		j.AddMessage(&lane, 2, seq, &m)
	}
	must(t, j.Flush())
	write(t, j, 10, 10)
	// The third message ends the first span, so its repeat is in the second.
	wantReplay(t, flipped(fs, vfs.BlockSize+100), 1, []uint64{4, 4, 5, 5, 6, 6, 7, 7, 8, 8, 9, 9, 10},
		Fault{Path: firstFile, Batches: Range{1, 1}, LostBytes: 3*entryBytes + 2*repeatSize})
}

func TestBatchesThatAreKnownToBeSyncedAreMissed(t *testing.T) {
	fs := vfstest.New()
	write(t, start(t, testConfig(fs)), 1, 3)
	fs.Edit(firstFile, func(data []byte) []byte { return data[:2*vfs.BlockSize] })
	replay, err := Read(fs, "/", 1, 3)
	must(t, err)
	defer replay.Close()
	if want := []Fault{{Path: firstFile, Batches: Range{2, 3}}}; !slices.Equal(replay.Faults, want) || replay.next != 4 {
		t.Errorf("the faults are %v, and the next batch is %d", replay.Faults, replay.next)
	}
}

func TestWithoutACheckpointReplayStartsWhereOneWasLastKnownToBe(t *testing.T) {
	fs := vfstest.New()
	j := start(t, testConfig(fs))
	write(t, j, 1, 12)
	must(t, j.Release(10))
	write(t, j, 13, 13)
	wantReplay(t, fs, 0, []uint64{10, 11, 12, 13})
}

func TestWritingAheadLeavesAPrefixAfterAPowerCut(t *testing.T) {
	var lane Lane
	fs, progress, stuck := vfstest.New(), make(chan struct{}, 16), make(chan struct{})
	cfg := testConfig(fs)
	cfg.WriteAhead, cfg.OnProgress = true, func() { progress <- struct{}{} }
	j := start(t, cfg)
	write(t, j, 1, 1)
	defer close(stuck)
	fs.SetHook(func(op, _ string) error {
		if op == "sync" {
			<-stuck
		}
		return nil
	})
	for seq := uint64(2); seq <= batchesPerFile; seq++ {
		for j.Want(j.AddMessage(&lane, 1, seq, &Message{Body: bodyOf(seq)}), seq); j.Written() < seq; {
			<-progress
		}
	}
	if j.Synced() != 1 {
		t.Fatalf("batch %d is synced", j.Synced())
	}
	wantReplay(t, fs.Clone(), 1, []uint64{1, 2, 3, 4})
	for seed := range uint64(200) {
		left := fs.PowerCut(seed)
		seqs, faults := read(t, left, 1)
		if len(seqs) == 0 || seqs[len(seqs)-1] != uint64(len(seqs)) || len(faults) > 1 || len(faults) == 1 && !faults[0].Torn {
			t.Fatalf("seed %d: replayed %v with faults %v", seed, seqs, faults)
		}
		// What came after the gap stays away, although the next run fills the gap.
		write(t, start(t, testConfig(left)), 9, 9)
		wantReplay(t, left, 1, append(seqs, 9))
	}
}

func TestADamagedFileHeaderIsNeverPassedInSilence(t *testing.T) {
	fs := vfstest.New()
	write(t, start(t, testConfig(fs)), 1, 2)
	for offset := range fileHeaderSize {
		wantReplay(t, flipped(fs, offset), 1, []uint64{1, 2}, Fault{Path: firstFile})
		wantReplay(t, flipped(fs, secondHeaderAt+offset), 1, []uint64{1, 2}, Fault{Path: firstFile})
	}
	wantReplay(t, flipped(flipped(fs, 20), secondHeaderAt+20), 1, nil, Fault{Path: firstFile, Unusable: true})
	if _, err := Read(flipped(flipped(fs, 9), secondHeaderAt+9), "/", 1, 0); err == nil || !strings.Contains(err.Error(), "version 257") {
		t.Errorf("a newer file gave %v", err)
	}
}

func TestReleasedFilesAreReusedAndTheirOldBatchesNeverPass(t *testing.T) {
	fs := vfstest.New()
	j := start(t, testConfig(fs))
	for seq := uint64(1); seq <= 50; seq++ {
		write(t, j, seq, seq)
		must(t, j.Release(seq))
		wantReplay(t, fs.PowerCut(seq), seq, []uint64{seq})
	}
	if names, _ := fs.List("/"); !slices.Equal(names, []string{"000001.jnl", "000002.jnl"}) {
		t.Errorf("the files are %v", names)
	}
}

func TestAPowerCutAtAnyCallKeepsWhatWasSynced(t *testing.T) {
	fs := vfstest.New()
	j := start(t, testConfig(fs))
	type image struct {
		fs     *vfstest.FS
		synced uint64
	}
	var images []image
	fs.SetHook(func(string, string) error {
		images = append(images, image{fs.PowerCut(uint64(len(images))), j.Synced()})
		return nil
	})
	for seq := uint64(1); seq <= 30; seq++ {
		write(t, j, seq, seq)
		must(t, j.Release(seq))
	}
	for _, im := range images {
		seqs, faults := read(t, im.fs, max(im.synced, 1))
		if im.synced > 0 && !slices.Contains(seqs, im.synced) || slices.ContainsFunc(faults, func(f Fault) bool { return !f.Torn }) {
			t.Errorf("with batch %d synced, replayed %v with faults %v", im.synced, seqs, faults)
		}
	}
}

func TestAFullJournalIsCongestedUntilReleased(t *testing.T) {
	j := start(t, testConfig(vfstest.New()))
	if write(t, j, 1, batchesPerFile); j.Congested() || j.Floor() != 0 {
		t.Fatalf("one file is congested: %v, with floor %d", j.Congested(), j.Floor())
	}
	if write(t, j, 1, 12*batchesPerFile); !j.Congested() {
		t.Fatal("over three quarters of the limit is not congested")
	}
	if must(t, j.Release(j.Floor())); j.Congested() {
		t.Error("still congested")
	}
}

func TestAFailedSyncIsNeverRetried(t *testing.T) {
	var lane Lane
	var failures, syncs atomic.Int32
	fs := vfstest.New()
	cfg := testConfig(fs)
	cfg.OnFailure = func(error) { failures.Add(1) }
	j := start(t, cfg)
	write(t, j, 1, 1)
	fs.SetHook(func(op, _ string) error {
		if op == "sync" && syncs.Add(1) == 1 {
			return syscall.EIO
		}
		return nil
	})
	for _, wait := range []func() error{j.Flush, j.Close} {
		if j.AddCount(&lane, 1, 1, 1); !errors.Is(wait(), syscall.EIO) {
			t.Error("the failure was not returned")
		}
	}
	if j.Synced() != 1 || !j.Congested() || failures.Load() != 1 || syncs.Load() != 1 {
		t.Errorf("synced %d, congested %v, %d failures, %d syncs", j.Synced(), j.Congested(), failures.Load(), syncs.Load())
	}
}
