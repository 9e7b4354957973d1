package segment

import (
	"container/list"
	"errors"
	"io/fs"

	"github.com/cespare/xxhash/v2"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

// A view is a mapped segment, or records that have been unpacked from one. Every
// record on disk is read through a view, and so has its checksum verified.
type view struct {
	log      *Log
	path     string
	mapping  vfs.Mapping    // nil if the file is missing, or the records are unpacked
	buf      *buffer.Buffer // the records or blocks; its last release unmaps the file
	size     int            // more than len(buf.B) if the file has been cut short
	index    index
	seqs     Range // it has all of the segment's records in this range
	unpacked bool

	// Of one that readers use, under the log's lock:
	seg    *segment
	recent bool // read since the worker last looked
	listed *list.Element
}

// openView maps a segment, whose index x may be nil. If its size is not known
// either, it is taken from the file.
func (l *Log) openView(p place, x index) (*view, error) {
	v := &view{log: l, path: l.segmentPath(p), size: p.size, index: x, seqs: Range{First: p.first, Last: p.last}}
	mapping, err := l.store.cfg.FS.Map(v.path)
	if errors.Is(err, fs.ErrNotExist) {
		v.buf, v.size = buffer.Wrap(nil, func() {}), 0
		return v, nil
	} else if err != nil {
		return nil, err
	}
	data := mapping.Bytes()
	if v.size == 0 {
		guard(func() { v.size = recordsEnd(data) })
	}
	v.mapping, v.buf = mapping, l.store.wrap(data[:min(v.size, len(data))], mapping)
	if v.index == nil {
		guard(func() { v.index = parseFooter(data, v.size) })
	}
	if v.index == nil && p.sealed {
		v.report("the index at its end cannot be read")
	}
	return v, nil
}

// wrap returns a buffer whose last release has the mapping unmapped.
func (s *Store) wrap(data []byte, mapping vfs.Mapping) *buffer.Buffer {
	return buffer.Wrap(data, func() { s.unmaps.add(mapping.Unmap) })
}

func (v *view) report(format string, args ...any) { v.log.reportDamage(v.path, format, args...) }

// reportIfMissing is for a mapped view of a segment that the log still has.
func (v *view) reportIfMissing() {
	if v.mapping == nil {
		v.report("the file is missing")
	}
}

func (v *view) pageIn(seq uint64) {
	if v.mapping != nil {
		v.mapping.PageIn(v.index.before(seq))
	}
}

// buildIndex indexes records that were never sealed, or whose index is damaged.
func (v *view) buildIndex() {
	var x index
	for r, end := v.next(fileHeaderSize); r != nil; r, end = v.next(end) {
		x = x.add(r.seq(), end-len(r))
	}
	v.index = x
}

// next returns the first intact record at or after an offset, and the offset
// after it. It reports whatever it has to skip, and returns nil at the end.
func (v *view) next(offset int) (r record, end int) { return v.nextInto(nil, offset) }

// nextInto is next for a caller that has no guard, and so needs a copy of what is mapped.
func (v *view) nextInto(copies *copySpace, offset int) (r record, end int) {
	start := offset
	for offset < v.size {
		if copies == nil || v.unpacked {
			r = v.intactAt(offset)
		} else {
			r = copies.intactAt(v, offset)
		}
		if r != nil {
			break
		}
		offset = v.skip(offset)
	}
	if offset > start {
		v.report("no intact record in bytes %d to %d", start, offset)
	}
	return r, offset + len(r)
}

func (v *view) intactAt(offset int) (r record) {
	if v.unpacked {
		return recordAt(v.buf.B, offset)
	}
	guard(func() { r = checkedRecordAt(v.buf.B, offset) })
	return r
}

// skip finds the next place to try after a damaged record: by its checksum if
// only its length is damaged, by its length if that leads to an intact record,
// and otherwise by the index.
func (v *view) skip(offset int) int {
	known, ok := v.index.after(offset)
	if !ok {
		known = v.size
	}
	var length int
	if offset+recordHeaderSize <= len(v.buf.B) {
		guard(func() { length = int(le.Uint32(v.buf.B[offset:])) })
	}
	if next := offset + length; length >= recordHeaderSize && next < known && v.intactAt(next) != nil {
		known = next
	}
	guard(func() { known = v.endByChecksum(offset, known) })
	return known
}

// endByChecksum returns where the record at an offset ends if its checksum, which
// leaves the length out, is to hold. It returns limit if that is nowhere before it.
// Looking for any intact record instead could take a message's body for one.
func (v *view) endByChecksum(offset, limit int) int {
	data := v.buf.B[:min(limit, len(v.buf.B), offset+maxRecordBytes+1)]
	if offset+recordHeaderSize > len(data) {
		return limit
	}
	want := le.Uint32(data[offset+checksumOffset:])
	var sum xxhash.Digest
	sum.Reset()
	_, _ = sum.Write(data[offset+flagsOffset : offset+recordHeaderSize])
	for end := offset + recordHeaderSize; end < len(data); end++ {
		if uint32(sum.Sum64()) == want && v.intactAt(end) != nil {
			return end
		}
		_, _ = sum.Write(data[end : end+1])
	}
	return limit
}
