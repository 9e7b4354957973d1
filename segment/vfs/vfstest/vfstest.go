// Package vfstest is a file system in memory, for tests: it can fail any call,
// and show what a power cut would leave.
package vfstest

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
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

// A node is a folder, which has entries, or a file.
type node struct {
	entries, syncedEntries map[string]*node
	data, syncedData       []byte
}

func newFolder() *node { return &node{entries: map[string]*node{}} }

// New returns an empty file system.
func New() *FS { return &FS{root: newFolder()} }

// A Hook runs before each call that changes something, and before Map, with no
// lock held. If it returns an error, the call fails with it.
type Hook func(op, path string) error

// SetHook replaces the hook. It may be nil.
func (f *FS) SetHook(hook Hook) { f.hook.Store(&hook) }

// InUse is the number of open files and mappings.
func (f *FS) InUse() int { return int(f.handles.Load() + f.mappings.Load()) }

func (f *FS) do(op, path string, call func() error) (err error) {
	if hook := f.hook.Load(); hook != nil && *hook != nil {
		err = (*hook)(op, path)
	}
	if err == nil {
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
	parent.entries[filepath.Base(path)] = n
	return nil
}

func (f *FS) remove(path string) {
	if parent := f.find(filepath.Dir(path)); parent != nil {
		delete(parent.entries, filepath.Base(path))
	}
}

// Open implements vfs.FS.
func (f *FS) Open(path string) (vfs.File, error) {
	opened := &file{fs: f, path: path}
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
func (f *FS) OpenDirect(path string) (vfs.File, error) { return f.Open(path) }

// Map implements vfs.FS. The mapping is a copy, which Unmap wipes.
func (f *FS) Map(path string) (m vfs.Mapping, err error) {
	err = f.do("map", path, func() error {
		n := f.find(path)
		if n == nil {
			return fs.ErrNotExist
		}
		f.mappings.Add(1)
		m = &mapping{f, slices.Clone(n.data)}
		return nil
	})
	return m, err
}

// Sync implements vfs.FS.
func (f *FS) Sync(paths ...string) error {
	for _, path := range paths {
		if err := f.do("sync", path, func() error { return f.find(path).sync() }); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) sync() error {
	if n == nil {
		return fs.ErrNotExist
	}
	n.syncedEntries, n.syncedData = maps.Clone(n.entries), append(n.syncedData[:0], n.data...)
	return nil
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
				n.entries[name] = newFolder()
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
	return f.do("remove", path, func() error { f.remove(path); return nil })
}

// Edit replaces a file's bytes, as a failing disk would. The file must exist.
func (f *FS) Edit(path string, change func(data []byte) []byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	n := f.find(path)
	n.data = change(n.data)
	_ = n.sync()
}

// Clone returns what a killed process would leave: everything, synced or not.
func (f *FS) Clone() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	copies := map[*node]*node{}
	var clone func(*node) *node
	cloneAll := func(entries map[string]*node) map[string]*node {
		entries = maps.Clone(entries)
		for name, n := range entries {
			entries[name] = clone(n)
		}
		return entries
	}
	clone = func(n *node) *node {
		if copies[n] == nil {
			copies[n] = &node{cloneAll(n.entries), cloneAll(n.syncedEntries), slices.Clone(n.data), slices.Clone(n.syncedData)}
		}
		return copies[n]
	}
	return &FS{root: clone(f.root)}
}

// PowerCut returns what a power cut might leave. Each folder entry, file length
// and sector that is not synced is kept or lost on its own. Seed 0 loses them all.
func (f *FS) PowerCut(seed uint64) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := cut{rand.New(rand.NewPCG(seed, 0)), float64(seed%5) / 4, map[*node]*node{}}
	return &FS{root: c.survivor(f.root)}
}

const sectorBytes = 512

type cut struct {
	random    *rand.Rand
	keepShare float64
	survivors map[*node]*node
}

func (c *cut) keeps() bool { return c.random.Float64() < c.keepShare }

func (c *cut) survivor(n *node) *node {
	if s := c.survivors[n]; s != nil {
		return s
	}
	s := &node{}
	if c.survivors[n] = s; n.entries != nil {
		s.entries = c.entries(n)
	} else {
		s.data = c.data(n)
	}
	_ = s.sync()
	return s
}

func (c *cut) entries(n *node) map[string]*node {
	entries := maps.Clone(n.entries)
	maps.Copy(entries, n.syncedEntries)
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		child := n.syncedEntries[name]
		if c.keeps() {
			child = n.entries[name]
		}
		if delete(entries, name); child != nil {
			entries[name] = c.survivor(child)
		}
	}
	return entries
}

func (c *cut) data(n *node) []byte {
	size := len(n.syncedData)
	if c.keeps() {
		size = len(n.data)
	}
	data := make([]byte, size)
	copy(data, n.syncedData)
	for at := 0; at < min(size, len(n.data)); at += sectorBytes {
		if c.keeps() {
			copy(data[at:min(at+sectorBytes, size)], n.data[at:])
		}
	}
	return data
}

type file struct {
	fs   *FS
	path string
	node *node
}

func (f *file) ReadAt(p []byte, offset int64) (int, error) {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	n := copy(p, f.node.data[min(int(offset), len(f.node.data)):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	err = f.fs.do("write", f.path, func() error {
		f.node.grow(int(offset) + len(p))
		n = copy(f.node.data[offset:], p)
		return nil
	})
	return n, err
}

func (n *node) grow(size int) { n.data = append(n.data, make([]byte, max(size-len(n.data), 0))...) }

func (f *file) Truncate(size int64) error {
	return f.fs.do("truncate", f.path, func() error {
		f.node.grow(int(size))
		f.node.data = f.node.data[:size]
		return nil
	})
}

func (f *file) Sync() error { return f.fs.do("sync", f.path, f.node.sync) }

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
