package rig

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/leveretmq/leveret/loadgen"
)

// Usage is what a broker holds at one moment. It needs Linux.
type Usage struct {
	// HeapBytes is RssAnon: its resident memory that no file backs.
	HeapBytes             int
	Descriptors, Mappings int
}

// Usage looks at the broker's process.
func (b *Broker) Usage() (Usage, error) { return UsageOf(b.PID) }

// UsageOf looks at any process.
func UsageOf(pid int) (Usage, error) {
	proc := fmt.Sprint("/proc/", pid)
	memory, memoryErr := loadgen.ProcessMemory(pid)
	maps, mapsErr := os.ReadFile(proc + "/maps")
	descriptors, err := os.ReadDir(proc + "/fd")
	return Usage{int(memory.HeapBytes), len(descriptors), bytes.Count(maps, []byte("\n"))}, errors.Join(memoryErr, mapsErr, err)
}

// EachFile visits the files in the broker's data directory, which may be in use.
func (b *Broker) EachFile(visit func(path string, size int64) error) error {
	return eachFile(b.DataDir(), visit)
}

func eachFile(dir string, visit func(path string, size int64) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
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

// DiskBytes adds up the sizes of the broker's files.
func (b *Broker) DiskBytes() (int64, error) { return DiskBytesIn(b.DataDir()) }

// DiskBytesIn does so for any data directory.
func DiskBytesIn(dir string) (total int64, err error) {
	err = eachFile(dir, func(_ string, size int64) error {
		total += size
		return nil
	})
	return total, err
}
