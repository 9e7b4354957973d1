// Package buffer provides the counted, pooled byte buffers that hold queue
// tails, large bodies and socket output, and keeps the sum of those in use.
package buffer

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// Buffers come in powers of two between these sizes. A larger one is made to
// measure; see mappings.
const (
	minShift = 9
	maxShift = 22
)

// A Buffer is bytes with a reference count. Any goroutine may retain or release
// it; its holders agree among themselves on who may change B.
type Buffer struct {
	B []byte

	refs atomic.Int32
	pins atomic.Int32
	pool *Pool
	free func()
}

// Wrap returns a buffer with one reference over memory that is not pooled,
// such as a mapped file. The last Release calls free.
func Wrap(data []byte, free func()) *Buffer {
	b := &Buffer{B: data, free: free}
	b.refs.Store(1)
	return b
}

// Retain adds a reference, and returns b.
func (b *Buffer) Retain() *Buffer {
	b.refs.Add(1)
	return b
}

// Release drops a reference. No view of B may be used after the last one.
func (b *Buffer) Release() {
	switch refs := b.refs.Add(-1); {
	case refs > 0:
	case refs < 0:
		panic("buffer: released more often than retained")
	case b.pool != nil:
		b.pool.put(b)
	default:
		b.free()
	}
}

// Sole reports whether the caller has the only reference.
func (b *Buffer) Sole() bool { return b.refs.Load() == 1 }

// Pin is Retain for a holder that may keep the buffer for long. However many
// those are, its size counts once in its pool's PinnedBytes.
func (b *Buffer) Pin() *Buffer {
	if b.pins.Add(1) == 1 && b.pool != nil {
		b.pool.pinnedBytes.Add(int64(cap(b.B)))
	}
	return b.Retain()
}

// Unpin undoes Pin.
func (b *Buffer) Unpin() {
	if b.pins.Add(-1) == 0 && b.pool != nil {
		b.pool.pinnedBytes.Add(-int64(cap(b.B)))
	}
	b.Release()
}

// Pinned reports whether anybody has the buffer pinned.
func (b *Buffer) Pinned() bool { return b.pins.Load() > 0 }

// Pooled reports whether the buffer is a pool's memory, and not wrapped.
func (b *Buffer) Pooled() bool { return b.pool != nil }

// Room is the number of bytes that can be appended to B in place.
func (b *Buffer) Room() int { return cap(b.B) - len(b.B) }

// A Pool hands out buffers. The zero value is ready, and safe for concurrent use.
type Pool struct {
	usedBytes   atomic.Int64
	pinnedBytes atomic.Int64
	_           cpu.CacheLinePad
	classes     [maxShift - minShift + 1]sync.Pool
	mappings    mappings
}

// Get returns an empty buffer with one reference and room for at least size bytes.
func (p *Pool) Get(size int) *Buffer {
	var b *Buffer
	if class := classOf(size); class < len(p.classes) {
		size = 1 << (class + minShift)
		b, _ = p.classes[class].Get().(*Buffer)
	} else if data := p.mappings.get(size); data != nil {
		b = &Buffer{B: data[:0:size], pool: p, free: func() { p.mappings.put(data) }}
	}
	if b == nil {
		b = &Buffer{B: make([]byte, 0, size), pool: p}
	}
	b.refs.Store(1)
	p.usedBytes.Add(int64(size))
	return b
}

// Append adds data to b, which may be nil, and returns it or the larger buffer
// that has replaced it. The caller must hold the only reference.
func (p *Pool) Append(b *Buffer, data []byte) *Buffer {
	if b == nil {
		b = p.Get(len(data))
	} else if b.Room() < len(data) {
		grown := p.Get(len(b.B) + len(data))
		grown.B = append(grown.B, b.B...)
		b.Release()
		b = grown
	}
	if end := len(b.B) + len(data); len(data) > 0 && &b.B[:end][len(b.B)] == &data[0] {
		b.B = b.B[:end] // it was read into its place
	} else {
		b.B = append(b.B, data...)
	}
	return b
}

// Charge counts memory that is not in a buffer as used, or with a negative size as free.
func (p *Pool) Charge(size int64) { p.usedBytes.Add(size) }

// PinnedBytes is the capacity of the buffers that are pinned.
func (p *Pool) PinnedBytes() int64 { return p.pinnedBytes.Load() }

// UsedBytes is the capacity of all buffers that have not been released, and what is charged.
func (p *Pool) UsedBytes() int64 { return p.usedBytes.Load() }

func (p *Pool) put(b *Buffer) {
	p.usedBytes.Add(-int64(cap(b.B)))
	if class := classOf(cap(b.B)); class < len(p.classes) {
		b.B = b.B[:0]
		p.classes[class].Put(b)
	} else if b.free != nil {
		b.free()
	}
}

func classOf(size int) int {
	return bits.Len(uint(max(size, 1<<minShift)-1)) - minShift
}
