package segment

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/leveretmq/leveret/segment/vfs"
)

// markSpanBytes is the most that is read and written back to set validity bytes.
const markSpanBytes = 256 << 10

// A liveness says which of a log's messages were live at one moment. The worker
// acts on such a copy, since a message that is dead stays dead.
type liveness struct {
	head, cursor uint64
	held         heldSet
}

func (l *Log) livenessFrom(seq uint64) liveness {
	return liveness{head: l.head(), cursor: l.cursor.seq, held: l.held.copyFrom(seq)}
}

func (lv *liveness) live(seq uint64) bool { return seq >= lv.cursor || lv.held.has(seq) }

// collect brings a log's segments up to date with its dead records: it drops,
// copies or marks them. It returns the files that the log has stopped using.
func (l *Log) collect(lv *liveness, died Ranges) (garbage []string, err error) {
	died = died.merged(lv.head)
	advancing := lv.head != l.lastHead
	l.lastHead = lv.head
	var kept []*segment
	wanted := map[*segment]bool{}
	for _, seg := range l.segments {
		seqs := Range{First: seg.first, Last: seg.last}
		if seg.last < lv.cursor {
			seg.live = lv.held.count(seqs)
		}
		if seg.live == 0 {
			continue
		}
		// A consumer is on its way through these, and may well finish them.
		busy := seg.first < lv.cursor && lv.cursor <= seg.last || advancing && seg.first < lv.head
		if busy || !l.store.worthCopying(seg) {
			if err := l.markHoles(seg, died); err != nil {
				return nil, err
			}
		}
		kept, wanted[seg] = append(kept, seg), !busy && l.store.worthCopying(seg)
	}
	if kept, err = l.copyWanted(kept, wanted, lv, died); err != nil {
		return nil, err
	}
	return l.replaceSegments(kept, advancing), nil
}

func (s *Store) worthCopying(seg *segment) bool {
	ratio := s.cfg.GCDeadRatio
	return seg.total > s.cfg.GCMinRecords && float64(seg.total-seg.live) > ratio*float64(seg.total) ||
		seg.rawSize > s.smallSegmentBytes() && float64(seg.deadBytes) > ratio*float64(seg.rawSize)
}

// smallSegmentBytes is the size up to which a segment is merged into a copy beside it.
func (s *Store) smallSegmentBytes() int { return s.cfg.SegmentBytes / 8 }

// copyWanted replaces each run of wanted segments, and the small ones that touch
// it, by segments of their live records.
func (l *Log) copyWanted(segments []*segment, wanted map[*segment]bool, lv *liveness, died Ranges) (result []*segment, err error) {
	for len(segments) > 0 {
		n := slices.IndexFunc(segments, func(seg *segment) bool {
			return !wanted[seg] && seg.rawSize > l.store.smallSegmentBytes()
		})
		if n < 0 {
			n = len(segments)
		}
		run := segments[:max(n, 1)]
		segments = segments[len(run):]
		if slices.ContainsFunc(run, func(seg *segment) bool { return wanted[seg] }) {
			if run, err = l.compact(run, lv, died); err != nil {
				return nil, err
			}
		}
		result = append(result, run...)
	}
	return result, nil
}

// compact returns a copy of a run's live records or, if the disk has no room for
// that, the run itself with its dead ones marked.
func (l *Log) compact(run []*segment, lv *liveness, died Ranges) ([]*segment, error) {
	w := l.newWriter()
	start := time.Now()
	err := w.copyLive(run, lv)
	if err == nil {
		w.report(slog.LevelInfo, "segment gc", run, start, func(done *Work) *Copies { return &done.GC })
		return w.segments, nil
	}
	err = w.giveUp(err)
	for i := 0; i < len(run) && err == nil; i++ {
		err = l.markHoles(run[i], died)
	}
	return run, err
}

// copyLive writes the live records of segments to new ones, and seals those.
func (w *segmentWriter) copyLive(run []*segment, lv *liveness) error {
	l := w.log
	for _, seg := range run {
		err := l.scan(seg, Ranges{{First: lv.head, Last: seg.last}}, func(r record, _ int) error {
			if l.stale(r) || !lv.live(r.seq()) {
				return nil
			}
			return w.add(r, nil)
		})
		if err != nil {
			return err
		}
	}
	return w.seal()
}

// report logs and counts a copy of a run.
func (w *segmentWriter) report(level slog.Level, message string, run []*segment, start time.Time, counter func(*Work) *Copies) {
	freedBytes, keptRecords, duration := 0, 0, time.Since(start)
	for _, seg := range run {
		freedBytes += seg.size
	}
	for _, seg := range w.segments {
		freedBytes -= seg.size
		keptRecords += seg.total
	}
	w.log.store.cfg.Logger.Log(context.Background(), level, message, "log", w.log.id, "segments", len(run), "kept_records", keptRecords,
		"freed_bytes", freedBytes, "duration", duration)
	w.log.store.count(func(done *Work) {
		c := counter(done)
		c.Count, c.FreedBytes, c.Duration = c.Count+1, c.FreedBytes+uint64(max(freedBytes, 0)), c.Duration+duration
	})
}

func (l *Log) markHoles(seg *segment, died Ranges) error {
	if holes := died.overlapping(Range{First: seg.first, Last: seg.last}); len(holes) > 0 {
		return l.markDead(seg, holes, func(record) bool { return true })
	}
	return nil
}

// markDead offers dead each record in the ranges that is not marked yet, and sets
// the validity bytes of those that it picks.
func (l *Log) markDead(seg *segment, seqs Ranges, dead func(record) bool) error {
	var offsets []int
	err := l.scan(seg, seqs, func(r record, validityAt int) error {
		if !r.markedDead() && dead(r) {
			offsets = append(offsets, validityAt)
			seg.deadBytes += len(r)
			if r.has(flagPersistent) {
				seg.valid--
				seg.validBytes -= r.storedSize()
			}
		}
		return nil
	})
	if err != nil || len(offsets) == 0 {
		return err
	}
	seg.unsynced = true
	path := l.segmentPath(seg.place)
	l.store.snapshot.Load().noteMarks(path, offsets)
	return vfs.Update(l.store.fs, path, func(f vfs.File) error {
		span := make([]byte, markSpanBytes)
		for len(offsets) > 0 {
			// Bytes in between are written back as they were, which no torn write can harm.
			start, n := offsets[0], 1
			for n < len(offsets) && offsets[n]-start < markSpanBytes && offsets[n]-offsets[n-1] <= vfs.BlockSize {
				n++
			}
			span = span[:offsets[n-1]-start+1]
			if _, err := f.ReadAt(span, int64(start)); err != nil {
				return err
			}
			for _, offset := range offsets[:n] {
				span[offset-start] = validityDead
			}
			if _, err := f.WriteAt(span, int64(start)); err != nil {
				return err
			}
			offsets = offsets[n:]
		}
		return nil
	})
}

// replaceSegments publishes a log's new segments, and returns the paths of those
// that are not among them. With revisit set, the next pass looks at the log again.
func (l *Log) replaceSegments(segments []*segment, revisit bool) (garbage []string) {
	stays := make(map[*segment]bool, len(segments))
	for _, seg := range segments {
		stays[seg] = true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, seg := range l.segments {
		if !stays[seg] {
			seg.dropped = true
			garbage = append(garbage, l.segmentPath(seg.place))
		}
	}
	l.dropViews((*view).dropped)
	l.segments, l.stirred = segments, l.stirred || revisit
	return garbage
}
