package segment

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path/filepath"
	"slices"
	"testing"

	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// unarchive returns a file system that holds a snapshot.
func unarchive(t failer, sn *Snapshot) *vfstest.FS {
	t.Helper()
	var data bytes.Buffer
	archive := tar.NewWriter(&data)
	must(t, errors.Join(sn.Archive(archive), archive.Close()))
	fs := vfstest.New()
	for entries := tar.NewReader(&data); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return fs
		}
		must(t, err)
		content, err := io.ReadAll(entries)
		must(t, errors.Join(err, fs.MkdirAll(filepath.Dir("/"+header.Name)), vfs.WriteFile(fs, "/"+header.Name, content)))
	}
}

func TestASnapshotIsOfOneMomentWhateverTheStoreDoesAfterIt(t *testing.T) {
	r, q, want := mixedLog(t)
	doomed := r.durable(2)
	doomed.fill(30, testBodyBytes)
	r.pass(firstPass)
	sn, err := r.Snapshot()
	must(t, err)
	if _, err := r.Snapshot(); !errors.Is(err, ErrSnapshotOpen) {
		t.Errorf("a second snapshot gave %v", err)
	}

	// Holes, then a deletion, then enough traffic to go round the journal.
	taken := q.takeAll()
	q.settle(slices.DeleteFunc(slices.Clone(taken), func(d delivery) bool { return d.number%3 != 0 })...)
	r.pass(firstPass)
	q.settle(taken...)
	gone := false
	doomed.locked(func() { doomed.Delete(func() { gone = true }) })
	for number := range 100 {
		r.publish(number, 3000, true, q)
		q.settle(q.takeAll()...)
		must(t, errors.Join(r.Flush(), r.maintain(true)))
	}

	cfg := testConfig(unarchive(t, sn), 2)
	if report := checkDir(t, cfg.FS.(*vfstest.FS)); len(report.Damages) > 0 {
		t.Errorf("the copy has %+v", report.Damages)
	}
	restored := openRig(t, cfg)
	defer restored.close()
	wantNumbers(t, restored.durable(1).takeAll(), want)
	wantNumbers(t, restored.durable(2).takeAll(), upTo(30))

	sn.Close()
	if must(t, r.maintain(true)); !gone || len(r.files(doomed.dir())) > 0 || len(r.files(q.dir())) > 1 {
		t.Errorf("after Close there are %v and %v", r.files(doomed.dir()), r.files(q.dir()))
	}
}

func TestDamageToTheEndOfASnapshotsJournalIsNoticed(t *testing.T) {
	r := newRig(t)
	r.publish(0, testBodyBytes, true, r.durable(1))
	sn, err := r.Snapshot()
	must(t, err)
	defer sn.Close()
	fs := unarchive(t, sn)
	fs.Edit(r.files("/" + journalDir)[0], func(data []byte) []byte { return data[:vfs.BlockSize+50] })
	if report := checkDir(t, fs); len(report.Damages) != 1 {
		t.Errorf("check found %+v", report)
	}
}
