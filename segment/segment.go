package segment

// A segment file holds a run of one log's records, in order.
//
//	header   0  magic "LVRTSEGM", or "LVRTSEGZ" if it is packed
//	         8  u32  format version
//	        12  u64  log id
//	records, or if it is packed, blocks of them
//	index    u64 sequence number and u32 offset, for one record in every 4 KiB
//	trailer  u32 offset of the index, u64 xxhash of the index and that offset
//
// The index and the trailer are written when the segment is sealed. Apart from
// validity bytes, nothing that has been written to a segment is ever changed.

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

const (
	formatVersion  = 1
	fileHeaderSize = 20

	segmentMagic       = "LVRTSEGM"
	segmentSuffix      = ".seg"
	packedMagic        = "LVRTSEGZ"
	packedSuffix       = ".segz"
	indexIntervalBytes = 4 << 10
	indexEntrySize     = 12
	trailerSize        = 12
)

// A place is what a reader must know of a segment.
type place struct {
	file           uint64
	first, last    uint64 // sequence numbers
	size           int    // the offset at which the records end
	sealed, packed bool
}

// An extent is what a checkpoint records of a segment.
type extent struct {
	place
	rawSize    int  // what its size is, or would be, unpacked
	total      int  // records
	valid      int  // persistent records that are not marked dead
	validBytes int  // of their bodies
	deadBytes  int  // of the records that are marked dead
	dense      bool // packing it would not pay
}

// tally counts the segment's next record.
func (e *extent) tally(r record) {
	if e.total++; e.total == 1 {
		e.first = r.seq()
	}
	e.last, e.rawSize = r.seq(), e.rawSize+len(r)
	if r.markedDead() {
		e.deadBytes += len(r)
	} else if r.has(flagPersistent) {
		e.valid++
		e.validBytes += r.storedSize()
	}
}

// A segment is a file of a log. Only the worker changes it, and it holds the
// log's lock to change what readers use: its place and its index.
type segment struct {
	extent
	index    index // only while the segment takes more records
	live     int   // at least the number of its live records
	unsynced bool

	// Under the log's lock:
	views   []*view
	loading bool
	dropped bool
}

func fileName(id uint64, suffix string) string { return fmt.Sprintf("%016x%s", id, suffix) }

func (l *Log) path(file uint64, suffix string) string {
	return filepath.Join(l.dir(), fileName(file, suffix))
}

func (p place) name() string {
	if p.packed {
		return fileName(p.file, packedSuffix)
	}
	return fileName(p.file, segmentSuffix)
}

func parseSegmentName(name string) (p place, ok bool) {
	id, _, _ := strings.Cut(name, ".")
	p.file, _ = strconv.ParseUint(id, 16, 64)
	p.packed = strings.HasSuffix(name, packedSuffix)
	return p, p.name() == name
}

func (l *Log) segmentPath(p place) string { return filepath.Join(l.dir(), p.name()) }

func (l *Log) appendSegmentHeader(b []byte, packed bool) []byte {
	if packed {
		return appendFileHeader(b, packedMagic, l.id)
	}
	return appendFileHeader(b, segmentMagic, l.id)
}

func appendFileHeader(b []byte, magic string, value uint64) []byte {
	return le.AppendUint64(le.AppendUint32(append(b, magic...), formatVersion), value)
}
