package segment

import (
	"bytes"
)

// An examination is what a segment's file holds, by a reading of all of it.
type examination struct {
	extent
	damaged   bool
	blobs     []blobState
	lastTimed uint64
	journaled Ranges // its live records that the journal has too
	live      int    // how many others there are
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
		if x.blobs, x.lastTimed = noteFlags(r, x.blobs, x.lastTimed); h.dead(r.seq()) {
			return nil
		} else if h.journaled(r.seq()) {
			x.journaled.Add(r.seq())
		} else {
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

// noteFlags adds a record to a log's blobs and to its last timed message, if it is either.
func noteFlags(r record, blobs []blobState, lastTimed uint64) ([]blobState, uint64) {
	if r.has(flagBlob) {
		blobs = append(blobs, blobState{r.seq(), le.Uint64(r.body())})
	}
	if r.has(flagTimed) {
		lastTimed = max(lastTimed, r.seq())
	}
	return blobs, lastTimed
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
