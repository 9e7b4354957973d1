package loadgen

import (
	"encoding/binary"
	"time"
)

// A body starts and ends with its stamp, in little-endian order:
//
//	0           2       4          8      12                size-4   size
//	+-----------+-------+----------+------+-----------------+-------+
//	| publisher | lane  | sequence | sent | random bytes    | check |
//	+-----------+-------+----------+------+-----------------+-------+
//
// The check is a hash of the first twelve bytes, so it also fails on a body that
// has one message's start and another's end.
const (
	stampHeadBytes = 12
	stampTailBytes = 4
)

// A stamp says who sent a message, where to and when.
type stamp struct {
	publisher uint16
	lane      uint16
	sequence  uint32 // low bits of a count from zero, for this publisher and lane
	sent      tick
}

func (s stamp) put(head, tail []byte) {
	binary.LittleEndian.PutUint64(head, s.identity())
	binary.LittleEndian.PutUint32(head[8:], uint32(s.sent))
	binary.LittleEndian.PutUint32(tail, s.check())
}

// readStamp decodes the two ends of a body, and reports whether they agree.
func readStamp(head, tail []byte) (s stamp, intact bool) {
	id := binary.LittleEndian.Uint64(head)
	s = stamp{uint16(id), uint16(id >> 16), uint32(id >> 32), tick(binary.LittleEndian.Uint32(head[8:]))}
	return s, binary.LittleEndian.Uint32(tail) == s.check()
}

// claimed is the place of a message whose stamp cannot be trusted.
func (s stamp) claimed(queue int) place {
	return place{int(s.publisher), lane{queue: queue}, uint64(s.sequence)}
}

func (s stamp) identity() uint64 {
	return uint64(s.publisher) | uint64(s.lane)<<16 | uint64(s.sequence)<<32
}

// check is a multiplicative hash, offset so that a zeroed body fails it.
func (s stamp) check() uint32 {
	const golden = 0x9e3779b97f4a7c15
	return uint32(((s.identity()+1)*golden + uint64(s.sent)) * golden >> 32)
}

// A tick is a time since the start of the run. It wraps every seven minutes,
// which is thus the longest latency that can be told.
type tick uint32

const tickLength = 100 * time.Nanosecond

func tickAt(now time.Duration) tick { return tick(now / tickLength) }

func (t tick) duration() time.Duration { return time.Duration(t) * tickLength }
