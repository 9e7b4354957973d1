// Package vfs is the seam between message storage and the file system. All of
// the storage's file access goes through FS, so that a test can fail a call, or
// lose whatever was not synced.
package vfs

import "io"

// BlockSize is the alignment that OpenDirect asks of offsets, lengths and memory.
const BlockSize = 4096

// An FS is a file system. Nothing written through it, a folder's entries
// included, is safe from a power cut until it has been synced.
type FS interface {
	// Open opens a file for reading and writing, and creates it if it is missing.
	Open(path string) (File, error)
	// OpenDirect is Open for a file that is written in whole blocks from
	// AlignedBuffer and synced at once, so that the page cache is of no use.
	OpenDirect(path string) (File, error)
	// Map maps a whole file for reading. Touching the bytes may fault.
	Map(path string) (Mapping, error)
	// Sync syncs files and folders together.
	Sync(paths ...string) error
	// List returns the names in a folder, sorted.
	List(dir string) ([]string, error)
	// FreeBytes is the space that is left for files in a folder.
	FreeBytes(dir string) (int64, error)

	MkdirAll(dir string) error
	Link(oldPath, newPath string) error
	Rename(oldPath, newPath string) error
	// RemoveAll removes a file or a folder. A missing one is no error.
	RemoveAll(path string) error
}

// A File is an open file.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Truncate(size int64) error
	// Sync makes the file's bytes and length durable, but not its name.
	Sync() error
}

// A Mapping is a file's bytes in memory. It holds no descriptor.
type Mapping interface {
	Bytes() []byte
	// PageIn waits until the bytes from offset on are in memory.
	PageIn(offset int)
	Unmap()
}

// WriteFile creates or replaces a file with the given parts. It does not sync.
func WriteFile(fs FS, path string, parts ...[]byte) error {
	return Update(fs, path, func(f File) error {
		var size int64
		for _, part := range parts {
			if _, err := f.WriteAt(part, size); err != nil {
				return err
			}
			size += int64(len(part))
		}
		return f.Truncate(size)
	})
}

// Update opens a file, calls change, and closes it.
func Update(fs FS, path string, change func(File) error) error {
	f, err := fs.Open(path)
	if err != nil {
		return err
	}
	if err := change(f); err != nil {
		_ = f.Close()
		return err
	}
	return f.Close()
}
