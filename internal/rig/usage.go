package rig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Usage is what a broker holds at one moment. It needs Linux.
type Usage struct {
	// HeapBytes is RssAnon: its resident memory that no file backs.
	HeapBytes             int
	Descriptors, Mappings int
}

// Usage looks at the broker's process.
func (b *Broker) Usage() (u Usage, err error) {
	proc := fmt.Sprint("/proc/", b.PID)
	status, statusErr := os.ReadFile(proc + "/status")
	maps, mapsErr := os.ReadFile(proc + "/maps")
	descriptors, err := os.ReadDir(proc + "/fd")
	if err := errors.Join(statusErr, mapsErr, err); err != nil {
		return u, err
	}
	_, value, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(value, &u.HeapBytes)
	return Usage{u.HeapBytes << 10, len(descriptors), bytes.Count(maps, []byte("\n"))}, err
}

// EachFile visits the files in the broker's data directory, which may be in use.
func (b *Broker) EachFile(visit func(path string, size int64) error) error {
	return filepath.WalkDir(b.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil && !entry.IsDir() {
			if info, err = entry.Info(); err == nil {
				err = visit(path, info.Size())
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// DiskBytes adds up the sizes of those files.
func (b *Broker) DiskBytes() (total int64, err error) {
	err = b.EachFile(func(_ string, size int64) error {
		total += size
		return nil
	})
	return total, err
}
