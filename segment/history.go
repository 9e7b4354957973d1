package segment

import (
	"cmp"
	"slices"
	"sort"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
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
	deleted   bool
}

type journaledMessage struct {
	seq uint64
	ref journal.Ref
}

func (h *history) add(e journal.Entry) {
	h.lastBatch = e.Batch
	if e.Settled {
		h.settled = append(h.settled, e.Seqs)
	} else if e.Seqs.First >= h.tailStart {
		h.messages = append(h.messages, journaledMessage{e.Seqs.First, e.Message})
	}
}

// mergeSettled sorts and joins the settled ranges, and moves the head past those
// that touch it.
func (h *history) mergeSettled() {
	slices.SortFunc(h.settled, func(a, b Range) int { return cmp.Compare(a.First, b.First) })
	merged := h.settled[:0]
	for _, r := range h.settled {
		switch n := len(merged); {
		case r.First <= h.head:
			h.head = max(h.head, r.Last+1)
		case n > 0 && r.First <= merged[n-1].Last+1:
			merged[n-1].Last = max(merged[n-1].Last, r.Last)
		default:
			merged = append(merged, r)
		}
	}
	h.settled = merged
}

// settledFrom returns the first settled range that ends at or after seq.
func (h *history) settledFrom(seq uint64) Range {
	if i := sort.Search(len(h.settled), func(i int) bool { return h.settled[i].Last >= seq }); i < len(h.settled) {
		return h.settled[i]
	}
	return Range{First: ^uint64(0)}
}

func (h *history) dead(seq uint64) bool { return seq < h.head || h.settledFrom(seq).First <= seq }

// restore makes a new log what its history says.
func (l *Log) restore(h *history, clean bool, replay *journal.Replay, keepLeftovers bool) error {
	h.mergeSettled()
	slices.SortStableFunc(h.messages, func(a, b journaledMessage) int { return cmp.Compare(a.seq, b.seq) })
	if n := len(h.messages); n > 0 {
		l.next = max(l.next, h.messages[n-1].seq+1)
	}
	l.next = max(l.next, h.tailStart)
	l.firstOfRun, l.lastPersistent, l.deliveredBelow = l.next, l.next-1, l.next
	if clean {
		l.deliveredBelow = h.delivered
	}
	l.cursor.seq, l.stirred = h.head, true

	// Files that the checkpoint names stay until the next one, even if they are dead.
	known := make(map[string]bool)
	for _, e := range h.segments {
		known[fileName(e.file, segmentSuffix)] = true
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
	var live []journaledMessage
	for i, jm := range h.messages {
		if superseded := i+1 < len(h.messages) && h.messages[i+1].seq == jm.seq; superseded || h.dead(jm.seq) {
			continue
		}
		live = append(live, jm)
		if m, _ := replay.Message(jm.ref); m.Flags&flagBlob != 0 {
			known[fileName(le.Uint64(m.Body), blobSuffix)] = true
		}
	}
	if h.hasFolder {
		if err := l.removeLeftovers(known, keepLeftovers); err != nil {
			return err
		}
	}
	return l.restoreTail(live, replay)
}

// restoreSegment applies the journal's settlements to a segment, and counts what
// is left. It reads only a segment that they have made holes in, or that holds the head.
func (l *Log) restoreSegment(e extent, h *history) error {
	seg := &segment{extent: e, live: e.valid}
	l.segments = append(l.segments, seg)
	seqs := Range{First: max(e.first, h.head), Last: e.last}
	settled := h.settledFrom(seqs.First)
	holes := settled.First <= seqs.Last
	switch {
	case seqs.First > seqs.Last || settled.First <= seqs.First && settled.Last >= seqs.Last:
		seg.live = 0
		return nil
	case !holes && uint64(e.valid) == e.last-e.first+1:
		seg.live = int(seqs.Last-seqs.First) + 1
	case holes || seqs.First > e.first:
		// The last run may have marked records since its checkpoint, and not synced them.
		seg.live, seg.unsynced = 0, holes
		err := l.markDead(seg, seqs, func(r record) bool {
			dead := h.dead(r.seq())
			if !dead && r.has(flagPersistent) {
				seg.live++
			}
			return dead
		})
		if err != nil {
			return err
		}
		seg.valid = seg.live
	}
	l.unread += seg.live
	if e.sealed || !h.hasFolder {
		return nil
	}
	return vfs.Update(l.store.cfg.FS, l.path(e.file, segmentSuffix), func(f vfs.File) error { return f.Truncate(int64(e.size)) })
}

func (l *Log) restoreTail(live []journaledMessage, replay *journal.Replay) error {
	for _, jm := range live {
		m, batch := replay.Message(jm.ref)
		var shared *buffer.Buffer
		if len(m.Body) > SharedBytes {
			shared = l.store.cfg.Pool.Append(nil, m.Body)
		}
		l.addToTail(jm.seq, m.Flags, m.Time, m.Envelope, m.Body, shared, batch)
		if l.spillDue || l.store.tailsOver(spillShare) {
			if err := l.store.relieveMemory(); err != nil {
				return err
			}
		}
	}
	return nil
}
