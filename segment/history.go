package segment

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/journal"
)

// A history is all that recovery knows of one log: its state at the checkpoint,
// and the journal's entries since. Their order does not matter, and a message
// that was carried forward may be there twice.
type history struct {
	logState
	messages  []journaledMessage
	settled   Ranges
	lastBatch uint64
	hasFolder bool
}

type journaledMessage struct {
	seq uint64
	ref journal.Ref
}

func (h *history) add(e journal.Entry) {
	h.lastBatch = e.Batch
	switch {
	case e.Settled:
		h.settled = append(h.settled, e.Seqs)
	case e.Count > 0:
		h.count(e.Seqs.First, e.Count)
	case e.Seqs.First >= h.tailStart:
		h.messages = append(h.messages, journaledMessage{e.Seqs.First, e.Message})
	}
}

// mergeSettled merges the settled ranges, and moves the head past one that touches it.
func (h *history) mergeSettled() {
	if h.settled = h.settled.merged(h.head); len(h.settled) > 0 && h.settled[0].First == h.head {
		h.head, h.settled = h.settled[0].Last+1, h.settled[1:]
	}
}

// prepare sorts the history, once it has all its entries.
func (h *history) prepare() {
	h.mergeSettled()
	slices.SortStableFunc(h.messages, func(a, b journaledMessage) int { return cmp.Compare(a.seq, b.seq) })
}

// highest is the highest sequence number that a prepared history names.
func (h *history) highest() uint64 {
	seq := max(h.head, h.tailStart)
	if n := len(h.messages); n > 0 {
		seq = max(seq, h.messages[n-1].seq)
	}
	if n := len(h.settled); n > 0 {
		seq = max(seq, h.settled[n-1].Last)
	}
	return seq
}

// live returns the newest copy of each journaled message that is not dead.
func (h *history) live() (live []journaledMessage) {
	for i, jm := range h.messages {
		if superseded := i+1 < len(h.messages) && h.messages[i+1].seq == jm.seq; !superseded && !h.dead(jm.seq) {
			live = append(live, jm)
		}
	}
	return live
}

func (h *history) journaledBlobs(replay *journal.Replay) (blobs []blobState) {
	for _, jm := range h.messages {
		if m, _ := replay.Message(jm.ref); m.Flags&flagBlob != 0 && !h.dead(jm.seq) {
			blobs = append(blobs, blobState{jm.seq, le.Uint64(m.Body)})
		}
	}
	return slices.Compact(blobs)
}

func (h *history) journaled(seq uint64) bool {
	_, found := slices.BinarySearchFunc(h.messages, seq, func(jm journaledMessage, seq uint64) int { return cmp.Compare(jm.seq, seq) })
	return found
}

func (h *history) dead(seq uint64) bool {
	return seq < h.head || h.settled.cover(Range{First: seq, Last: seq})
}

// restore makes a new log what its history says.
func (l *Log) restore(h *history, p *past) error {
	if n := len(h.messages); n > 0 {
		l.next = max(l.next, h.messages[n-1].seq+1)
	}
	l.next = max(l.next, h.tailStart)
	l.firstOfRun, l.lastPersistent, l.deliveredBelow = l.next, l.next-1, l.next
	if p.clean {
		l.deliveredBelow = h.delivered
	}
	l.cursor.seq, l.spilledBelow, l.lastTimed, l.stirred = h.head, h.tailStart, h.lastTimed, true
	maps.DeleteFunc(h.counts, func(seq uint64, _ uint32) bool { return h.dead(seq) })
	l.counts, l.lastCursor = h.counts, h.head

	// Files that the checkpoint names stay until the next one, even if they are dead.
	known := make(map[string]bool)
	for _, e := range h.segments {
		known[e.name()] = true
		if err := l.restoreSegment(e, h); err != nil {
			return err
		}
	}
	for _, blob := range h.blobs {
		known[fileName(blob.file, blobSuffix)] = true
		l.addBody(blob.seq, body{blob: blob.file, persistent: true})
		if h.dead(blob.seq) {
			l.dropBody(blob.seq)
		}
	}
	if h.hasFolder {
		for _, blob := range h.journaledBlobs(p.replay) {
			known[fileName(blob.file, blobSuffix)] = true
		}
		if err := l.removeLeftovers(known, p.replay.Damaged()); err != nil {
			return err
		}
	}
	return l.restoreTail(h.live(), p.replay)
}

// restoreSegment applies the journal's settlements to a segment, and counts what
// is left. It reads only a segment that they have made holes in, or that holds the head.
func (l *Log) restoreSegment(e extent, h *history) error {
	seg := &segment{extent: e, live: e.valid}
	l.segments = append(l.segments, seg)
	seqs := Range{First: max(e.first, h.head), Last: e.last}
	if seqs.First > seqs.Last || h.settled.cover(seqs) {
		seg.live = 0
		return nil
	}
	if holes := len(h.settled.overlapping(seqs)) > 0; holes || seqs.First > e.first {
		var live, liveBytes int
		err := l.markDead(seg, Ranges{seqs}, func(r record) bool {
			dead := h.dead(r.seq())
			if !dead && r.has(flagPersistent) {
				live, liveBytes = live+1, liveBytes+r.storedSize()
			}
			return dead
		})
		if err != nil {
			return err
		}
		// The last run may have marked records since its checkpoint, and not synced them.
		seg.live, seg.valid, seg.validBytes, seg.unsynced = live, live, liveBytes, holes
	}
	l.unread += seg.live
	l.readyBytes += seg.validBytes
	if e.sealed || !h.hasFolder {
		return nil
	}
	return l.cutBack(e)
}

func (l *Log) restoreTail(live []journaledMessage, replay *journal.Replay) error {
	for _, jm := range live {
		m, batch := replay.Message(jm.ref)
		var shared *buffer.Buffer
		if len(m.Body) > SharedBytes {
			shared = l.store.cfg.Pool.Append(nil, m.Body)
		}
		l.addToTail(jm.seq, m.Flags, m.Time, m.Envelope, m.Body, shared, batch)
		// On a full disk, each further try would only take time.
		if l.store.givenUp == 0 && (l.spillDue || l.store.tailsOver(spillShare)) {
			if err := l.store.relieveMemory(); err != nil {
				return err
			}
		}
	}
	return nil
}
