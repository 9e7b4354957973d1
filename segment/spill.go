package segment

import (
	"github.com/leveretmq/leveret/segment/buffer"
)

// blobSources has a path for each blob that a round of spills has written, so
// that other logs with the same message can link to it.
type blobSources map[uint64]string

// A spill is a tail on its way to disk. It pins what it will write.
type spill struct {
	liveness
	chunks []*buffer.Buffer
	end    uint64
	bodies map[uint64]body
}

// spill moves the tail's live records to segments. The log goes on meanwhile.
// If the disk has no room for them, they stay where they are.
func (l *Log) spill(blobs blobSources) error {
	sp := l.startSpill()
	if len(sp.chunks) == 0 {
		return nil
	}
	defer sp.release()
	w := l.newWriter()
	var open *segment
	if n := len(l.segments); n > 0 && l.segments[n-1].index != nil {
		open = l.segments[n-1]
		w.resume(open)
	}
	for _, buf := range sp.chunks {
		for r := range records(buf.B) {
			if sp.live(r.seq()) {
				if err := l.spillRecord(w, r, sp.bodies[r.seq()], blobs); err != nil {
					return w.giveUp(err)
				}
			}
		}
	}
	if err := w.finish(); err != nil {
		return w.giveUp(err)
	}
	l.store.count(func(done *Work) { done.SpilledBytes += uint64(w.bytes) })
	l.finishSpill(&sp, open, w.segments)
	return nil
}

func (l *Log) startSpill() (sp spill) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.spillDue = false
	if len(l.tail) == 0 {
		return sp
	}
	l.onDisk = true
	sp.liveness, sp.end = l.livenessFrom(l.tailStart()), l.next
	l.spilledBelow = l.next
	for i := range l.tail {
		c := &l.tail[i]
		c.closed, sp.chunks = true, append(sp.chunks, c.buf.Retain())
	}
	sp.bodies = make(map[uint64]body)
	for seq, b := range l.bodies {
		if b.buf != nil {
			b.buf.Retain()
			sp.bodies[seq] = b
		}
	}
	return sp
}

func (l *Log) spillRecord(w *segmentWriter, r record, b body, blobs blobSources) error {
	if r.has(flagShared) {
		return w.add(r, b.buf.B)
	}
	if r.has(flagBlob) && !r.has(flagPersistent) {
		path := l.path(b.blob, blobSuffix)
		w.made = append(w.made, path)
		if blobs[b.blob] == "" {
			if err := w.spend(len(b.buf.B)); err != nil {
				return err
			}
		}
		if err := placeBlob(l.store.cfg.FS, path, blobs[b.blob], b.buf.B); err != nil {
			return err
		}
		blobs[b.blob] = path
	}
	return w.add(r, nil)
}

func (l *Log) finishSpill(sp *spill, open *segment, written []*segment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.deleted {
		return
	}
	if open != nil {
		grown := written[0]
		open.extent, open.index, open.live = grown.extent, grown.index, grown.live
		open.unsynced, written = open.unsynced || grown.unsynced, written[1:]
	}
	l.segments = append(l.segments, written...)
	l.dropTailBelow(sp.end, false)
	for seq, pinned := range sp.bodies {
		b, live := l.bodies[seq]
		l.evict(&b)
		b.spilled = pinned.blob != 0 && !pinned.persistent
		switch {
		case live && b.blob != 0:
			l.bodies[seq] = b
		case b.spilled:
			l.deadBlobs = append(l.deadBlobs, pinned.blob)
		default:
			delete(l.bodies, seq)
		}
	}
	l.stirred = true
	l.spillDue = l.spillDue && l.overflows()
}

func (sp *spill) release() {
	for _, buf := range sp.chunks {
		buf.Release()
	}
	for _, b := range sp.bodies {
		b.buf.Release()
	}
}
