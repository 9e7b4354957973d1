package loadgen

import (
	"fmt"

	"github.com/prometheus/procfs"
)

// Memory is what a process has resident.
type Memory struct {
	// HeapBytes is RssAnon: the part that no file backs.
	HeapBytes uint64 `json:"heap_bytes"`
	// ResidentBytes is RSS, which also has the pages of mapped files.
	ResidentBytes uint64 `json:"resident_bytes"`
}

// ProcessMemory reads a process's memory. It needs Linux.
func ProcessMemory(pid int) (Memory, error) {
	var pages procfs.ProcStatm // far cheaper to read than status, which holds up the load
	process, err := procfs.NewProc(pid)
	if err == nil {
		pages, err = process.Statm()
	}
	if err != nil {
		return Memory{}, fmt.Errorf("read the memory of process %d: %w", pid, err)
	}
	return Memory{HeapBytes: pages.ResidentBytes() - pages.SHRBytes(), ResidentBytes: pages.ResidentBytes()}, nil
}

func (m Memory) max(other Memory) Memory {
	return Memory{max(m.HeapBytes, other.HeapBytes), max(m.ResidentBytes, other.ResidentBytes)}
}
