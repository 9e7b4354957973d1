package segment

import "github.com/leveretmq/leveret/segment/buffer"

// A queue that keeps up empties its tail all the time. If each chunk went back to the
// pool, every message would touch the counts of bytes that all logs share. So a log
// keeps its last one, which still counts as a tail's, until the worker next looks.

// maxIdleChunkBytes is the largest that is kept. Larger ones are replaced seldom anyway.
const maxIdleChunkBytes = 64 << 10

// newChunk returns an empty buffer that counts as part of the tail. It has room for a
// record, and for as much as is wanted unless that means taking it from the pool.
func (l *Log) newChunk(recordBytes, wantedBytes int) *buffer.Buffer {
	if buf := l.idleChunk; buf != nil && buf.Sole() && cap(buf.B) >= recordBytes {
		l.idleChunk, buf.B = nil, buf.B[:0]
		l.tailSize += cap(buf.B)
		return buf
	}
	l.dropIdleChunk()
	buf := l.store.cfg.Pool.Get(max(recordBytes, wantedBytes))
	l.growTail(cap(buf.B))
	return buf
}

// keepIdle takes a chunk that has left the tail, if there is memory to spare for it.
func (l *Log) keepIdle(buf *buffer.Buffer) bool {
	s := l.store
	if cap(buf.B) > maxIdleChunkBytes || s.cfg.Pool.UsedBytes() > s.cfg.MemoryBudget/8*reliefShare || s.LowOnSpace() {
		return false
	}
	l.dropIdleChunk()
	l.idleChunk = buf
	l.tailSize -= cap(buf.B)
	return true
}

func (l *Log) dropIdleChunk() {
	if buf := l.idleChunk; buf != nil {
		l.store.tailBytes.Add(-int64(cap(buf.B)))
		buf.Release()
		l.idleChunk = nil
	}
}
