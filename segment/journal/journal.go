// Package journal is the write-ahead log that all durable queues share, so that
// one sync makes a batch of messages safe however many queues they went to.
//
// Entries name logs and messages by id and sequence number only. Batches are
// numbered from 1 without gaps. Each is synced before the next is written, unless
// the journal is told to write ahead.
package journal

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/cpu"

	"github.com/leveretmq/leveret/segment/vfs"
)

const (
	// batchBytes is the capacity of a batch.
	batchBytes = 2 << 20
	// bufferBytes has room for its spans too.
	bufferBytes = batchBytes + (batchBytes/spanBytes+1)*spanEntrySize + vfs.BlockSize
	// MaxMessageBytes is the largest envelope and body, together, that fit in one.
	MaxMessageBytes = batchBytes - batchHeaderSize - messageHeaderSize
	// maxFullBatches may wait for the disk before the journal is congested.
	maxFullBatches = 2
	// maxSpareBatches are kept for reuse: as many as are in use when it is.
	maxSpareBatches = maxFullBatches + 3
	// lazySyncDelay bounds how long an entry that nobody waits for stays unsynced.
	lazySyncDelay = 100 * time.Millisecond
)

var errClosed = errors.New("the journal is closed")

// Config says where and how a journal works.
type Config struct {
	FS  vfs.FS
	Dir string
	// LimitBytes is the size that the journal stays under, provided that
	// publishers stop while it is congested.
	LimitBytes int64
	// WriteAhead has batches written, through the page cache, while earlier ones are
	// being synced, so that Written runs ahead of Synced.
	WriteAhead bool
	// Remove removes a file that the journal is done with.
	Remove func(path string) error
	// OnProgress is called when Written or Synced has moved, OnGrowth when a file has
	// grown, and OnCrowded when Floor has moved. OnFailure is called once, after which
	// nothing more is written. All run on the journal's goroutines, with no lock held.
	OnProgress, OnGrowth, OnCrowded func()
	OnFailure                       func(error)
}

// A Journal gathers entries from any goroutine, through lanes, and writes them on its own.
type Journal struct {
	cfg             Config
	written, synced atomic.Uint64
	congested       atomic.Bool
	expecting       atomic.Bool // see Regrouping
	done            chan struct{}
	_               cpu.CacheLinePad // loops read the above for each message

	mu       sync.Mutex
	work     sync.Cond // the writer waits for a batch
	progress sync.Cond // Flush and the syncer wait for the writer
	open     *batch    // the batch that is gathering, nil while empty
	index    uint64    // of the open batch
	full     []*batch  // the batches before it that wait for the writer
	spare    []*batch
	// The newest batches that somebody waits for, to be written and to be synced.
	wanted, wantedSynced uint64
	lazy                 *time.Timer
	lazySet              bool
	regrouping           regrouping
	regroupTimer         *time.Timer
	closing              bool
	err                  error
	files                fileSet
	released             uint64 // the batches before it are not needed
	small                bool   // see Shrink
	stats                Stats
}

// Start opens the journal for writing, after the batches that replay found.
func Start(cfg Config, replay *Replay) *Journal {
	j := &Journal{cfg: cfg, done: make(chan struct{}), index: replay.next, files: replay.files, released: replay.From}
	j.work.L, j.progress.L = &j.mu, &j.mu
	j.written.Store(j.index - 1)
	j.synced.Store(j.index - 1)
	j.lazy = time.AfterFunc(time.Hour, j.syncLazily)
	j.lazy.Stop()
	j.regroupTimer = time.AfterFunc(time.Hour, j.wakeWriter)
	j.regroupTimer.Stop()
	go j.run()
	return j
}

// batchWithRoom returns the open batch, or a new one if that has no room for size bytes.
func (j *Journal) batchWithRoom(size int) *batch {
	if j.open != nil {
		if len(j.open.data)+size <= batchBytes {
			return j.open
		}
		j.closeBatch()
		j.work.Signal()
	}
	if n := len(j.spare); n > 0 {
		j.open, j.spare = j.spare[n-1], j.spare[:n-1]
	} else {
		j.open = &batch{data: vfs.AlignedBuffer(bufferBytes)}
	}
	j.open.data, j.open.messages = j.open.data[:batchHeaderSize], 0
	if !j.lazySet {
		j.lazySet = true
		j.lazy.Reset(lazySyncDelay)
	}
	return j.open
}

func (j *Journal) closeBatch() {
	j.open.close()
	j.full, j.open = append(j.full, j.open), nil
	j.index++
	j.updateCongestion()
}

func (j *Journal) updateCongestion() {
	j.congested.Store(j.err != nil || len(j.full) > maxFullBatches ||
		j.files.liveBytes+int64(len(j.full))*batchBytes > j.cfg.LimitBytes-j.marginBytes())
}

// marginBytes are kept for acks, for tails that are carried, and for what has been
// let in already.
func (j *Journal) marginBytes() int64 {
	return min(j.cfg.LimitBytes/4, j.cfg.LimitBytes/16+8*batchBytes)
}

func (j *Journal) syncLazily() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lazySet = false
	j.wantAll()
}

// wantAll asks for every entry so far to be synced, and returns their last batch.
func (j *Journal) wantAll() uint64 {
	last := j.index
	if j.open == nil {
		last--
	}
	j.want(last, last)
	return last
}

func (j *Journal) want(written, synced uint64) {
	if written > j.wanted {
		j.wanted = written
		j.work.Signal()
	}
	if synced > j.wantedSynced {
		j.wantedSynced = synced
		j.progress.Broadcast()
	}
}

// Want asks for one batch to be written, and one to be synced, as soon as the disk
// allows. It does not wait.
func (j *Journal) Want(written, synced uint64) {
	j.mu.Lock()
	j.want(max(written, synced), synced)
	if r := &j.regrouping; r.expected > 0 && j.open.countMessages() >= r.expected {
		j.work.Signal()
	}
	j.mu.Unlock()
}

// Flush waits until every entry added so far is synced.
func (j *Journal) Flush() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	for last := j.wantAll(); j.synced.Load() < last; j.progress.Wait() {
		if j.err != nil {
			return j.err
		}
	}
	return nil
}

// Written is the newest batch that would survive the end of the process.
func (j *Journal) Written() uint64 { return j.written.Load() }

// Synced is the newest batch that is safe on disk.
func (j *Journal) Synced() uint64 { return j.synced.Load() }

// Position is the batch that the next entry will be in, at the earliest.
func (j *Journal) Position() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.index
}

// Congested reports whether publishers should wait, because the disk or the
// checkpoints have fallen behind. Adding an entry never blocks.
func (j *Journal) Congested() bool { return j.congested.Load() }

// Floor is the batch that the next checkpoint should reach for the journal to
// stay small, or 0 if it is small enough. It leaves the newest eighth of the
// limit alone: most of those messages will be consumed before they need a segment.
func (j *Journal) Floor() uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.floor()
}

func (j *Journal) floor() uint64 {
	if j.small {
		return j.files.firstOfNewest(0)
	}
	if j.files.liveBytes < j.cfg.LimitBytes/4 {
		return 0
	}
	return j.files.firstOfNewest(j.cfg.LimitBytes / 8)
}

// Shrink says whether the journal is to make do with two files, because the disk
// is nearly full. Floor then asks for all but the newest to be released.
func (j *Journal) Shrink(small bool) error {
	j.mu.Lock()
	j.small = small
	j.mu.Unlock()
	return j.Release(0)
}

// Release lets the files that hold only batches before the given one be reused.
func (j *Journal) Release(before uint64) error {
	j.mu.Lock()
	limitBytes := j.cfg.LimitBytes
	if j.small {
		limitBytes = 2 * limitBytes / filesPerLimit
	}
	j.released = max(j.released, before)
	surplus := j.files.release(j.released, limitBytes)
	j.updateCongestion()
	j.mu.Unlock()
	for _, path := range surplus {
		if err := j.cfg.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// A Part is the bytes at the start of a file that hold batches.
type Part struct {
	Path  string
	Bytes int64
}

// Pin returns what has been written and not released. Those bytes never change,
// and their files go to Remove when they are released.
func (j *Journal) Pin() (parts []Part) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, f := range j.files.live {
		if f.usedBytes > 0 {
			f.pinned, parts = true, append(parts, Part{f.path, f.usedBytes})
		}
	}
	return parts
}

// Close syncs what has gathered, and stops the journal.
func (j *Journal) Close() error {
	err := j.Flush()
	j.mu.Lock()
	j.closing = true
	j.lazy.Stop()
	j.work.Signal()
	j.mu.Unlock()
	<-j.done
	return err
}
