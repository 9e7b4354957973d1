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

// A past is all that earlier runs have left, as the checkpoint and the journal tell it.
type past struct {
	*checkpoint
	lost      bool // the checkpoint is, so the histories have only the journal's entries
	replay    *journal.Replay
	histories map[uint64]*history
}

// readPast reads the checkpoint and the journal, reports their damage, and calls use.
func (s *Store) readPast(use func(*past) error) (err error) {
	p := &past{histories: make(map[uint64]*history)}
	p.checkpoint, err = readCheckpoint(s.cfg.FS, s.cfg.Dir)
	lostTo := err
	switch {
	case errors.Is(err, errCheckpointMissing) && !HasData(s.cfg.FS, s.cfg.Dir):
		p.checkpoint = &checkpoint{batch: 1}
	case errors.Is(err, errCheckpointMissing) || errors.Is(err, errCheckpointDamaged):
		p.checkpoint, p.lost = &checkpoint{}, true
	case err != nil:
		return err
	}
	finished := guard(func() {
		if p.replay, err = journal.Read(s.cfg.FS, filepath.Join(s.cfg.Dir, journalDir), p.batch, p.synced); err != nil {
			return
		}
		defer p.replay.Close()
		if p.lost {
			s.reportRewritten(filepath.Join(s.cfg.Dir, checkpointFile), lostTo.Error()+"; it is rebuilt from the segments and the journal, and acked messages may come back")
		}
		s.reportFaults(p.replay.Faults)
		if err = s.gatherHistories(p); err == nil {
			err = use(p)
		}
	})
	if !finished {
		return fmt.Errorf("the disk cannot read a file in %s", filepath.Join(s.cfg.Dir, journalDir))
	}
	return err
}

func (s *Store) gatherHistories(p *past) error {
	historyOf := func(id uint64) *history {
		if p.histories[id] == nil {
			p.histories[id] = &history{logState: logState{id: id}}
		}
		return p.histories[id]
	}
	for _, state := range p.logs {
		historyOf(state.id).logState = state
	}
	if err := p.replay.Visit(func(e journal.Entry) { historyOf(e.Log).add(e) }); err != nil {
		return err
	}
	folders, err := s.cfg.FS.List(filepath.Join(s.cfg.Dir, durableDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, name := range folders {
		if id, err := strconv.ParseUint(name, 10, 64); err == nil {
			historyOf(id).hasFolder = true
		}
	}
	for _, h := range p.histories {
		h.prepare()
	}
	return nil
}

// recover rebuilds the durable logs from their past. It changes nothing on disk
// that a second recovery would need.
func (s *Store) recover(p *past) error {
	if s.cfg.Epoch <= p.givenEpoch {
		s.cfg.Logger.Error("the metadata is older than the stored messages, so changes to it have been lost", "dir", s.cfg.Dir)
	}
	used, err := s.usedEpoch(p)
	if err != nil {
		return err
	}
	s.epoch = max(s.cfg.Epoch, used+1)
	s.lastFile.Store(s.epoch << epochShift)
	if err := s.makeFolders(); err != nil {
		return err
	}
	// A killed process may have renamed this checkpoint without syncing that. A
	// power cut must not bring back the one before, whose files are about to go.
	if err := s.cfg.FS.Sync(s.cfg.Dir); err != nil {
		return err
	}
	dir := filepath.Join(s.cfg.Dir, journalDir)
	if err := p.replay.Sync(s.cfg.FS, dir); err != nil {
		return err
	}
	if err := s.restoreLogs(p); err != nil {
		return err
	}
	if s.covered = p.replay.From; p.replay.Damaged() || s.cfg.Salvage {
		s.damagedBelow = p.replay.End()
	}
	s.journal = journal.Start(journal.Config{
		FS: s.fs, Dir: dir, LimitBytes: s.cfg.JournalLimit, WriteAhead: s.cfg.WriteAhead, Remove: s.remove,
		OnProgress: s.cfg.OnProgress, OnGrowth: s.measureSpace, OnCrowded: s.kick, OnFailure: func(err error) { _ = s.fail(err) },
	}, p.replay)
	return nil
}

// usedEpoch returns the newest epoch that the directory has seen. The configured one
// may be older, after a loss of metadata, and would then write over files, and give
// messages numbers that count as settled.
func (s *Store) usedEpoch(p *past) (uint64, error) {
	var highest uint64
	for id, h := range p.histories {
		highest = max(highest, h.highest())
		if !h.hasFolder || !p.lost && !s.cfg.Salvage {
			continue
		}
		names, err := s.cfg.FS.List((&Log{store: s, id: id, durable: true}).dir())
		if err != nil {
			return 0, err
		}
		for _, name := range names {
			if p, isSegment := parseSegmentName(name); isSegment || name == fileName(p.file, blobSuffix) {
				highest = max(highest, p.file)
			}
		}
	}
	return max(p.epoch, highest>>epochShift), nil
}

func (s *Store) makeFolders() error {
	// After a crash in its renaming, the next checkpoint may be a second name of the
	// last one, which writing it would then overwrite.
	for _, name := range []string{transientDir, nextCheckpointFile} {
		if err := s.cfg.FS.RemoveAll(filepath.Join(s.cfg.Dir, name)); err != nil {
			return err
		}
	}
	for _, name := range []string{journalDir, durableDir, transientDir} {
		if err := s.cfg.FS.MkdirAll(filepath.Join(s.cfg.Dir, name)); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) restoreLogs(p *past) error {
	for id, h := range p.histories {
		l := s.newLog(id, true)
		if l.mu, l.lastBatch, l.onDisk = new(sync.Mutex), h.lastBatch, h.hasFolder; s.cfg.Deleted(id) {
			delete(p.histories, id)
		}
	}
	if p.lost || s.cfg.Salvage {
		if err := s.mendLogs(p); err != nil {
			return err
		}
	}
	for id, h := range p.histories {
		if err := s.logs[id].restore(h, p); err != nil {
			return fmt.Errorf("recovering %s: %w", s.logs[id].dir(), err)
		}
		delete(p.histories, id)
	}
	return nil
}

// mendLogs writes a checkpoint of what can be read. Only after that may the files
// that it leaves out be removed.
func (s *Store) mendLogs(p *past) error {
	cp, unsynced := checkpoint{batch: p.replay.From, clean: p.clean, synced: p.replay.End() - 1}, []string(nil)
	for id, h := range p.histories {
		l := s.logs[id]
		paths, err := l.mend(h, p)
		cp.logs, unsynced = append(cp.logs, h.logState), append(unsynced, paths...)
		if err == nil && s.cfg.Salvage {
			_, err = l.dropBadBlobs(h, append(h.journaledBlobs(p.replay), h.blobs...))
		}
		if vfs.IsFull(err) {
			err = fmt.Errorf("%w; a rebuild needs half of the disk floor free, and room for its copies", err)
		}
		if err != nil {
			return fmt.Errorf("mending %s: %w", l.dir(), err)
		}
	}
	return s.writeCheckpoint(&cp, unsynced)
}

// removeLeftovers removes the files that were made after the checkpoint, whose
// messages are in the journal too, or that were obsolete before it. If the
// journal is damaged they may be all that is left of those, and are kept aside.
func (l *Log) removeLeftovers(known map[string]bool, keep bool) error {
	l.store.keepDamaged(false)
	fsys := l.store.cfg.FS
	names, err := fsys.List(l.dir())
	if err != nil {
		return err
	}
	for _, name := range names {
		if _, isSegment := parseSegmentName(name); known[name] || !isSegment && !strings.HasSuffix(name, blobSuffix) {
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
