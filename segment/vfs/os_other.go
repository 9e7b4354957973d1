//go:build !linux

package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

// OpenDirect implements FS.
func (OS) OpenDirect(path string) (File, error) { return open(path, 0) }

// Sync implements FS. On macOS, os.File.Sync asks for F_FULLFSYNC.
func (OS) Sync(paths ...string) error { return syncEach(paths, (*os.File).Sync) }

func pageIn(data []byte) { _ = unix.Madvise(data, unix.MADV_WILLNEED) }

func blockBytes(stat *unix.Statfs_t) uint64 { return uint64(stat.Bsize) }
