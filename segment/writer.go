package segment

import "github.com/leveretmq/leveret/segment/vfs"

// writeBytes is how much a segment writer gathers for one write.
const writeBytes = 512 << 10

// A segmentWriter turns records into segments, for a spill or a copy. Nothing
// that it writes is known to the log until the worker publishes it.
type segmentWriter struct {
	log      *Log
	segments []*segment // the last one takes records, unless it is sealed
	packer   *packer    // nil unless it packs them
	resumed  extent     // the open segment that it appends to, as that was
	made     []string   // the files that it has begun
	bytes    int        // that it has written
	file     vfs.File
	pending  []byte // the end of that one, not yet written
	offset   int    // of pending in the file
}

func (l *Log) newWriter() *segmentWriter {
	return &segmentWriter{log: l, pending: l.store.scratch[:0]}
}

// resume makes the writer append to a stand-in for an open segment.
func (w *segmentWriter) resume(seg *segment) {
	w.resumed = seg.extent
	w.segments, w.offset = []*segment{{extent: seg.extent, index: seg.index, live: seg.live}}, seg.size
}

// add writes a record, with the rest of its body if that is kept elsewhere.
func (w *segmentWriter) add(r record, shared []byte) error {
	seg := w.current()
	if w.packer == nil {
		start := len(w.pending)
		w.pending = append(append(w.pending, r...), shared...)
		r = w.pending[start:]
		r.seal()
		seg.index, seg.size = seg.index.add(r.seq(), seg.size), w.offset+len(w.pending)
	} else {
		if !w.packer.fits(r) {
			w.endBlock(seg)
		}
		w.packer.add(r)
	}
	seg.tally(r)
	seg.live, seg.unsynced = seg.live+1, true
	if seg.rawSize >= w.log.store.cfg.SegmentBytes {
		return w.seal()
	} else if len(w.pending) >= writeBytes {
		return w.flush()
	}
	return nil
}

// current returns the segment that takes records, and begins one if need be.
func (w *segmentWriter) current() *segment {
	if n := len(w.segments); n > 0 && !w.segments[n-1].sealed {
		return w.segments[n-1]
	}
	p := place{file: w.log.store.lastFile.Add(1), size: fileHeaderSize, packed: w.packer != nil}
	seg := &segment{extent: extent{place: p, rawSize: fileHeaderSize}}
	w.segments, w.made = append(w.segments, seg), append(w.made, w.log.segmentPath(p))
	w.pending, w.offset = w.log.appendSegmentHeader(w.pending, p.packed), 0
	return seg
}

func (w *segmentWriter) endBlock(seg *segment) {
	seg.index = append(seg.index, indexEntry{w.packer.first, seg.size})
	w.pending = w.packer.appendBlock(w.pending)
	seg.size = w.offset + len(w.pending)
}

// seal ends the current segment, if there is one, with its index.
func (w *segmentWriter) seal() error {
	if n := len(w.segments); n > 0 && !w.segments[n-1].sealed {
		seg := w.segments[n-1]
		if seg.packed {
			w.endBlock(seg)
		}
		w.pending = seg.index.appendFooter(w.pending, seg.size)
		seg.sealed, seg.index = true, nil
	}
	return w.finish()
}

// finish writes what is pending, and closes the file.
func (w *segmentWriter) finish() error {
	err := w.flush()
	if closeErr := w.close(); err == nil {
		err = closeErr
	}
	return err
}

func (w *segmentWriter) close() error {
	w.log.store.scratch = w.pending
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

func (w *segmentWriter) flush() (err error) {
	if len(w.pending) == 0 {
		return nil
	}
	if err := w.spend(len(w.pending)); err != nil {
		return err
	}
	if w.file == nil {
		fs := w.log.store.cfg.FS
		if err = fs.MkdirAll(w.log.dir()); err != nil {
			return err
		}
		if w.file, err = fs.Open(w.log.segmentPath(w.segments[len(w.segments)-1].place)); err != nil {
			return err
		}
	}
	_, err = w.file.WriteAt(w.pending, int64(w.offset))
	w.offset, w.pending = w.offset+len(w.pending), w.pending[:0]
	return err
}

func (w *segmentWriter) spend(bytes int) error {
	w.bytes += bytes
	return w.log.store.spend(bytes)
}

// giveUp removes what has been written if err says that the disk is full, and
// otherwise returns err.
func (w *segmentWriter) giveUp(err error) error {
	if _ = w.close(); !vfs.IsFull(err) {
		return err
	}
	w.log.store.noteGivenUp(err)
	return w.discard()
}

func (w *segmentWriter) discard() error {
	fs := w.log.store.cfg.FS
	for _, path := range w.made {
		if err := fs.RemoveAll(path); err != nil {
			return err
		}
	}
	if w.resumed.size == 0 {
		return nil
	}
	return w.log.cutBack(w.resumed)
}

// cutBack ends an unsealed segment's file where its records do.
func (l *Log) cutBack(e extent) error {
	return vfs.Update(l.store.cfg.FS, l.segmentPath(e.place), func(f vfs.File) error { return f.Truncate(int64(e.size)) })
}
