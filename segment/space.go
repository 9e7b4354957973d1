package segment

// Free space is kept in three ways, so that consumers can always make more of it.
//
// Publishers wait once what is free, less all that is still owed to the disk, is
// below a floor. Spills and copies, which can be done without, use only half of
// that floor, and are given up if the disk is full after all. Any other write that
// finds it full removes the spare file, and is repeated until it fits.

import (
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leveretmq/leveret/segment/vfs"
)

// spaceRetryDelay is how often a write that waits for space looks again.
const spaceRetryDelay = 100 * time.Millisecond

const (
	// The spare file is so many sixteenths of a segment. Up to 8 MiB of it go to the
	// journal batches that are on their way when the disk fills, since acks come after those.
	spareParts = 24
	spareBytes = spareParts * defaultSegmentBytes / 16
)

type space struct {
	freeBytes atomic.Int64 // at the last look, less what has been spent since
	blobBytes atomic.Int64 // of the blobs that have been given room, until they are written
	waitBytes atomic.Int64 // of those that wait for room
	stuck     atomic.Int32 // writes that have found the disk full
	low       atomic.Bool
	hasSpare  atomic.Bool

	mu      sync.Mutex // held to measure, and to give a blob room
	toldLow bool

	toldRefusal time.Time // the worker's
}

// LowOnSpace reports whether publishers must wait for disk space to be freed.
func (s *Store) LowOnSpace() bool { return s.space.low.Load() }

// unspoken is the free space that is not owed to any message.
func (s *Store) unspoken() int64 {
	return s.space.freeBytes.Load() - s.space.blobBytes.Load() - s.tailBytes.Load()
}

// headroom is how much more may be published before the floor is reached.
func (s *Store) headroom() int64 { return s.unspoken() - s.space.waitBytes.Load() - s.cfg.DiskFloor }

// watchHeadroom stops publishers at once, without a look at the disk.
func (s *Store) watchHeadroom() {
	if s.headroom() < 0 && !s.space.low.Swap(true) {
		s.kick()
	}
}

// measureSpace looks at the disk, and raises or clears the alarm. No lock is held.
func (s *Store) measureSpace() {
	sp := &s.space
	sp.mu.Lock()
	if free, err := s.cfg.FS.FreeBytes(s.cfg.Dir); err == nil { // otherwise the next write will tell
		sp.freeBytes.Store(free)
	}
	var margin int64 // so that the alarm does not come and go with every message
	if sp.toldLow {
		margin = s.cfg.DiskFloor / 4
	}
	low := s.headroom() < margin || sp.stuck.Load() > 0
	changed := sp.low.Swap(low) != low || low != sp.toldLow
	if low != sp.toldLow {
		attrs := []any{"free_bytes", sp.freeBytes.Load(), "unwritten_bytes", s.tailBytes.Load() + sp.blobBytes.Load() + sp.waitBytes.Load(), "floor", s.cfg.DiskFloor}
		if sp.toldLow = low; low {
			s.cfg.Logger.Warn("disk space is low, so publishers are blocked", attrs...)
		} else {
			s.cfg.Logger.Info("there is disk space again", attrs...)
		}
	}
	sp.mu.Unlock()
	if changed {
		s.cfg.OnProgress()
	}
}

// spend takes space for a spill or a copy.
func (s *Store) spend(bytes int) error {
	if s.space.freeBytes.Add(-int64(bytes)) < s.cfg.DiskFloor/2 {
		s.space.freeBytes.Add(int64(bytes))
		return syscall.ENOSPC
	}
	return nil
}

// noteGivenUp counts a spill or a copy that found no room. If the free space does
// not explain that, as under a quota, no alarm will tell of it.
func (s *Store) noteGivenUp(err error) {
	s.givenUp++
	if s.measureSpace(); !s.LowOnSpace() && time.Since(s.space.toldRefusal) > time.Minute {
		s.space.toldRefusal = time.Now()
		s.cfg.Logger.Warn("the disk has refused a spill or a copy, which will be tried again", "error", err)
	}
}

// awaitBlobSpace waits until a message's blob fits above the floor, or for one that
// moves, in most of the floor too. Call done once it is written.
func (s *Store) awaitBlobSpace(m *Message) (done func(), err error) {
	sp, bytes, floor := &s.space, int64(len(m.Body)), s.cfg.DiskFloor
	if m.Moving {
		floor /= 8
	}
	fits := func() bool {
		s.measureSpace()
		sp.mu.Lock()
		defer sp.mu.Unlock()
		if sp.freeBytes.Load()-sp.blobBytes.Load()-bytes < floor {
			return false
		}
		sp.blobBytes.Add(bytes)
		sp.waitBytes.Add(-bytes)
		return true
	}
	for sp.waitBytes.Add(bytes); !fits(); {
		if !s.pause(spaceRetryDelay) {
			sp.waitBytes.Add(-bytes)
			return nil, syscall.ENOSPC
		}
	}
	return func() {
		sp.freeBytes.Add(-bytes)
		sp.blobBytes.Add(-bytes)
		s.measureSpace()
	}, nil
}

// MakeRoomToStart reports whether a directory's disk is all but full, and if so gives
// up its spare file. It comes before anything is written there.
func MakeRoomToStart(fsys vfs.FS, dir string) (full bool) {
	if free, err := fsys.FreeBytes(dir); err != nil || free >= spareBytes {
		return false
	}
	_ = fsys.RemoveAll(filepath.Join(dir, spareFile)) // if that fails, the first write will tell
	return true
}

// Insist repeats a call for as long as it finds the disk full. That is safe for a
// write, which is then done again in whole, and never for a sync.
func (s *Store) Insist(call func() error) error {
	err := call()
	if !vfs.IsFull(err) {
		return err
	}
	s.space.stuck.Add(1)
	defer s.space.stuck.Add(-1)
	s.measureSpace()
	s.space.hasSpare.Store(false)
	_ = s.cfg.FS.RemoveAll(filepath.Join(s.cfg.Dir, spareFile)) // if that fails, there is only waiting
	for err = call(); vfs.IsFull(err) && s.started.Load() && s.pause(spaceRetryDelay); {
		err = call()
	}
	return err
}

// keepSpare makes the spare file, which leaves room for acks and a checkpoint when
// another program fills the disk. It is of use once there are segments to free.
func (s *Store) keepSpare() error {
	if s.LowOnSpace() || s.space.hasSpare.Swap(true) {
		return nil
	}
	zeros := slices.Repeat([][]byte{make([]byte, s.cfg.SegmentBytes/16)}, spareParts)
	err := vfs.WriteFile(s.cfg.FS, filepath.Join(s.cfg.Dir, spareFile), zeros...)
	if vfs.IsFull(err) {
		s.space.hasSpare.Store(false)
		return nil
	}
	return err
}
