package segment

import (
	"regexp"
	"strings"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestASegmentIsCopiedOnlyPastAThreshold(t *testing.T) {
	for name, c := range map[string]struct {
		records, size, dead int
		copied              bool
	}{
		"half dead":                 {20, 10, 10, false},
		"over half dead":            {20, 10, 11, true},
		"too few records":           {10, 10, 9, false},
		"just enough records":       {11, 10, 6, true},
		"few, mostly dead by bytes": {4, 10_000, 3, true},
		"few, half dead by bytes":   {4, 10_000, 2, false},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := testConfig(vfstest.New(), 1)
			cfg.GCMinRecords, cfg.SegmentBytes = 10, 64<<10
			r := openRig(t, cfg)
			q := r.durable(1)
			q.fill(c.records, c.size)
			before := r.files(q.dir())[0]
			q.settle(q.takeAll()[1 : 1+c.dead]...)
			r.pass(routinePass)
			if after := r.files(q.dir()); len(after) != 1 || (after[0] != before) != c.copied {
				t.Errorf("%s became %v", before, after)
			}
			if logged := r.logged.String(); strings.Contains(logged, "segment gc") != c.copied {
				t.Errorf("logged %q", logged)
			}
			r.close()
			next := r.restart(r.fs.PowerCut(0))
			defer next.close()
			wantNumbers(t, next.durable(1).takeAll(), append([]int{0}, upTo(c.records)[1+c.dead:]...))
		})
	}
}

func TestACopyLogsItsDurationAndTheBytesFreed(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(20, testBodyBytes)
	q.settle(q.takeAll()[1:]...)
	r.pass(routinePass)
	want := regexp.MustCompile(`msg="segment gc" log=1 segments=1 kept_records=1 freed_bytes=1900 duration=\S+s\n`)
	if !want.MatchString(r.logged.String()) {
		t.Errorf("logged %q", r.logged)
	}
}

func TestSettlingInOrderWritesNoSegment(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(100, testBodyBytes)
	r.fs.SetHook(func(op, path string) error {
		if op == "write" && strings.HasSuffix(path, segmentSuffix) {
			t.Errorf("wrote %s", path)
		}
		return nil
	})
	for d, ok := q.take(); ok; d, ok = q.take() {
		q.settle(d)
		r.pass(routinePass)
	}
	if files := r.files(q.dir()); len(files) > 0 {
		t.Errorf("%v are left", files)
	}
}

func TestScatteredSurvivorsAreMergedIntoFewSegments(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	for range 20 {
		q.fill(100, testBodyBytes)
		q.settle(q.takeAll()[1:]...)
		r.pass(routinePass)
	}
	if files := r.files(q.dir()); len(files) > 8 {
		t.Errorf("20 messages take %d files", len(files))
	}
}

func TestABatchOutlivesTheSegmentThatItWasReadFrom(t *testing.T) {
	r := newRig(t)
	q := r.durable(1)
	q.fill(1, testBodyBytes)
	var batch Batch
	defer batch.Release()
	q.await(func() Status { return q.Take(&batch) })
	q.settle(delivery{seq: batch.Last().Seq})
	r.pass(routinePass)
	r.errands.wait()
	if len(r.files(q.dir())) > 0 || string(batch.Last().Body) != string(bodyOf(0, testBodyBytes)) {
		t.Errorf("files %v, body %q", r.files(q.dir()), batch.Last().Body)
	}
}
