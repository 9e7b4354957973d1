package segment

import (
	"slices"
	"time"
)

const (
	// loadRetryDelay is the wait after a file could not be mapped for a passing
	// reason, such as a lack of descriptors.
	loadRetryDelay = time.Second
	// maxMappings of segments are kept for readers. Linux allows a process 65,530 in all.
	maxMappings = 16 << 10
	// maxUnpackBytes of a packed segment are unpacked at a time, while there is room.
	maxUnpackBytes = 512 << 10
)

// viewOf returns the view that has a segment's records from seq on. If there is
// none, it has one loaded on another goroutine, and returns nil.
func (l *Log) viewOf(seg *segment, seq uint64, pageInFrom uint64) *view {
	seq = max(seq, seg.first)
	for _, v := range seg.views {
		if v.seqs.First <= seq && seq <= v.seqs.Last {
			v.recent = true
			return v
		}
	}
	if !seg.loading {
		seg.loading = true
		p, x := seg.place, seg.index
		l.store.errands.add(func() { l.load(seg, p, x, seq, pageInFrom) })
	}
	return nil
}

func (l *Log) load(seg *segment, p place, x index, seq, pageInFrom uint64) {
	s := l.store
	file, err := l.openView(p, x)
	v := file
	switch {
	case err != nil:
	case p.packed:
		if seq == p.first { // later parts then find the file in the page cache
			file.pageIn(seq)
		}
		room, _ := s.unpacked.room()
		v = file.unpack(seq, min(max(room/16, 1), maxUnpackBytes, s.cfg.SegmentBytes/4))
		file.buf.Release()
	default:
		if v.pageIn(pageInFrom); v.index == nil {
			v.buildIndex()
		}
	}
	l.finishLoad(err, func() {
		if seg.loading = false; err == nil && seg.dropped {
			v.buf.Release()
		} else if err == nil {
			file.reportIfMissing()
			set, weight := s.setOf(v)
			set.add(v, weight)
			v.seg, v.recent, seg.views, l.views = seg, true, append(seg.views, v), append(l.views, v)
		}
	})
	s.mapped.trim()
	s.unpacked.trim()
}

// loadBlob has a body mapped and verified on another goroutine.
func (l *Log) loadBlob(seq, file uint64) {
	l.store.errands.add(func() {
		mapped, err := l.store.mapBlob(l.path(file, blobSuffix))
		l.finishLoad(err, func() {
			b, live := l.bodies[seq]
			if !live {
				if mapped != nil {
					mapped.Release()
				}
				return
			}
			b.loading, b.mapped, b.lost = false, mapped, mapped == nil && err == nil
			l.bodies[seq] = b
			if b.lost {
				l.reportBlob(file)
			}
		})
	})
}

func (l *Log) reportBlob(file uint64) {
	l.reportDamage(l.path(file, blobSuffix), "the body is missing or fails its checksum")
}

func (l *Log) finishLoad(err error, publish func()) {
	if err != nil {
		l.store.cfg.Logger.Error("cannot map stored messages; will try again", "error", err)
		l.store.pause(loadRetryDelay)
	}
	l.mu.Lock()
	publish()
	l.mu.Unlock()
	l.onLoaded()
}

// dropViews drops the log's references to the views that pass a test. Batches keep theirs.
func (l *Log) dropViews(drop func(*view) bool) {
	l.views = slices.DeleteFunc(l.views, func(v *view) bool {
		if !drop(v) {
			return false
		}
		v.seg.views = slices.DeleteFunc(v.seg.views, func(other *view) bool { return other == v })
		set, weight := l.store.setOf(v)
		set.remove(v, weight)
		l.cursor.leave(v.buf)
		l.again.leave(v.buf)
		v.buf.Release()
		return true
	})
}

// dropIdleViews drops the views that have not been read since the last call.
func (l *Log) dropIdleViews() {
	l.dropViews(func(v *view) bool {
		idle := !v.recent
		v.recent = false
		return idle
	})
}

func (v *view) dropped() bool { return v.seg.dropped }
