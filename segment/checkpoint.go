package segment

// The checkpoint file says which segments make up each durable log, and from
// which batch on the journal adds to them.
//
//	 0  magic "LVRTCKPT"
//	 8  u32  format version
//	12  u64  the first journal batch to replay
//	20  unsigned varints:
//	      1 after a clean stop, else 0; the number of logs; and for each log:
//	        id, head, start of the tail, how far it was delivered, its last
//	          timed message
//	        the number of segments, and for each: file, first and last sequence
//	          number, length, total and valid records, the valid ones' body bytes,
//	          dead bytes, 1 if sealed
//	        the number of blobs, and for each: sequence number, file
//	        the number of delivery counts, and for each: sequence number, count
//	    u64  xxhash of all that comes before

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"
)

const checkpointMagic = "LVRTCKPT"

type checkpoint struct {
	batch uint64
	clean bool
	logs  []logState
}

type logState struct {
	id        uint64
	head      uint64
	tailStart uint64 // the live messages below it are all in segments
	delivered uint64 // only after a clean stop
	lastTimed uint64
	counts    map[uint64]uint32
	segments  []extent
	blobs     []blobState // of records in those segments
}

func (l *logState) count(seq uint64, count uint32) {
	if l.counts == nil {
		l.counts = make(map[uint64]uint32)
	}
	l.counts[seq] = max(l.counts[seq], count)
}

type blobState struct{ seq, file uint64 }

func (c *checkpoint) encode() []byte {
	b := appendFileHeader(nil, checkpointMagic, c.batch)
	put := func(values ...uint64) {
		for _, v := range values {
			b = binary.AppendUvarint(b, v)
		}
	}
	put(bit(c.clean), uint64(len(c.logs)))
	for _, l := range c.logs {
		put(l.id, l.head, l.tailStart, l.delivered, l.lastTimed, uint64(len(l.segments)))
		for _, e := range l.segments {
			put(e.file, e.first, e.last, uint64(e.size), uint64(e.total))
			put(uint64(e.valid), uint64(e.validBytes), uint64(e.deadBytes), bit(e.sealed))
		}
		put(uint64(len(l.blobs)))
		for _, blob := range l.blobs {
			put(blob.seq, blob.file)
		}
		put(uint64(len(l.counts)))
		for seq, count := range l.counts {
			put(seq, uint64(count))
		}
	}
	return le.AppendUint64(b, xxhash.Sum64(b))
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

var errBadCheckpoint = errors.New("the file is damaged")

func decodeCheckpoint(data []byte) (*checkpoint, error) {
	end := len(data) - 8
	if end < fileHeaderSize || string(data[:8]) != checkpointMagic {
		return nil, errBadCheckpoint
	}
	if version := le.Uint32(data[8:]); version != formatVersion {
		return nil, fmt.Errorf("storage format version %d is not supported; this release reads version %d", version, formatVersion)
	}
	if le.Uint64(data[end:]) != xxhash.Sum64(data[:end]) {
		return nil, errBadCheckpoint
	}
	rest, ok := data[fileHeaderSize:end], true
	get := func() uint64 {
		v, n := binary.Uvarint(rest)
		rest, ok = rest[max(n, 0):], ok && n > 0
		return v
	}
	c := &checkpoint{batch: le.Uint64(data[12:]), clean: get() == 1}
	for logs := get(); logs > 0 && ok; logs-- {
		l := logState{id: get(), head: get(), tailStart: get(), delivered: get(), lastTimed: get()}
		for n := get(); n > 0 && ok; n-- {
			l.segments = append(l.segments, extent{
				file: get(), first: get(), last: get(), size: int(get()), total: int(get()),
				valid: int(get()), validBytes: int(get()), deadBytes: int(get()), sealed: get() == 1,
			})
		}
		for n := get(); n > 0 && ok; n-- {
			l.blobs = append(l.blobs, blobState{seq: get(), file: get()})
		}
		for n := get(); n > 0 && ok; n-- {
			l.count(get(), uint32(get()))
		}
		c.logs = append(c.logs, l)
	}
	if !ok || len(rest) > 0 {
		return nil, errBadCheckpoint
	}
	return c, nil
}
