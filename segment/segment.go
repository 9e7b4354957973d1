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
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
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

// An index is sparse: it has the first record, and then one every so many bytes.
type index []indexEntry

type indexEntry struct {
	seq    uint64
	offset int
}

func (x index) add(seq uint64, offset int) index {
	if len(x) > 0 && offset-x[len(x)-1].offset < indexIntervalBytes {
		return x
	}
	if len(x) == cap(x) && len(x) >= 64 { // it will probably fill, so spare the collector the steps
		x = slices.Grow(x, defaultSegmentBytes/indexIntervalBytes-63)
	}
	return append(x, indexEntry{seq, offset})
}

// before returns the offset of a record at or before the one with seq.
func (x index) before(seq uint64) int {
	if i := sort.Search(len(x), func(i int) bool { return x[i].seq > seq }); i > 0 {
		return x[i-1].offset
	}
	return fileHeaderSize
}

// after returns the first known offset of a record past the given offset.
func (x index) after(offset int) (next int, ok bool) {
	if i := sort.Search(len(x), func(i int) bool { return x[i].offset > offset }); i < len(x) {
		return x[i].offset, true
	}
	return 0, false
}

func (x index) appendFooter(b []byte, size int) []byte {
	start := len(b)
	for _, e := range x {
		b = le.AppendUint32(le.AppendUint64(b, e.seq), uint32(e.offset))
	}
	b = le.AppendUint32(b, uint32(size))
	return le.AppendUint64(b, xxhash.Sum64(b[start:]))
}

// recordsEnd returns where a file's index begins or, if it has no intact one, its length.
func recordsEnd(file []byte) int {
	if len(file) >= trailerSize {
		if size := int(le.Uint32(file[len(file)-trailerSize:])); parseFooter(file, size) != nil {
			return size
		}
	}
	return len(file)
}

// parseFooter returns nil if the file has no intact index after size bytes.
func parseFooter(file []byte, size int) index {
	length := len(file) - size - trailerSize
	if length < 0 || length%indexEntrySize != 0 {
		return nil
	}
	footer := file[size:]
	if int(le.Uint32(footer[length:])) != size || le.Uint64(footer[length+4:]) != xxhash.Sum64(footer[:length+4]) {
		return nil
	}
	x := make(index, length/indexEntrySize)
	for i := range x {
		entry := footer[i*indexEntrySize:]
		x[i] = indexEntry{le.Uint64(entry), int(le.Uint32(entry[8:]))}
	}
	return x
}
