package journal

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/leveretmq/leveret/segment/vfs"
)

const (
	// filesPerLimit sets a file's size, as a share of the journal's limit.
	filesPerLimit = 16
	// Zeros follow a small batch that extends a file, so that the batches after it
	// overwrite allocated blocks. They are as many as the file holds, within these bounds.
	minGrowBytes = 256 << 10
	maxGrowBytes = 1 << 20
)

// A writer is the state of the journal's goroutine.
type writer struct {
	j        *Journal
	file     *file
	salt     uint64
	offset   int64
	messages int // in the last batch

	syncing sync.Mutex // held to sync, and to change the handle
	handle  vfs.File
	syncErr error
}

func (j *Journal) run() {
	defer close(j.done)
	w := writer{j: j}
	defer w.setHandle(nil)
	var syncer sync.WaitGroup
	defer syncer.Wait()
	if j.cfg.WriteAhead {
		syncer.Go(func() {
			for j.awaitUnsynced() {
				if !j.advance(w.sync(time.Now())) {
					return
				}
			}
		})
	}
	for b, index := j.nextBatch(); b != nil; b, index = j.nextBatch() {
		start := time.Now()
		b.closeGaps()
		w.messages = b.messages
		err := w.write(b.data, index)
		if err == nil && j.finishBatch(&w, b, index) {
			j.cfg.OnCrowded()
		}
		if err == nil && !j.cfg.WriteAhead {
			err = w.sync(start)
		}
		j.advance(err)
	}
}

// advance tells of a write or a sync, and reports whether it succeeded.
func (j *Journal) advance(err error) bool {
	if err == nil {
		j.cfg.OnProgress()
	} else if err = fmt.Errorf("writing the journal: %w", err); j.stop(err) {
		j.cfg.OnFailure(err)
	}
	return err == nil
}

// awaitUnsynced waits for a written batch that is wanted synced. It returns false at the end.
func (j *Journal) awaitUnsynced() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.err == nil && j.synced.Load() >= min(j.wantedSynced, j.written.Load()) {
		j.progress.Wait()
	}
	return j.err == nil
}

// nextBatch waits for a batch that is full or wanted. It returns nil at the end.
func (j *Journal) nextBatch() (b *batch, index uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.full) == 0 || j.err != nil {
		switch {
		case j.err != nil:
			return nil, 0
		case j.open != nil && j.wanted >= j.index && (j.closing || !j.regroups()):
			j.closeBatch()
		case j.closing:
			j.err = errClosed
			j.progress.Broadcast()
			return nil, 0
		default:
			j.work.Wait()
		}
	}
	return j.full[0], j.index - uint64(len(j.full))
}

// finishBatch publishes a written batch, and reports whether a checkpoint is due.
func (j *Journal) finishBatch(w *writer, b *batch, index uint64) (crowded bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stats.BatchBytes.add(uint64(len(b.data)))
	j.full = slices.Delete(j.full, 0, 1)
	if len(j.spare) < maxSpareBatches {
		j.spare = append(j.spare, b)
	}
	j.files.liveBytes += w.offset - w.file.usedBytes
	w.file.usedBytes = w.offset
	j.updateCongestion()
	j.written.Store(index)
	j.progress.Broadcast()
	return j.floor() > j.files.live[0].first
}

// stop reports whether this is the first reason to.
func (j *Journal) stop(err error) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.err != nil {
		return false
	}
	j.err = err
	j.updateCongestion()
	j.work.Signal()
	j.progress.Broadcast()
	return true
}

// sync makes all that has been written safe. After a failed sync the kernel may
// have dropped the pages, so a second try could succeed without having written them.
func (w *writer) sync(since time.Time) error {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	j := w.j
	written := j.written.Load()
	if w.syncErr != nil || written == j.synced.Load() {
		return w.syncErr
	}
	if w.syncErr = w.handle.Sync(); w.syncErr != nil {
		return w.syncErr
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	now := time.Now()
	j.stats.SyncMicros.add(uint64(now.Sub(since).Microseconds()))
	if !j.cfg.WriteAhead {
		j.regrouping.synced(now.Sub(since), w.messages, j.open.countMessages(), now)
		j.expecting.Store(j.regrouping.expected > 0)
	}
	j.synced.Store(written)
	j.progress.Broadcast()
	return nil
}

func (w *writer) write(batch []byte, index uint64) error {
	fileBytes := w.j.cfg.LimitBytes / filesPerLimit
	if w.file == nil || w.offset+int64(len(batch)) > fileBytes {
		if err := w.nextFile(index); err != nil {
			return err
		}
	}
	blocks := sealBatch(batch, index, w.j.synced.Load(), w.salt)
	size := len(blocks)
	if w.offset+int64(size) > w.file.sizeBytes && size < minGrowBytes {
		blocks = blocks[:size+int(max(min(w.offset, fileBytes-w.offset, maxGrowBytes)&^(vfs.BlockSize-1), minGrowBytes))]
		clear(blocks[size:])
	}
	if _, err := w.handle.WriteAt(blocks, w.offset); err != nil {
		return err
	}
	if end := w.offset + int64(len(blocks)); end > w.file.sizeBytes {
		w.file.sizeBytes = end
		w.j.cfg.OnGrowth()
	}
	w.offset += int64(size)
	return nil
}

// nextFile starts a new use of a file. Its header is synced with its first batch,
// and shows that every batch before that one was synced.
func (w *writer) nextFile(first uint64) error {
	if err := w.sync(time.Now()); err != nil {
		return err
	}
	j, cfg := w.j, &w.j.cfg
	var salt [8]byte
	_, _ = rand.Read(salt[:])
	j.mu.Lock()
	f, created := j.files.take(cfg.Dir, first)
	header := fileHeader{salt: le.Uint64(salt[:]), use: j.files.lastUse, first: first, needed: j.released}
	j.mu.Unlock()

	open := cfg.FS.OpenDirect
	if cfg.WriteAhead {
		open = cfg.FS.Open
	}
	handle, err := open(f.path)
	if err != nil {
		return err
	}
	w.setHandle(handle)
	w.file, w.salt, w.offset = f, header.salt, vfs.BlockSize
	block := vfs.AlignedBuffer(vfs.BlockSize)
	header.put(block)
	if _, err := handle.WriteAt(block, 0); err != nil || !created {
		return err
	}
	return cfg.FS.Sync(cfg.Dir)
}

func (w *writer) setHandle(handle vfs.File) {
	w.syncing.Lock()
	defer w.syncing.Unlock()
	if w.handle != nil {
		_ = w.handle.Close() // all that it wrote has been synced
	}
	w.handle = handle
}
