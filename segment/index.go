package segment

import (
	"slices"
	"sort"

	"github.com/cespare/xxhash/v2"
)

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
