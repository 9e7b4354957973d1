package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
)

// HasData reports whether a directory has ever been used by a Store.
func HasData(fsys vfs.FS, dir string) bool {
	top, _ := fsys.List(dir)
	batches, _ := fsys.List(filepath.Join(dir, journalDir))
	logs, _ := fsys.List(filepath.Join(dir, durableDir))
	return slices.Contains(top, checkpointFile) || len(batches) > 0 || len(logs) > 0
}

// recover rebuilds the durable logs from the checkpoint and the journal. It
// changes nothing on disk that a second recovery would need.
func (s *Store) recover() error {
	cp, err := s.readCheckpoint()
	if err != nil {
		return err
	}
	if err := s.makeFolders(); err != nil {
		return err
	}
	// A killed process may have renamed this checkpoint without syncing that. A
	// power cut must not bring back the one before, whose files are about to go.
	if err := s.cfg.FS.Sync(s.cfg.Dir); err != nil {
		return err
	}
	dir := filepath.Join(s.cfg.Dir, journalDir)
	replay, err := journal.Read(s.cfg.FS, dir, cp.batch)
	if err != nil {
		return err
	}
	defer replay.Close()
	if err := s.reportFaults(replay.Faults); err != nil {
		return err
	}
	if err := s.restoreLogs(cp, replay); err != nil {
		return err
	}
	s.covered = cp.batch
	s.journal = journal.Start(journal.Config{
		FS: s.fs, Dir: dir, LimitBytes: s.cfg.JournalLimit,
		OnSync: s.cfg.OnProgress, OnGrowth: s.measureSpace, OnCrowded: s.kick, OnFailure: func(err error) { _ = s.fail(err) },
	}, replay)
	return nil
}

func (s *Store) readCheckpoint() (*checkpoint, error) {
	path := filepath.Join(s.cfg.Dir, checkpointFile)
	mapping, err := s.cfg.FS.Map(path)
	if errors.Is(err, fs.ErrNotExist) {
		if HasData(s.cfg.FS, s.cfg.Dir) {
			return nil, fmt.Errorf("%s is missing, but there are stored messages beside it; nothing was changed", path)
		}
		return &checkpoint{batch: 1}, nil
	} else if err != nil {
		return nil, err
	}
	defer mapping.Unmap()
	cp, err := decodeCheckpoint(mapping.Bytes())
	if err != nil {
		return nil, fmt.Errorf("%s: %w; nothing was changed", path, err)
	}
	return cp, nil
}

func (s *Store) makeFolders() error {
	if err := s.cfg.FS.RemoveAll(filepath.Join(s.cfg.Dir, transientDir)); err != nil {
		return err
	}
	for _, name := range []string{journalDir, durableDir, transientDir} {
		if err := s.cfg.FS.MkdirAll(filepath.Join(s.cfg.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) reportFaults(faults []journal.Fault) error {
	for _, f := range faults {
		var attrs []any
		if f.Batches.First != 0 {
			attrs = []any{"first_batch", f.Batches.First, "last_batch", f.Batches.Last}
		}
		if f.Path != "" {
			aside, err := s.copyAside(f.Path, "-"+strconv.FormatUint(f.Batches.First, 10))
			if err != nil {
				return err
			}
			attrs = append(attrs, "file", f.Path, "kept", aside)
		}
		if f.Torn {
			s.cfg.Logger.Warn("the last journal batch is incomplete, as after a crash during a write", attrs...)
		} else {
			s.cfg.Logger.Error("journal batches cannot be read", attrs...)
		}
	}
	return nil
}

func (s *Store) restoreLogs(cp *checkpoint, replay *journal.Replay) error {
	histories := make(map[uint64]*history)
	historyOf := func(id uint64) *history {
		if histories[id] == nil {
			histories[id] = &history{logState: logState{id: id}}
		}
		return histories[id]
	}
	for _, state := range cp.logs {
		historyOf(state.id).logState = state
	}
	if err := replay.Visit(func(e journal.Entry) { historyOf(e.Log).add(e) }); err != nil {
		return err
	}
	folders, err := s.cfg.FS.List(filepath.Join(s.cfg.Dir, durableDir))
	if err != nil {
		return err
	}
	for _, name := range folders {
		if id, err := strconv.ParseUint(name, 10, 64); err == nil {
			historyOf(id).hasFolder = true
		}
	}

	damaged := slices.ContainsFunc(replay.Faults, func(f journal.Fault) bool { return !f.Torn })
	for id, h := range histories {
		l := s.newLog(id, true)
		l.mu, l.lastBatch, l.onDisk = new(sync.Mutex), h.lastBatch, h.hasFolder
		if s.cfg.Deleted(id) {
			continue
		}
		if err := l.restore(h, cp.clean, replay, damaged); err != nil {
			return fmt.Errorf("recovering %s: %w", l.dir(), err)
		}
		delete(histories, id)
	}
	return nil
}

// removeLeftovers removes the files that were made after the checkpoint, whose
// messages are in the journal too, or that were obsolete before it. If the
// journal is damaged they may be all that is left of those, and are kept aside.
func (l *Log) removeLeftovers(known map[string]bool, keep bool) error {
	fsys := l.store.cfg.FS
	names, err := fsys.List(l.dir())
	if err != nil {
		return err
	}
	for _, name := range names {
		if known[name] || !strings.HasSuffix(name, segmentSuffix) && !strings.HasSuffix(name, blobSuffix) {
			continue
		}
		path := filepath.Join(l.dir(), name)
		if !keep {
			err = fsys.RemoveAll(path)
		} else if aside, asideErr := l.store.asidePath(path); asideErr != nil {
			err = asideErr
		} else {
			err = fsys.Rename(path, aside)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
