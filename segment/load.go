package segment

import "time"

// loadRetryDelay is the wait after a file could not be mapped for a passing
// reason, such as a lack of descriptors.
const loadRetryDelay = time.Second

// load has a segment mapped, and paged in from seq on, on another goroutine.
func (l *Log) load(seg *segment, seq uint64) {
	seg.recent = true
	if seg.view != nil || seg.loading {
		return
	}
	seg.loading = true
	file, size, x := seg.file, seg.size, seg.index
	l.store.errands.add(func() {
		v, err := l.openView(file, size, x)
		if err == nil && v.mapping != nil {
			v.mapping.PageIn(v.index.before(seq))
			if v.index == nil {
				v.buildIndex()
			}
		}
		l.finishLoad(err, func() {
			seg.loading, seg.recent = false, true
			if err == nil && seg.dropped {
				v.buf.Release()
			} else if err == nil {
				seg.view = v
			}
		})
	})
}

// loadBlob has a body mapped and verified on another goroutine.
func (l *Log) loadBlob(seq, file uint64) {
	l.store.errands.add(func() {
		path := l.path(file, blobSuffix)
		mapped, err := l.store.mapBlob(path)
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
				l.store.reportDamage(path, "the body is missing or fails its checksum")
			}
		})
	})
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

// unmap drops the log's reference to a segment's mapping. Batches keep theirs.
func (l *Log) unmap(seg *segment) {
	if v := seg.view; v != nil {
		seg.view = nil
		l.cursor.leave(v.buf)
		l.again.leave(v.buf)
		v.buf.Release()
	}
}

// unmapIdle unmaps the segments that have not been read since the last call.
func (l *Log) unmapIdle() {
	for _, seg := range l.segments {
		if !seg.recent {
			l.unmap(seg)
		}
		seg.recent = false
	}
}
