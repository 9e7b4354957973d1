package vfs

import (
	"errors"
	"syscall"
)

// IsFull reports whether an error is for a lack of space.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// Insistent returns fs, with each call that may need space made through insist,
// which may repeat it. Syncs are not among those: one that fails is never repeated.
func Insistent(fs FS, insist func(call func() error) error) FS { return insistent{fs, insist} }

type insistent struct {
	FS
	insist func(func() error) error
}

func (fs insistent) Open(path string) (File, error)       { return fs.open(fs.FS.Open, path) }
func (fs insistent) OpenDirect(path string) (File, error) { return fs.open(fs.FS.OpenDirect, path) }

func (fs insistent) open(open func(string) (File, error), path string) (File, error) {
	f := insistentFile{insist: fs.insist}
	err := fs.insist(func() (err error) {
		f.File, err = open(path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return &f, nil
}

func (fs insistent) MkdirAll(dir string) error {
	return fs.insist(func() error { return fs.FS.MkdirAll(dir) })
}

func (fs insistent) Rename(oldPath, newPath string) error {
	return fs.insist(func() error { return fs.FS.Rename(oldPath, newPath) })
}

type insistentFile struct {
	File
	insist func(func() error) error
}

func (f *insistentFile) WriteAt(p []byte, offset int64) (int, error) {
	if n, err := f.File.WriteAt(p, offset); !IsFull(err) { // this way allocates nothing
		return n, err
	}
	var n int
	err := f.insist(func() (err error) {
		n, err = f.File.WriteAt(p, offset)
		return err
	})
	return n, err
}
