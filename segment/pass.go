package segment

import (
	"errors"
	"maps"
	"slices"

	"github.com/leveretmq/leveret/segment/journal"
)

// maxCarryBytes is the largest tail that is journaled again rather than spilled.
const maxCarryBytes = 64 << 10

type passKind int

const (
	routinePass passKind = iota // writes a checkpoint only if that frees something
	firstPass                   // always writes one
	lastPass                    // writes one that records a clean stop
)

// A pass is one round of the worker over all logs. It keeps two rules: a file is
// removed only after a checkpoint that does not name it, and a record is marked
// dead only after the journal has its settlement.
type pass struct {
	store      *Store
	kind       passKind
	checkpoint checkpoint
	surveys    []survey
	garbage
}

// garbage is files that logs have stopped using.
type garbage struct {
	paths    []string
	mustSave bool // a checkpoint is due, if only because the last may name them
}

func (g *garbage) discard(l *Log, paths []string) {
	g.paths, g.mustSave = append(g.paths, paths...), g.mustSave || l.durable && len(paths) > 0
}

// A survey is one log at the moment that a pass looked at it.
type survey struct {
	log     *Log
	state   logState
	stirred bool
	died    Ranges
	liveness
}

// A tombstone is a deleted log that still has files, or entries in the journal.
type tombstone struct {
	log  *Log
	gone func()
}

func (s *Store) runPass(kind passKind) error {
	s.mu.Lock()
	tombstones := slices.Clone(s.tombstones)
	s.mu.Unlock()
	floor := max(s.journal.Floor(), s.damagedBelow)
	if err := s.advanceTails(floor); err != nil {
		return err
	}

	// Every entry before this batch has changed its log by the time of the survey.
	p := pass{store: s, kind: kind, checkpoint: checkpoint{batch: s.journal.Position(), clean: kind == lastPass}}
	p.garbage, s.garbage = s.garbage, garbage{}
	logs := s.allLogs()
	p.surveys = make([]survey, 0, len(logs))
	for _, l := range logs {
		p.survey(l)
	}
	p.mustSave = p.mustSave || kind != routinePass || min(floor, p.checkpoint.batch) > s.covered
	if err := p.collect(); err != nil {
		return err
	}
	s.keepDamaged(true)
	// No spill may come between the survey and save, which must see the same segments.
	tombstones, err := p.removeFolders(tombstones)
	if err != nil {
		return err
	}
	if p.mustSave {
		if err := p.save(); err != nil {
			return err
		}
	}
	if err := p.whileSpilling(p.removeGarbage); err != nil {
		return err
	}
	s.clearTombstones(tombstones)
	if slices.ContainsFunc(p.surveys, func(sv survey) bool { return sv.log.durable && len(sv.log.segments) > 0 }) {
		return s.keepSpare()
	}
	return nil
}

// whileSpilling does work that may wait long for the disk on another goroutine, and
// meanwhile the spills that fall due, which would otherwise pile up in memory. The
// pass must have finished looking at the logs' segments.
func (p *pass) whileSpilling(work func() error) error {
	s := p.store
	if p.kind != routinePass {
		return work()
	}
	done := make(chan error, 1)
	go func() { done <- work() }()
	for kicked := false; ; kicked = true {
		select {
		case err := <-done:
			if kicked {
				s.kick() // it may have been for more than a spill
			}
			return err
		case <-s.kicks:
			if err := s.relieveMemory(); err != nil {
				return errors.Join(err, <-done)
			}
			s.cfg.OnProgress()
		}
	}
}

func (p *pass) removeGarbage() error {
	for _, path := range p.paths {
		if err := p.store.remove(path); err != nil {
			return err
		}
	}
	return nil
}

// carryAllowance is how much of the tails one checkpoint may carry forward.
func (s *Store) carryAllowance() int { return int(s.cfg.JournalLimit / 16) }

// advanceTails frees every tail from the journal batches before floor. Small
// tails are carried forward, so that a checkpoint does not cost a file per log.
func (s *Store) advanceTails(floor uint64) error {
	if floor <= s.covered {
		return nil
	}
	behind := s.largestTails(func(l *Log) bool { return oldestBatch(l.journalSince(), floor) < floor })
	allowance, blobs := s.carryAllowance(), blobSources{}
	large := len(behind)
	for ; large > 0 && behind[large-1].bytes <= min(maxCarryBytes, allowance); large-- {
		allowance -= behind[large-1].bytes
	}
	before := s.givenUp
	for i, t := range behind[:large] {
		err := t.log.spill(blobs)
		if err == nil && i%spillsPerTurn == spillsPerTurn-1 {
			err = s.relieveMemory() // publishers may be waiting for that
		}
		if err != nil {
			return err
		}
	}
	if s.givenUp > before {
		return nil // carrying would free nothing, and take from a disk that is full
	}
	carried := 0
	for _, t := range behind[large:] {
		// All at once, they would fill the batches that publishers wait for.
		if carried += t.bytes; carried > journal.MaxMessageBytes {
			if err := s.journal.Flush(); err != nil {
				return err
			}
			carried = 0
		}
		l := t.log
		l.mu.Lock()
		small := l.tailUsedBytes() <= maxCarryBytes
		if small {
			l.carryTail()
		}
		l.mu.Unlock()
		if !small {
			if err := l.spill(blobs); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *pass) survey(l *Log) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.checkpoint.batch = oldestBatch(p.checkpoint.batch, l.journalSince())
	for _, file := range l.deadBlobs {
		p.discard(l, []string{l.path(file, blobSuffix)})
	}
	l.deadBlobs = nil
	// A message that a restart or damage has dropped was never settled.
	head := l.head()
	maps.DeleteFunc(l.counts, func(seq uint64, _ uint32) bool { return seq < head })
	died := l.died
	l.died = nil
	if l.deleted || len(l.segments)+len(l.counts) == 0 && (p.kind != lastPass || len(l.tail) == 0) {
		return
	}
	sv := survey{log: l, state: logState{id: l.id, head: head, tailStart: l.tailStart()}, stirred: l.stirred, died: died}
	sv.state.lastTimed, sv.state.counts = l.lastTimed, maps.Clone(l.counts)
	if l.stirred {
		l.stirred, sv.liveness = false, l.livenessFrom(0)
	}
	if p.kind == lastPass {
		sv.state.delivered = max(l.cursor.seq, l.deliveredBelow)
	}
	for seq, b := range l.bodies {
		if b.persistent && seq < sv.state.tailStart {
			sv.state.blobs = append(sv.state.blobs, blobState{seq, b.blob})
		}
	}
	p.surveys = append(p.surveys, sv)
}

func (p *pass) collect() error {
	if slices.ContainsFunc(p.surveys, func(sv survey) bool { return sv.stirred && sv.log.durable }) {
		if err := p.store.journal.Flush(); err != nil {
			return err
		}
	}
	for i := range p.surveys {
		sv := &p.surveys[i]
		if !sv.stirred {
			continue
		}
		paths, err := sv.log.collect(&sv.liveness, sv.died)
		if err != nil {
			return err
		}
		p.discard(sv.log, paths)
	}
	return nil
}

// removeFolders removes the files of deleted logs, and returns the tombstones
// that will be obsolete when the pass is over.
func (p *pass) removeFolders(tombstones []tombstone) (obsolete []tombstone, err error) {
	s := p.store
	for _, t := range tombstones {
		l := t.log
		if s.snapshot.Load().holds(l.dir()) {
			continue
		}
		l.mu.Lock()
		onDisk, passed := l.onDisk, l.lastBatch < p.checkpoint.batch
		l.onDisk = false
		l.mu.Unlock()
		if onDisk {
			s.folders.Lock()
			err = s.cfg.FS.RemoveAll(l.dir())
			s.folders.Unlock()
			if err != nil {
				return nil, err
			}
		}
		if passed {
			obsolete, p.mustSave = append(obsolete, t), p.mustSave || l.durable
		}
	}
	return obsolete, nil
}

func (s *Store) clearTombstones(obsolete []tombstone) {
	cleared := make(map[*Log]bool, len(obsolete))
	for _, t := range obsolete {
		cleared[t.log] = true
		if t.gone != nil {
			t.gone()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tombstones = slices.DeleteFunc(s.tombstones, func(t tombstone) bool { return cleared[t.log] })
}

// save writes the checkpoint, and frees the journal before it.
func (p *pass) save() error {
	s := p.store
	var unsynced []string
	for _, sv := range p.surveys {
		l, before := sv.log, len(unsynced)
		if !l.durable {
			continue
		}
		sv.state.segments = make([]extent, 0, len(l.segments))
		for _, seg := range l.segments {
			if seg.valid == 0 {
				continue // a restart will have no use for it
			}
			sv.state.segments = append(sv.state.segments, seg.extent)
			if seg.unsynced {
				seg.unsynced, unsynced = false, append(unsynced, l.segmentPath(seg.place))
			}
		}
		if len(unsynced) > before {
			unsynced = append(unsynced, l.dir())
		}
		p.checkpoint.logs = append(p.checkpoint.logs, sv.state)
	}
	if err := p.whileSpilling(func() error {
		if err := s.journal.Flush(); err != nil {
			return err
		}
		p.checkpoint.synced = s.journal.Synced()
		return s.writeCheckpoint(&p.checkpoint, unsynced)
	}); err != nil {
		return err
	}
	s.covered = p.checkpoint.batch
	return s.journal.Release(s.covered)
}
