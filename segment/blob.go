package segment

// A blob file holds one large body. Each log that has the message has a hard
// link to the file in its own folder.
//
//	 0  magic "LVRTBLOB"
//	 8  u32  format version
//	12  u64  xxhash of the body
//	20  body

import (
	"bytes"
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"

	"github.com/cespare/xxhash/v2"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

const (
	blobMagic  = "LVRTBLOB"
	blobSuffix = ".blob"
)

// blobRef returns what stands in a record for a body that is kept in a blob.
func (s *Store) blobRef(m *Message) []byte {
	if m.blob == 0 {
		m.blob = s.lastFile.Add(1)
		le.PutUint64(m.blobRef[:], m.blob)
		le.PutUint64(m.blobRef[8:], uint64(len(m.Body)))
	}
	return m.blobRef[:]
}

// NeedsBlob reports whether m must go through WriteBlob before it is appended to l.
func (l *Log) NeedsBlob(m *Message) bool {
	return len(m.Body) > BlobBytes && l.persists(m)
}

// WriteBlob writes and syncs a body for those of the logs that need it, so that
// the journal, and everybody else's confirms, do not wait for it. It blocks, and
// no log's lock may be held. An error means that the store has failed, or has begun
// to stop while there was no space.
func (s *Store) WriteBlob(m *Message, logs []*Log) error {
	s.blobRef(m)
	written, err := s.awaitBlobSpace(m)
	if err != nil {
		return err
	}
	defer written()
	s.blobSlots <- struct{}{}
	defer func() { <-s.blobSlots }()
	// A log's folder must not be removed between the link and the sync.
	s.folders.RLock()
	defer s.folders.RUnlock()
	var source string
	var paths []string
	for _, l := range logs {
		if !l.NeedsBlob(m) || !l.claimFolder() {
			continue
		}
		path := l.path(m.blob, blobSuffix)
		if err := placeBlob(s.fs, path, source, m.Body); err != nil {
			return s.fail(err)
		}
		source, paths = path, append(paths, path, l.dir())
	}
	if source == "" {
		return nil
	}
	return s.fail(s.cfg.FS.Sync(append(paths, filepath.Join(s.cfg.Dir, durableDir))...))
}

// claimFolder notes that the log is about to get files, unless it is deleted.
func (l *Log) claimFolder() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.onDisk = true
	return !l.deleted
}

// placeBlob makes path a link to source or, without a source, a new blob file.
func placeBlob(fsys vfs.FS, path, source string, data []byte) error {
	if err := fsys.MkdirAll(filepath.Dir(path)); err != nil {
		return err
	}
	// A link fails past the file system's limit on them, and a copy will do.
	if source != "" && fsys.Link(source, path) == nil {
		return nil
	}
	var sum uint64
	if guard(func() { sum = xxhash.Sum64(data) }) {
		if err := vfs.WriteFile(fsys, path, appendFileHeader(nil, blobMagic, sum), data); !errors.Is(err, syscall.EFAULT) {
			return err
		}
	}
	// The body was in another blob, which has been cut short. This one's reader reports that.
	return vfs.WriteFile(fsys, path)
}

// mapBlob returns a blob's body, paged in and verified, or nil if it is damaged.
func (s *Store) mapBlob(path string) (*buffer.Buffer, error) {
	mapping, err := s.cfg.FS.Map(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	mapping.PageIn(0)
	data, intact := mapping.Bytes(), false
	if len(data) > fileHeaderSize {
		guard(func() {
			intact = bytes.HasPrefix(data, appendFileHeader(nil, blobMagic, xxhash.Sum64(data[fileHeaderSize:])))
		})
	}
	if !intact {
		mapping.Unmap()
		return nil, nil
	}
	return s.wrap(data[fileHeaderSize:], mapping), nil
}

// DropBlob undoes WriteBlob for a message that will not be appended after all.
func (l *Log) DropBlob(m *Message) {
	if l.NeedsBlob(m) {
		l.deadBlobs = append(l.deadBlobs, m.blob)
	}
}
