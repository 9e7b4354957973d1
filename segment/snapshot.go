package segment

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"
	"time"
)

// copyBytes is how much of a file a snapshot reads at a time.
const copyBytes = 1 << 20

// ErrSnapshotOpen refuses a second snapshot.
var ErrSnapshotOpen = errors.New("another backup is being taken")

// A Snapshot is what a crash would have left of the durable logs at one moment:
// the last checkpoint, the files that it names, and the journal since. The store
// goes on, but keeps those files until Close.
type Snapshot struct {
	store      *Store
	checkpoint []byte
	files      []snapshotFile
	held       map[string]bool // its files, and their folders

	mu       sync.Mutex
	closed   bool
	deferred []string // to remove at Close
	// marked has the offsets of the validity bytes that have been set since. A copy
	// must not have them, or it could lack a message both where it was and where it went.
	marked map[string][]int
}

type snapshotFile struct {
	path string
	size int // 0 for all of it
}

// Snapshot takes a snapshot. It waits for the disk.
func (s *Store) Snapshot() (*Snapshot, error) {
	if s.space.stuck.Load() > 0 {
		return nil, errors.New("the disk is full")
	}
	s.working.Lock()
	defer s.working.Unlock()
	if s.snapshot.Load() != nil {
		return nil, ErrSnapshotOpen
	}
	cp, err := readCheckpoint(s.cfg.FS, s.cfg.Dir)
	if err == nil {
		err = s.journal.Flush()
	}
	if err != nil {
		return nil, err
	}
	cp.synced = s.journal.Synced() // so that damage to the copy's last batches is not taken for a torn write
	sn := &Snapshot{store: s, checkpoint: cp.encode(), held: map[string]bool{}, marked: map[string][]int{}}
	for _, part := range s.journal.Pin() {
		sn.add(part.Path, int(part.Bytes))
	}
	for _, state := range cp.logs {
		l := Log{store: s, id: state.id, durable: true}
		for _, e := range state.segments {
			if e.sealed {
				e.size = 0
			}
			sn.add(l.segmentPath(e.place), e.size)
		}
	}
	for _, l := range s.allLogs() {
		sn.addBlobs(l)
	}
	s.snapshot.Store(sn)
	return sn, nil
}

func (sn *Snapshot) add(path string, size int) {
	sn.files = append(sn.files, snapshotFile{path, size})
	sn.held[path], sn.held[filepath.Dir(path)] = true, true
}

// addBlobs adds the dead ones too: they may have died since the journal was pinned.
func (sn *Snapshot) addBlobs(l *Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.durable {
		return
	}
	for _, b := range l.bodies {
		if b.persistent {
			sn.add(l.path(b.blob, blobSuffix), 0)
		}
	}
	for _, file := range l.deadBlobs {
		sn.add(l.path(file, blobSuffix), 0)
	}
}

// holds reports whether a file or a folder must stay. There may be no snapshot.
func (sn *Snapshot) holds(path string) bool { return sn != nil && sn.held[path] }

// noteMarks comes before validity bytes are set. There may be no snapshot.
func (sn *Snapshot) noteMarks(path string, offsets []int) {
	if sn.holds(path) {
		sn.mu.Lock()
		defer sn.mu.Unlock()
		sn.marked[path] = append(sn.marked[path], offsets...)
	}
}

// remove removes a file now or, if a snapshot needs it, when that is closed.
func (s *Store) remove(path string) error {
	if sn := s.snapshot.Load(); sn.holds(path) && sn.removeLater(path) {
		return nil
	}
	return s.cfg.FS.RemoveAll(path)
}

// removeLater reports false if Close has come first.
func (sn *Snapshot) removeLater(path string) bool {
	sn.mu.Lock()
	defer sn.mu.Unlock()
	if !sn.closed {
		sn.deferred = append(sn.deferred, path)
	}
	return !sn.closed
}

// Archive adds the snapshot's files to an archive, under their names in the directory.
func (sn *Snapshot) Archive(archive *tar.Writer) error {
	space := make([]byte, copyBytes)
	for _, f := range sn.files {
		if err := sn.copyFile(archive, f, space); err != nil {
			return fmt.Errorf("%s: %w", f.path, err)
		}
	}
	if err := archive.WriteHeader(fileEntry(checkpointFile, len(sn.checkpoint))); err != nil {
		return err
	}
	_, err := archive.Write(sn.checkpoint)
	return err
}

func fileEntry(name string, size int) *tar.Header {
	return &tar.Header{Name: name, Size: int64(size), Mode: 0o640, ModTime: time.Now()}
}

func (sn *Snapshot) copyFile(archive *tar.Writer, f snapshotFile, space []byte) error {
	cfg := &sn.store.cfg
	mapping, err := cfg.FS.Map(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // its log is deleted, or else a check of the copy will miss it too
	} else if err != nil {
		return err
	}
	defer mapping.Unmap()
	data := mapping.Bytes()
	if f.size > 0 {
		data = data[:min(f.size, len(data))]
	}
	name, err := filepath.Rel(cfg.Dir, f.path)
	if err == nil {
		err = archive.WriteHeader(fileEntry(name, len(data)))
	}
	for offset := 0; offset < len(data) && err == nil; offset += len(space) {
		var part []byte
		if !guard(func() { part = space[:copy(space, data[offset:])] }) {
			return errors.New("the disk cannot read it")
		}
		sn.mu.Lock()
		marked := sn.marked[f.path]
		sn.mu.Unlock()
		for _, at := range marked {
			if at >= offset && at < offset+len(part) {
				part[at-offset] = validityLive
			}
		}
		_, err = archive.Write(part)
	}
	return err
}

// Close removes the files that only the snapshot needed. It does not wait for the
// worker, which may be waiting for just that space.
func (sn *Snapshot) Close() {
	s := sn.store
	sn.mu.Lock()
	sn.closed = true
	sn.mu.Unlock()
	for _, path := range sn.deferred {
		_ = s.fail(s.cfg.FS.RemoveAll(path))
	}
	s.snapshot.CompareAndSwap(sn, nil)
}

// ScratchPath returns a path for a file that need not outlive the process.
func (s *Store) ScratchPath(name string) string { return filepath.Join(s.cfg.Dir, transientDir, name) }
