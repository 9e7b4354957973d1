package vfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"syscall"
)

// MakeDir creates a folder and its parents, and syncs their names, without which a
// power cut could take all that is in them. The name of an empty folder is synced
// too, since whoever made it may not have done that.
func MakeDir(fsys FS, path string) error {
	parent := filepath.Join(path, "..")
	names, err := fsys.List(path)
	missing := errors.Is(err, fs.ErrNotExist)
	if missing {
		if err := MakeDir(fsys, parent); err != nil {
			return err
		}
		if err := fsys.MkdirAll(path); err != nil {
			return err
		}
	} else if len(names) > 0 {
		return nil
	}
	// The parent of a folder that was there may be unreadable, or a read-only image.
	if err := fsys.Sync(parent); missing || errors.Is(err, syscall.EIO) {
		return err
	}
	return nil
}
