package vfs

import (
	"os"

	"golang.org/x/sys/unix"
)

// Messages are private to the broker's user and group.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS is the operating system's file system.
type OS struct{}

// Open implements FS.
func (OS) Open(path string) (File, error) { return open(path, 0) }

func open(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

type osFile struct{ *os.File }

// Map implements FS.
func (OS) Map(path string) (Mapping, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() == 0 {
		return osMapping(nil), nil
	}
	data, err := unix.Mmap(int(f.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, &os.PathError{Op: "mmap", Path: path, Err: err}
	}
	return osMapping(data), nil
}

type osMapping []byte

func (m osMapping) Bytes() []byte { return m }

func (m osMapping) PageIn(offset int) {
	if offset < len(m) {
		pageIn(m[offset-offset%os.Getpagesize():])
	}
}

func (m osMapping) Unmap() {
	if m != nil {
		_ = unix.Munmap(m) // fails only for a range that was never mapped
	}
}

func syncEach(paths []string, sync func(*os.File) error) error {
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return err
		}
		err = sync(f)
		_ = f.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, err
}

// FreeBytes implements FS. It leaves out what is kept for root, and takes each
// free inode for room for at most inodeBytes, so that a lack of those counts too.
func (OS) FreeBytes(dir string) (int64, error) {
	const inodeBytes = 1 << 20
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, &os.PathError{Op: "statfs", Path: dir, Err: err}
	}
	free := stat.Bavail * blockBytes(&stat)
	if stat.Files > 0 && stat.Ffree < free/inodeBytes { // some file systems do not count inodes
		free = stat.Ffree * inodeBytes
	}
	return int64(min(free, 1<<62)), nil
}

// MkdirAll implements FS.
func (OS) MkdirAll(dir string) error { return os.MkdirAll(dir, dirMode) }

// Link implements FS.
func (OS) Link(oldPath, newPath string) error { return os.Link(oldPath, newPath) }

// Rename implements FS.
func (OS) Rename(oldPath, newPath string) error { return os.Rename(oldPath, newPath) }

// RemoveAll implements FS.
func (OS) RemoveAll(path string) error { return os.RemoveAll(path) }
