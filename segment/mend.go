package segment

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/segment/journal"
)

// mend makes a log's history name only segments that are whole and do not overlap,
// with every record that any file has. It returns their paths, to be synced.
//
// Without a checkpoint, the folder may hold a segment beside its copy, or beside a
// part of that, and a spill that a crash has torn. So wherever there is more than
// one source for a range, or a damaged one, their records are merged.
func (l *Log) mend(h *history, p *past) (unsynced []string, err error) {
	files, err := l.examineAll(h, p.lost)
	if err != nil {
		return nil, err
	}
	files = slices.DeleteFunc(files, func(x examination) bool { return x.total == 0 })
	slices.SortFunc(files, func(a, b examination) int { return cmp.Compare(a.last, b.last) })
	lacking := h.adopt(files, p.replay)

	// lowest[i] is the lowest sequence number in files[i:].
	lowest := append(make([]uint64, len(files)), everything.Last)
	for i, x := range slices.Backward(files) {
		lowest[i] = min(x.first, lowest[i+1])
	}
	var from uint64
	for i, x := range files {
		n := 1
		for lowest[i+n] <= x.last {
			n++
		}
		extra, _ := slices.BinarySearchFunc(lacking, x.last+1, func(r record, seq uint64) int { return cmp.Compare(r.seq(), seq) })
		if n == 1 && extra == 0 && x.first >= from && !x.damaged {
			h.segments = append(h.segments, x.extent)
		} else if err := l.merge(h, files[i:i+n], lacking[:extra], Range{First: from, Last: x.last}); err != nil {
			return nil, err
		}
		from, lacking = x.last+1, lacking[extra:]
	}
	for _, e := range h.segments {
		unsynced = append(unsynced, l.segmentPath(e.place))
	}
	if len(unsynced) > 0 {
		unsynced = append(unsynced, l.dir())
	}
	return unsynced, nil
}

// adopt starts the history's tail after the last of some files, and takes their blobs.
// It returns the records from before that point that only the journal has.
func (h *history) adopt(files []examination, replay *journal.Replay) (lacking []record) {
	var stored Ranges
	h.segments, h.blobs = nil, nil
	for _, x := range files {
		h.tailStart, h.lastTimed = max(h.tailStart, x.last+1), max(h.lastTimed, x.lastTimed)
		h.blobs, stored = append(h.blobs, x.blobs...), append(stored, x.journaled...)
	}
	stored = stored.merged(0)
	for _, jm := range h.live() {
		if jm.seq >= h.tailStart || stored.cover(Range{First: jm.seq, Last: jm.seq}) {
			continue
		}
		m, _ := replay.Message(jm.ref)
		r := record(appendRecord(make([]byte, 0, recordHeaderSize+len(m.Envelope)+len(m.Body)), m.Flags, jm.seq, m.Time, m.Envelope, m.Body))
		h.blobs, h.lastTimed = noteFlags(r, h.blobs, h.lastTimed)
		lacking = append(lacking, r)
	}
	h.messages = slices.DeleteFunc(h.messages, func(jm journaledMessage) bool { return jm.seq < h.tailStart })
	slices.SortFunc(h.blobs, func(a, b blobState) int { return cmp.Compare(a.seq, b.seq) })
	h.blobs = slices.Compact(h.blobs)
	return lacking
}

// merge adds segments to the history that hold some records, and those that files
// have in a range. The range ends with one of the files, which bounds its size.
func (l *Log) merge(h *history, files []examination, records []record, seqs Range) error {
	records = slices.Clone(records)
	for _, x := range files {
		err := l.scan(&segment{extent: x.extent}, Ranges{seqs}, func(r record, _ int) error {
			if !r.markedDead() && r.has(flagPersistent) {
				records = append(records, slices.Clone(r))
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.seq(), b.seq()) })
	w := l.newWriter()
	for _, r := range slices.CompactFunc(records, func(a, b record) bool { return a.seq() == b.seq() }) {
		if err := w.add(r, nil); err != nil {
			return cmp.Or(w.giveUp(err), err)
		}
	}
	if err := w.seal(); err != nil {
		return cmp.Or(w.giveUp(err), err)
	}
	for _, seg := range w.segments {
		h.segments = append(h.segments, seg.extent)
	}
	return nil
}
