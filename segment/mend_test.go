package segment

import (
	"bytes"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// mixedLog leaves a log with every kind of file, and with holes. It returns its messages.
func mixedLog(t *testing.T) (*rig, *queue, []int) {
	t.Helper()
	r := newRig(t)
	q := r.durable(1)
	q.fill(150, testBodyBytes)
	r.publish(150, BlobBytes+1, true, q)
	must(t, q.spill(blobSources{}))
	r.compressAll()
	var taken []delivery
	for range 10 {
		d, _ := q.take()
		taken = append(taken, d)
	}
	q.settle(slices.Delete(taken, 5, 6)...)
	r.publish(151, testBodyBytes, true, q)
	r.pass(firstPass)
	return r, q, append([]int{5}, upTo(152)[10:]...)
}

func checkDir(t *testing.T, fs *vfstest.FS) Report {
	t.Helper()
	forbidChanges(t, fs)
	defer fs.SetHook(nil)
	report, err := Check(testConfig(fs, 0))
	must(t, err)
	return report
}

func TestALostCheckpointIsRebuilt(t *testing.T) {
	r, _, want := mixedLog(t)
	r.close()
	for name, harm := range map[string]func(*vfstest.FS){
		"flipped":     func(fs *vfstest.FS) { fs.Edit("/checkpoint", func(b []byte) []byte { b[25] ^= 1; return b }) },
		"its version": func(fs *vfstest.FS) { fs.Edit("/checkpoint", func(b []byte) []byte { b[8] ^= 8; return b }) },
		"cut":         func(fs *vfstest.FS) { fs.Edit("/checkpoint", func(b []byte) []byte { return b[:30] }) },
		"emptied":     func(fs *vfstest.FS) { fs.Edit("/checkpoint", func([]byte) []byte { return nil }) },
		"missing":     func(fs *vfstest.FS) { must(t, fs.RemoveAll("/checkpoint")) },
	} {
		t.Run(name, func(t *testing.T) {
			fs := r.fs.Clone()
			harm(fs)
			next := r.restart(fs)
			next.close()
			if logged := next.logged.String(); strings.Count(logged, "level=ERROR") != 1 || !strings.Contains(logged, "rebuilt") {
				t.Errorf("it logged:\n%s", logged)
			}
			if kept := next.files("/" + DamagedDir); (len(kept) == 1) == (name == "missing") {
				t.Errorf("it kept %v", kept)
			}
			next = next.restart(fs)
			defer next.close()
			next.durable(1).wantReady(len(want), (len(want)-1)*testBodyBytes+BlobBytes+1)
			wantNumbers(t, next.durable(1).takeAll(), want)
		})
	}
}

func TestCheckCountsASoundDirectory(t *testing.T) {
	r, _, want := mixedLog(t)
	killed := r.fs.Clone()
	r.close()
	for _, fs := range []*vfstest.FS{killed, r.fs} {
		if report := checkDir(t, fs); len(report.Damages) > 0 || !maps.Equal(report.Messages, map[uint64]int{1: len(want)}) {
			t.Errorf("got %+v", report)
		}
	}
}

func TestCheckFindsDamageToEachFileAndSalvageMendsIt(t *testing.T) {
	r, q, want := mixedLog(t)
	r.close()
	journal := r.files("/" + journalDir)
	lastBody := func(data []byte) int { return bytes.LastIndex(data, bodyOf(151, testBodyBytes)) }
	for _, path := range slices.Concat(r.files(q.dir()), journal[len(journal)-1:]) {
		at := func(data []byte) int { return len(data) / 2 }
		if strings.HasPrefix(path, "/"+journalDir) {
			at = lastBody
		}
		for name, harm := range map[string]func(*vfstest.FS){
			"flipped": func(fs *vfstest.FS) { fs.Edit(path, func(b []byte) []byte { b[at(b)] ^= 1; return b }) },
			"cut":     func(fs *vfstest.FS) { fs.Edit(path, func(b []byte) []byte { return b[:at(b)] }) },
			"missing": func(fs *vfstest.FS) { must(t, fs.RemoveAll(path)) },
		} {
			t.Run(filepath.Base(path)+" "+name, func(t *testing.T) {
				fs := r.fs.Clone()
				harm(fs)
				before := checkDir(t, fs)
				if !slices.ContainsFunc(before.Damages, func(d Damage) bool { return strings.HasPrefix(path, d.Path) || name == "missing" }) {
					t.Fatalf("check found %+v", before.Damages)
				}
				cfg := testConfig(fs, 2)
				cfg.Salvage = true
				salvaged := openRig(t, cfg)
				if salvaged.close(); name != "missing" && len(salvaged.files("/"+DamagedDir)) != 1 {
					t.Errorf("it kept %v", salvaged.files("/"+DamagedDir))
				}
				if after := checkDir(t, fs); len(after.Damages) > 0 || after.Messages[1] != before.Messages[1] {
					t.Fatalf("check found %+v before the salvage, and %+v after", before, after)
				}
				next := openRig(t, testConfig(fs, 3))
				defer next.close()
				ready := next.durable(1).Ready()
				got := numbers(next.durable(1).takeAll())
				const perSegment = 21
				if len(got) != ready || ready != before.Messages[1] || len(got) < len(want)-perSegment || !slices.IsSorted(got) {
					t.Errorf("check counted %d, the log %d, and it gave %v", before.Messages[1], ready, got)
				}
			})
		}
	}
}

func TestAnEpochIsNotUsedAgainWhenTheMetadataGoesBack(t *testing.T) {
	r := openRig(t, testConfig(vfstest.New(), 5))
	r.durable(1).fill(30, testBodyBytes)
	r.close()
	for i, wantError := range []bool{true, false} {
		r = openRig(t, testConfig(r.fs, uint64(3+i)))
		r.durable(1).fill(30, testBodyBytes)
		if r.close(); strings.Contains(r.logged.String(), "metadata is older") != wantError {
			t.Errorf("run %d logged:\n%s", i, r.logged)
		}
	}
	r = r.restart(r.fs)
	defer r.close()
	wantNumbers(t, r.durable(1).takeAll(), slices.Repeat(upTo(30), 3))
}

func TestAnEpochIsNotUsedAgainWhenTheCheckpointIsLostToo(t *testing.T) {
	for _, given := range []uint64{3, 5} {
		r := openRig(t, testConfig(vfstest.New(), 5))
		r.durable(1).fill(30, testBodyBytes)
		drained := r.durable(2)
		r.publish(0, testBodyBytes, true, drained)
		drained.settle(drained.takeAll()...)
		r.publish(0, testBodyBytes, true, r.durable(3)) // this keeps that ack in the journal
		r.close()
		must(t, r.fs.RemoveAll("/"+checkpointFile))

		r = openRig(t, testConfig(r.fs, given))
		r.durable(1).fill(30, testBodyBytes)
		r.publish(0, testBodyBytes, true, r.durable(2))
		r.close()
		r = r.restart(r.fs)
		wantNumbers(t, r.durable(1).takeAll(), slices.Repeat(upTo(30), 2))
		wantNumbers(t, r.durable(2).takeAll(), upTo(1))
		r.close()
	}
}
