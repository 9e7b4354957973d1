package leveret

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/segment/vfs"
)

// takeDataDir returns the directory that a broker has to itself until release.
func takeDataDir(cfg Config) (path string, release func() error, err error) {
	if !cfg.Temporary {
		lock, err := lockDataDir(cfg.DataDir)
		return cfg.DataDir, lock.Close, err
	}
	if path, err = os.MkdirTemp("", "leveret-"); err != nil {
		return "", nil, fmt.Errorf("cannot create a temporary data directory: %w", err)
	}
	return path, func() error { return os.RemoveAll(path) }, nil
}

// lockDataDir creates the data directory if need be, and holds it until the
// result is closed or the process ends.
func lockDataDir(path string) (*os.File, error) {
	if err := vfs.MakeDir(vfs.OS{}, path); err != nil {
		return nil, fmt.Errorf("cannot create the data directory %s: %w", path, err)
	}
	dir, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot use the data directory: %w", err)
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = dir.Close()
		if errors.Is(err, unix.EWOULDBLOCK) {
			return nil, fmt.Errorf("the data directory %s is in use by another broker", path)
		}
		return nil, fmt.Errorf("cannot lock the data directory %s: %w", path, err)
	}
	return dir, nil
}
