package segment

import (
	"bytes"
	"cmp"
	"slices"
)

// An examination is what a segment's file holds, by a reading of all of it.
type examination struct {
	extent
	damaged   bool
	blobs     []blobState
	lastTimed uint64
	live      int // persistent records that the history does not call dead
}

// examineAll reads a log's segments: those that the checkpoint names or, if that
// is lost, those in its folder.
func (l *Log) examineAll(h *history, lost bool) (all []examination, err error) {
	expected := h.segments
	if lost && h.hasFolder {
		names, err := l.store.cfg.FS.List(l.dir())
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			if p, ok := parseSegmentName(name); ok {
				expected = append(expected, extent{place: p})
			}
		}
	}
	for _, e := range expected {
		x, err := l.examine(e, h)
		if err != nil {
			return nil, err
		}
		all = append(all, x)
	}
	return all, nil
}

func (l *Log) examine(expected extent, h *history) (x examination, err error) {
	v, err := l.openView(expected.place, nil)
	if err != nil {
		return x, err
	}
	defer v.buf.Release()
	x.place = place{file: expected.file, size: v.size, sealed: v.index != nil, packed: expected.packed}
	x.rawSize, x.dense = fileHeaderSize, expected.dense
	guard(func() {
		if v.mapping != nil && !bytes.HasPrefix(v.buf.B, l.appendSegmentHeader(nil, x.packed)) {
			v.report("its header cannot be read, which costs no message")
		}
	})
	err = v.scan(x.packed, Ranges{everything}, func(r record, _ int) error {
		if x.tally(r); r.markedDead() || !r.has(flagPersistent) || r.seq() < h.head {
			return nil
		}
		if r.has(flagBlob) {
			x.blobs = append(x.blobs, blobState{r.seq(), le.Uint64(r.body())})
		}
		if r.has(flagTimed) {
			x.lastTimed = r.seq()
		}
		if !h.dead(r.seq()) {
			x.live++
		}
		return nil
	})
	if x.total < expected.total {
		v.report("%d of its %d records are lost", expected.total-x.total, expected.total)
	}
	x.damaged = l.store.isDamaged(v.path)
	return x, err
}

// mend makes a log's history name only segments that are whole and do not overlap.
// It copies what can be read of others, and returns the new files, which are not synced.
//
// Without a checkpoint, the folder may hold both a segment and its copy, or only
// a part of that. Any file has all the live records between its first and its last,
// so each range is taken from the newest whole file that has it, and from the journal
// before any: that has all of a log's live messages from the oldest that it has.
func (l *Log) mend(h *history, lost bool) (unsynced []string, err error) {
	found, err := l.examineAll(h, lost)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(found, func(a, b examination) int {
		return cmp.Or(cmp.Compare(bit(a.damaged), bit(b.damaged)), cmp.Compare(b.file, a.file))
	})
	var taken Ranges
	if lost && len(h.messages) > 0 {
		taken = Ranges{{First: h.messages[0].seq, Last: everything.Last}}
	}
	h.segments, h.blobs = nil, nil
	for _, x := range found {
		whole := Range{First: x.first, Last: x.last}
		parts := taken.gaps(whole)
		if x.total == 0 || len(parts) == 0 {
			continue
		}
		taken, h.lastTimed = append(taken, whole).merged(0), max(h.lastTimed, x.lastTimed)
		h.blobs = append(h.blobs, slices.DeleteFunc(x.blobs, func(b blobState) bool { return !parts.cover(Range{First: b.seq, Last: b.seq}) })...)
		if !x.damaged && parts[0] == whole {
			h.segments, unsynced = append(h.segments, x.extent), append(unsynced, l.segmentPath(x.place))
			continue
		}
		copies, err := l.copyParts(&segment{extent: x.extent}, parts)
		if err != nil {
			return nil, err
		}
		for _, seg := range copies {
			h.segments, unsynced = append(h.segments, seg.extent), append(unsynced, l.segmentPath(seg.place))
		}
	}
	if len(h.segments) == 0 {
		return nil, nil
	}
	slices.SortFunc(h.segments, func(a, b extent) int { return cmp.Compare(a.first, b.first) })
	h.tailStart = max(h.tailStart, h.segments[len(h.segments)-1].last+1)
	return append(unsynced, l.dir()), nil
}

// copyParts copies a segment's live persistent records in each range to segments
// that hold no others.
func (l *Log) copyParts(seg *segment, parts Ranges) ([]*segment, error) {
	w := l.newWriter()
	defer w.close() // matters only after another error
	for _, part := range parts {
		err := l.scan(seg, Ranges{part}, func(r record, _ int) error {
			if r.markedDead() || !r.has(flagPersistent) {
				return nil
			}
			return w.add(r, nil)
		})
		if err = cmp.Or(err, w.seal()); err != nil {
			return nil, err
		}
	}
	return w.segments, nil
}

// dropBadBlobs reads a log's live blobs, and settles the messages of those that
// are damaged. It returns how many those are.
func (l *Log) dropBadBlobs(h *history, blobs []blobState) (count int, err error) {
	var bad Ranges
	for _, blob := range blobs {
		if h.dead(blob.seq) {
			continue
		}
		mapped, err := l.store.mapBlob(l.path(blob.file, blobSuffix))
		if err != nil {
			return 0, err
		} else if mapped != nil {
			mapped.Release()
			continue
		}
		l.reportBlob(blob.file)
		bad.Add(blob.seq)
		count++
	}
	h.settled = append(h.settled, bad...)
	h.mergeSettled()
	return count, nil
}
