// Package vfstest is a file system in memory, for tests: it can fail any call,
// and show what a power cut would leave.
package vfstest

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leveretmq/leveret/segment/vfs"
)

// An FS implements vfs.FS. Any goroutine may use it.
type FS struct {
	mu       sync.Mutex
	root     *node
	hook     atomic.Pointer[Hook]
	handles  atomic.Int64
	mappings atomic.Int64
}

// New returns an empty file system.
func New() *FS { return &FS{root: newFolder()} }

// A Hook runs before each call that changes something, and before Map, with no
// lock held, on the caller's goroutine. If it returns an error, the call fails with
// it. A write that fails leaves half of its bytes, and a sync that fails loses some
// of what it should have saved.
type Hook func(op, path string) error

// ErrSkip is for a Hook to make a call succeed without doing anything.
var ErrSkip = errors.New("the call is skipped")

// SetHook replaces the hook. It may be nil.
func (f *FS) SetHook(hook Hook) { f.hook.Store(&hook) }

// InUse is the number of open files and mappings.
func (f *FS) InUse() int { return int(f.handles.Load() + f.mappings.Load()) }

func (f *FS) do(op, path string, call func() error) (err error) {
	if hook := f.hook.Load(); hook != nil && *hook != nil {
		err = (*hook)(op, path)
	}
	if errors.Is(err, ErrSkip) {
		return nil
	} else if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		err = call()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

func names(path string) []string {
	return strings.FieldsFunc(path, func(r rune) bool { return r == filepath.Separator })
}

func (f *FS) find(path string) *node {
	n := f.root
	for _, name := range names(path) {
		if n = n.entries[name]; n == nil {
			break
		}
	}
	return n
}

func (f *FS) place(path string, n *node) error {
	parent := f.find(filepath.Dir(path))
	if parent == nil || n == nil {
		return fs.ErrNotExist
	}
	parent.setEntry(filepath.Base(path), n)
	return nil
}

func (f *FS) remove(path string) {
	if parent := f.find(filepath.Dir(path)); parent != nil {
		parent.setEntry(filepath.Base(path), nil)
	}
}

// Open implements vfs.FS.
func (f *FS) Open(path string) (vfs.File, error) { return f.open(path, 1) }

func (f *FS) open(path string, alignment int) (vfs.File, error) {
	opened := &file{fs: f, path: path, alignment: alignment}
	err := f.do("open", path, func() error {
		if opened.node = f.find(path); opened.node == nil {
			opened.node = &node{}
		}
		return f.place(path, opened.node)
	})
	if err != nil {
		return nil, err
	}
	f.handles.Add(1)
	return opened, nil
}

// OpenDirect implements vfs.FS.
func (f *FS) OpenDirect(path string) (vfs.File, error) { return f.open(path, vfs.BlockSize) }

// Map implements vfs.FS. The mapping is a copy, which Unmap wipes.
func (f *FS) Map(path string) (m vfs.Mapping, err error) {
	err = f.do("map", path, func() error {
		n := f.find(path)
		if n == nil {
			return fs.ErrNotExist
		}
		f.mappings.Add(1)
		m = &mapping{f, n.bytes()}
		return nil
	})
	return m, err
}

// Sync implements vfs.FS.
func (f *FS) Sync(paths ...string) error {
	for _, path := range paths {
		if err := f.sync(path, func() *node { return f.find(path) }); err != nil {
			return err
		}
	}
	return nil
}

func (f *FS) sync(path string, find func() *node) error {
	err := f.do("sync", path, func() error {
		n := find()
		if n == nil {
			return fs.ErrNotExist
		}
		n.sync()
		return nil
	})
	if err != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		if n := find(); n != nil && n.entries == nil {
			*n = *newCut(uint64(n.size), func(string) float64 { return 0.5 }).survivor(n, path)
		}
	}
	return err
}

// List implements vfs.FS.
func (f *FS) List(dir string) ([]string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.find(dir)
	if n == nil {
		return nil, fs.ErrNotExist
	}
	return slices.Sorted(maps.Keys(n.entries)), nil
}

// FreeBytes implements vfs.FS. There is no end to it.
func (f *FS) FreeBytes(string) (int64, error) { return 1 << 50, nil }

// MkdirAll implements vfs.FS.
func (f *FS) MkdirAll(dir string) error {
	return f.do("mkdir", dir, func() error {
		n := f.root
		for _, name := range names(dir) {
			if n.entries[name] == nil {
				n.setEntry(name, newFolder())
			}
			n = n.entries[name]
		}
		return nil
	})
}

// Link implements vfs.FS.
func (f *FS) Link(oldPath, newPath string) error {
	return f.do("link", newPath, func() error {
		if f.find(newPath) != nil {
			return fs.ErrExist
		}
		return f.place(newPath, f.find(oldPath))
	})
}

// Rename implements vfs.FS.
func (f *FS) Rename(oldPath, newPath string) error {
	return f.do("rename", newPath, func() error {
		err := f.place(newPath, f.find(oldPath))
		if err == nil {
			f.remove(oldPath)
		}
		return err
	})
}

// RemoveAll implements vfs.FS.
func (f *FS) RemoveAll(path string) error {
	return f.do("remove", path, func() error {
		if n := f.find(path); n != nil {
			n.empty()
			f.remove(path)
		}
		return nil
	})
}

// Edit replaces a file's bytes, as a failing disk would. The file must exist.
func (f *FS) Edit(path string, change func(data []byte) []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.find(path)
	data := change(n.bytes())
	n.resize(0)
	n.write(data, 0)
	n.sync()
}

type file struct {
	fs   *FS
	path string
	node *node
	// alignment is what offsets and lengths of writes must be multiples of.
	alignment int
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := f.node.read(p, int(offset))
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (int, error) {
	if len(p)%f.alignment != 0 || int(offset)%f.alignment != 0 {
		return 0, &fs.PathError{Op: "write", Path: f.path, Err: fs.ErrInvalid}
	}
	err := f.fs.do("write", f.path, func() error { f.node.write(p, int(offset)); return nil })
	if err != nil {
		f.fs.mu.Lock()
		defer f.fs.mu.Unlock()
		p = p[:len(p)/2]
		f.node.write(p, int(offset))
	}
	return len(p), err
}

func (f *file) Truncate(size int64) error {
	return f.fs.do("truncate", f.path, func() error { f.node.resize(int(size)); return nil })
}

func (f *file) Sync() error { return f.fs.sync(f.path, func() *node { return f.node }) }

func (f *file) Close() error {
	f.fs.handles.Add(-1)
	return nil
}

type mapping struct {
	fs   *FS
	data []byte
}

func (m *mapping) Bytes() []byte { return m.data }
func (m *mapping) PageIn(int)    {}

func (m *mapping) Unmap() {
	clear(m.data)
	m.fs.mappings.Add(-1)
}
