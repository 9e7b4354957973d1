package vfs

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// maxSeparateSyncs is the most paths that are synced one by one. Above it, one
// syncfs is cheaper, although it also flushes what other programs wrote.
const maxSeparateSyncs = 64

// OpenDirect implements FS.
func (OS) OpenDirect(path string) (File, error) {
	f, err := open(path, unix.O_DIRECT)
	if errors.Is(err, unix.EINVAL) { // the file system has no direct I/O
		return open(path, 0)
	}
	return f, err
}

// Sync implements FS. The paths must be on one file system.
func (OS) Sync(paths ...string) (err error) {
	defer func() {
		for i := 0; err != nil && i < len(paths); i++ {
			_ = syncEach(paths[i:i+1], evict)
		}
	}()
	if len(paths) <= maxSeparateSyncs {
		return syncEach(paths, (*os.File).Sync)
	}
	return syncEach(paths[:1], func(f *os.File) error {
		return os.NewSyscallError("syncfs", unix.Syncfs(int(f.Fd())))
	})
}

func (f osFile) Sync() error {
	if err := unix.Fdatasync(int(f.Fd())); err != nil {
		_ = evict(f.File)
		return &os.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
	}
	return nil
}

// evict drops a file's clean pages from the cache. After a failed sync Linux counts
// pages as clean that it never wrote, and the next start would take them for safe.
func evict(f *os.File) error { return unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// pageIn leaves errors to the reader, which meets them as faults.
func pageIn(data []byte) {
	if errors.Is(unix.Madvise(data, unix.MADV_POPULATE_READ), unix.EINVAL) { // before Linux 5.14
		_ = unix.Madvise(data, unix.MADV_WILLNEED)
	}
}

func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Frsize) }
