package segment

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/leveretmq/leveret/segment/vfs"
)

// reportDamage logs what cannot be read of a file, once, and keeps the file
// aside by a hard link. It does no I/O itself, so it may be called under a lock.
func (s *Store) reportDamage(path, what string) {
	if _, seen := s.damage.LoadOrStore(path+"\x00"+what, nil); seen {
		return
	}
	s.errands.add(func() {
		aside, err := s.asidePath(path)
		if err == nil {
			err = s.cfg.FS.Link(path, aside)
		}
		attrs := []any{"file", path, "damage", what}
		if err == nil || errors.Is(err, fs.ErrExist) {
			attrs = append(attrs, "kept", aside)
		} else {
			attrs = append(attrs, "not_kept", err)
		}
		s.cfg.Logger.Error("stored messages cannot be read", attrs...)
	})
}

// copyAside keeps a copy of a file that will be written again.
func (s *Store) copyAside(path, suffix string) (string, error) {
	aside, err := s.asidePath(path + suffix)
	if err != nil {
		return "", err
	}
	mapping, err := s.cfg.FS.Map(path)
	if err != nil {
		return "", err
	}
	defer mapping.Unmap()
	return aside, vfs.WriteFile(s.cfg.FS, aside, mapping.Bytes())
}

func (s *Store) asidePath(path string) (string, error) {
	relative, err := filepath.Rel(s.cfg.Dir, path)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(s.cfg.Dir, damagedDir)
	return filepath.Join(dir, strings.ReplaceAll(relative, string(filepath.Separator), "-")), s.cfg.FS.MkdirAll(dir)
}
