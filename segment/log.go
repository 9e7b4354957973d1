package segment

import (
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/journal"
)

// A Log is a queue's messages, in order: segments on disk, then a tail in memory.
//
// A message is appended, taken, and then settled or returned. One that has been
// taken stays live until it is settled, but is known by its sequence number only.
//
// The log's owner supplies its lock, and holds it for every method. None of them
// waits for the disk.
type Log struct {
	store    *Store
	id       uint64
	durable  bool
	synced   bool
	mu       *sync.Mutex
	onLoaded func()
	lane     *Lane
	name     fmt.Stringer // under Store.mu

	next      uint64 // the sequence number of the next message
	cursor    reader // at the first message that has never been taken
	again     reader // for returned messages
	unread    int    // live messages from the cursor on
	held      heldSet
	tail      []chunk
	idleChunk *buffer.Buffer
	tailSize  int // the bytes of its chunks and shared bodies
	segments  []*segment
	views     []*view         // of those, for its readers
	bodies    map[uint64]body // those that are not in their records, by sequence number
	counts    map[uint64]uint32
	barriers  []barrier // of a synced log, oldest first

	readyBytes     int
	firstOfRun     uint64 // transient records below it are from an earlier run, and dead
	deliveredBelow uint64 // an earlier run may have delivered the messages below it
	lastPersistent uint64
	lastTimed      uint64
	spilledBelow   uint64 // the records below it are in segments, or on their way
	lastBatch      uint64 // of the journal, that names this log

	spillAwaited bool // its owner is to be called after a spill; see spillsFirst

	stirred   bool     // since the worker last looked, records have died
	died      Ranges   // those of them that may need a validity byte
	spillDue  bool     // the worker has been asked to spill
	onDisk    bool     // it may have a folder
	deadBlobs []uint64 // files to remove after the next checkpoint
	deleted   bool

	lastCursor uint64 // where it was when the worker last looked
	resting    bool   // it had not moved since the look before
	lastHead   uint64 // the worker's: the head at its previous pass
}

func (l *Log) dir() string {
	parent := transientDir
	if l.durable {
		parent = durableDir
	}
	return filepath.Join(l.store.cfg.Dir, parent, strconv.FormatUint(l.id, 10))
}

// A Lane is one goroutine's way into the journal. The zero value is ready.
type Lane = journal.Lane

// Via has the log use a lane from now on. Any is correct, but nobody waits for a
// caller that uses its own.
func (l *Log) Via(lane *Lane) *Log {
	l.lane = lane
	return l
}

// Ready is the number of messages that can be taken.
func (l *Log) Ready() int { return l.unread + l.held.returned }

// ReadyBytes is the size of their bodies.
func (l *Log) ReadyBytes() int { return l.readyBytes }

// HasTimed reports whether any live message may have been appended as Timed.
func (l *Log) HasTimed() bool { return l.lastTimed != 0 && l.lastTimed >= l.head() }

// HasReturned reports whether the next message is one that has been returned.
func (l *Log) HasReturned() bool { return l.held.returned > 0 }

// Count returns what SetCount has set for a live message, or 0.
func (l *Log) Count(seq uint64) uint32 { return l.counts[seq] }

// SetCount raises a number that is kept with a live message: its deliveries.
func (l *Log) SetCount(seq uint64, count uint32) {
	if l.deleted {
		return
	}
	if l.counts == nil {
		l.counts = make(map[uint64]uint32)
	}
	if l.counts[seq] = count; seq <= l.lastPersistent {
		l.lastBatch = l.store.journal.AddCount(l.lane, l.id, seq, count)
	}
}

// Drained reports whether Take is certain to find nothing.
func (l *Log) Drained() bool { return l.cursor.seq >= l.next && l.held.returned == 0 }

// head is the sequence number below which every message is dead.
func (l *Log) head() uint64 { return l.held.oldest(l.cursor.seq) }

// Settle removes messages that have been taken, for good.
func (l *Log) Settle(ranges Ranges) {
	if l.deleted || len(ranges) == 0 {
		return
	}
	for _, r := range ranges {
		l.held.remove(r)
		for seq := r.First; seq <= r.Last && len(l.bodies)+len(l.counts) > 0; seq++ {
			l.dropBody(seq)
			delete(l.counts, seq)
		}
	}
	l.bury(ranges)
}

// bury journals the death of messages, and frees the tail up to the head.
func (l *Log) bury(ranges Ranges) {
	head := l.head()
	for _, r := range ranges {
		if r.First <= l.lastPersistent {
			l.lastBatch = l.store.journal.AddSettled(l.lane, l.id, ranges, head)
			break
		}
	}
	if head < l.spilledBelow {
		for _, r := range ranges {
			if r.Last >= head && r.First < l.spilledBelow {
				l.died = append(l.died, r)
			}
		}
	}
	l.stirred = true
	l.dropTailBelow(head, true)
}

// Return puts messages that have been taken, whose bodies have so many bytes, back
// in their places. If delivered is set, they will be marked as redelivered.
func (l *Log) Return(ranges Ranges, bytes int, delivered bool) {
	if l.deleted {
		return
	}
	for _, r := range ranges {
		l.held.giveBack(r, delivered)
	}
	l.readyBytes += bytes
}

// Purge removes the messages that are ready, and returns how many those were.
// Its cost does not depend on how many of them are on disk.
func (l *Log) Purge() int {
	count := l.Ready()
	var ranges Ranges
	for l.held.returned > 0 {
		seq, page := l.held.firstReturned()
		l.held.retake(seq, page)
		ranges.Add(seq)
	}
	l.Settle(ranges)
	if unread := (Range{First: l.cursor.seq, Last: l.next - 1}); unread.First < l.next {
		for seq := range l.bodies {
			if seq >= unread.First {
				l.dropBody(seq)
			}
		}
		maps.DeleteFunc(l.counts, func(seq uint64, _ uint32) bool { return seq >= unread.First })
		l.cursor, l.unread = reader{seq: l.next}, 0
		l.bury(Ranges{unread})
	}
	l.readyBytes = 0
	return count
}

// LastBatch returns the journal batch that makes all changes to the log so far safe.
func (l *Log) LastBatch() uint64 { return l.lastBatch }

// Delete drops the log and, soon after, its files. For a durable log the caller
// must have stored a tombstone, and keep it until gone is called.
func (l *Log) Delete(gone func()) {
	l.release()
	l.store.forget(l, gone)
}

// release lets go of the log's memory and mappings, and leaves it empty for good.
func (l *Log) release() {
	l.deleted = true
	l.dropTailBelow(l.next, false)
	l.dropIdleChunk()
	for seq := range l.bodies {
		l.dropBody(seq)
	}
	for _, seg := range l.segments {
		seg.dropped = true
	}
	l.dropViews((*view).dropped)
	l.cursor, l.again, l.unread, l.held = reader{seq: l.next}, reader{}, 0, heldSet{}
	l.readyBytes, l.counts = 0, nil
}
