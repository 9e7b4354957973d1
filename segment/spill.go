package segment

import (
	"cmp"
	"slices"

	"github.com/leveretmq/leveret/segment/buffer"
)

// maxTailBytes is the most that one log keeps in memory, however large the budget.
const maxTailBytes = 32 << 20

// spillsPerTurn of small tails are made before those that are due get a turn.
const spillsPerTurn = 256

// Shares of the memory budget, in eighths.
const (
	reliefShare  = 2 // spilling stops here,
	spillShare   = 4 // starts here,
	congestShare = 8 // and publishers wait here.
)

// tailsOver reports whether more than a share of the budget is in use, and
// spilling would help.
func (s *Store) tailsOver(eighths int64) bool {
	eighth := s.cfg.MemoryBudget / 8
	return s.cfg.Pool.UsedBytes() > eighth*eighths && s.tailBytes.Load() > eighth
}

// relieveMemory spills the logs that have asked for it and then, while memory is
// short, the largest tails.
func (s *Store) relieveMemory() error {
	s.mu.Lock()
	due := s.due
	s.due = nil
	s.mu.Unlock()
	blobs := blobSources{}
	for _, l := range due {
		// Its last spill, or its consumers, may have emptied the tail since it asked.
		l.mu.Lock()
		overflows, awaited := l.overflows(), l.spillAwaited
		l.spillDue, l.spillAwaited = overflows, false
		l.mu.Unlock()
		if !overflows && !awaited {
			continue
		}
		if err := l.spill(blobs); err != nil {
			return err
		} else if awaited {
			s.errands.add(l.onLoaded)
		}
	}
	if !s.tailsOver(spillShare) {
		return nil
	}
	for _, t := range s.largestTails(func(*Log) bool { return true }) {
		if !s.tailsOver(reliefShare) {
			break
		}
		if err := t.log.spill(blobs); err != nil {
			return err
		}
	}
	return nil
}

// restingTails are those of durable logs that nobody takes from. Each checkpoint
// would carry them again, or spill them all while publishers use up the journal.
type restingTails struct {
	tails []tailSize
	bytes int
}

// note is called under the log's lock.
func (r *restingTails) note(l *Log) {
	if bytes := l.tailUsedBytes(); l.resting && l.journalSince() != 0 {
		r.tails, r.bytes = append(r.tails, tailSize{l, bytes}), r.bytes+bytes
	}
}

// spillResting spills a few of them ahead of that checkpoint, unless they are next to nothing.
func (s *Store) spillResting() error {
	r, blobs := &s.resting, blobSources{}
	for range spillsPerTurn {
		if r.bytes <= s.carryAllowance()/16 {
			*r = restingTails{}
			return nil
		}
		t := r.tails[0]
		r.tails, r.bytes = r.tails[1:], r.bytes-t.bytes
		if err := t.log.spill(blobs); err != nil {
			return err
		}
	}
	s.kick()
	return nil
}

type tailSize struct {
	log   *Log
	bytes int
}

// largestTails sorts the logs that have a tail and pass a test, run under their lock.
// It frees idle chunks on its way.
func (s *Store) largestTails(test func(*Log) bool) (tails []tailSize) {
	for _, l := range s.allLogs() {
		l.mu.Lock()
		if l.dropIdleChunk(); l.tailSize > 0 && test(l) {
			tails = append(tails, tailSize{l, l.tailUsedBytes()})
		}
		l.mu.Unlock()
	}
	slices.SortFunc(tails, func(a, b tailSize) int { return cmp.Compare(b.bytes, a.bytes) })
	return tails
}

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
