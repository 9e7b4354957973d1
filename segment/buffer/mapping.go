package buffer

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Faulting in a new mapping costs several times as much as filling it. So a few that
// have been released wait a moment for another body of about their size.
const (
	maxIdleMappings = 4
	idleMappingLife = 500 * time.Millisecond
	// mappingStepBytes rounds sizes, so that bodies which differ a little can share.
	mappingStepBytes = 1 << 20
)

// mappings makes buffers outside the heap. Their pages cost neither time nor memory
// until they are written, whereas the heap would clear them all at once.
type mappings struct {
	mu    sync.Mutex
	idle  []idleMapping // oldest first
	timer *time.Timer
}

type idleMapping struct {
	data  []byte
	until time.Time
}

// get returns nil if the kernel refuses.
func (m *mappings) get(size int) []byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	size = (size + mappingStepBytes - 1) &^ (mappingStepBytes - 1)
	if i := slices.IndexFunc(m.idle, func(im idleMapping) bool { return size <= len(im.data) && len(im.data) <= size+size/4 }); i >= 0 {
		data := m.idle[i].data
		m.idle = slices.Delete(m.idle, i, i+1)
		return data
	}
	m.trim(0) // so that idle ones never add to the peak
	data, _ := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	return data
}

func (m *mappings) put(data []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.idle = append(m.idle, idleMapping{data, time.Now().Add(idleMappingLife)})
	if m.timer == nil {
		m.timer = time.AfterFunc(idleMappingLife, m.expire)
	}
	m.trim(maxIdleMappings)
}

func (m *mappings) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.trim(maxIdleMappings)
}

// trim unmaps all but the newest, and those whose time is up.
func (m *mappings) trim(keep int) {
	for len(m.idle) > 0 {
		data, left := m.idle[0].data, time.Until(m.idle[0].until)
		if len(m.idle) <= keep && left > 0 {
			m.timer.Reset(left)
			return
		}
		m.idle = slices.Delete(m.idle, 0, 1)
		go func() { _ = unix.Munmap(data) }() // it takes milliseconds, and the caller may hold a lock
	}
}
