package journal

import (
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/leveretmq/leveret/segment/vfs"
)

const (
	// filesPerLimit sets a file's size, as a share of the journal's limit.
	filesPerLimit = 16
	// growBytes of zeros follow a small batch that extends a file, so that the
	// batches after it overwrite allocated blocks.
	growBytes = 256 << 10
)

// A writer is the state of the journal's goroutine.
type writer struct {
	j      *Journal
	file   *file
	handle vfs.File
	salt   uint64
	offset int64
}

func (j *Journal) run() {
	defer close(j.done)
	w := writer{j: j}
	defer w.closeFile()
	for {
		batch, index := j.nextBatch()
		if batch == nil {
			return
		}
		start := time.Now()
		if err := w.write(batch, index); err != nil {
			// After a failed sync the kernel may have dropped the pages, so a
			// second try could succeed without having written them.
			err = fmt.Errorf("writing the journal: %w", err)
			j.stop(err)
			j.cfg.OnFailure(err)
			return
		}
		if j.finishBatch(&w, batch, index, time.Since(start)) {
			j.cfg.OnCrowded()
		}
		j.cfg.OnSync()
	}
}

// nextBatch waits for a batch that is full or wanted. It returns nil at the end.
func (j *Journal) nextBatch() (batch []byte, index uint64) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for len(j.full) == 0 {
		switch {
		case j.open != nil && j.wanted >= j.index:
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

// finishBatch publishes a synced batch, and reports whether a checkpoint is due.
func (j *Journal) finishBatch(w *writer, batch []byte, index uint64, took time.Duration) (crowded bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stats.BatchBytes.add(uint64(len(batch)))
	j.stats.SyncMicros.add(uint64(took.Microseconds()))
	j.full = slices.Delete(j.full, 0, 1)
	if len(j.spare) <= maxFullBatches {
		j.spare = append(j.spare, batch)
	}
	j.files.liveBytes += w.offset - w.file.usedBytes
	w.file.usedBytes = w.offset
	j.updateCongestion()
	j.synced.Store(index)
	j.progress.Broadcast()
	return j.floor() > j.files.live[0].first
}

func (j *Journal) stop(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.err = err
	j.updateCongestion()
	j.progress.Broadcast()
}

func (w *writer) write(batch []byte, index uint64) error {
	if w.file == nil || w.offset+int64(len(batch)) > w.j.cfg.LimitBytes/filesPerLimit {
		if err := w.nextFile(index); err != nil {
			return err
		}
	}
	blocks := sealBatch(batch, index, w.salt)
	size := len(blocks)
	if w.offset+int64(size) > w.file.sizeBytes && size < growBytes {
		blocks = blocks[:size+growBytes]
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
	return w.handle.Sync()
}

// nextFile starts a new use of a file. Its header is synced with its first batch.
func (w *writer) nextFile(first uint64) error {
	w.closeFile()
	cfg := &w.j.cfg
	w.j.mu.Lock()
	f, created := w.j.files.take(cfg.Dir, first)
	w.j.mu.Unlock()

	handle, err := cfg.FS.OpenDirect(f.path)
	if err != nil {
		return err
	}
	var salt [8]byte
	_, _ = rand.Read(salt[:])
	w.file, w.handle, w.salt, w.offset = f, handle, le.Uint64(salt[:]), vfs.BlockSize
	header := vfs.AlignedBuffer(vfs.BlockSize)
	putFileHeader(header, w.salt, first)
	if _, err := handle.WriteAt(header, 0); err != nil || !created {
		return err
	}
	return cfg.FS.Sync(cfg.Dir)
}

func (w *writer) closeFile() {
	if w.handle != nil {
		_ = w.handle.Close() // all that it wrote has been synced
		w.handle = nil
	}
}
