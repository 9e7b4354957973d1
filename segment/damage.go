package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
)

// A Damage is a part of a file that cannot be read.
type Damage struct {
	Path, What string
	// Log is the one that the file belongs to, or 0.
	Log uint64

	owner *Log
	kept  []any // where it was kept aside, or why not, for the log
}

// damageList has what has been found, on its way aside and into the log.
type damageList struct {
	mu     sync.Mutex
	known  map[string]map[string]bool // by path, and then by what
	found  []Damage
	silent bool // Check is collecting them

	keeping sync.Mutex
	kept    []Damage
	// claimed is set once logs have their owners, whose names the reports wait for.
	claimed bool
}

// reportDamage has a damage logged, once, and its file kept aside by a hard link.
// It does no I/O itself, so it may be called under a lock.
func (s *Store) reportDamage(d Damage) {
	list := &s.damage
	list.mu.Lock()
	defer list.mu.Unlock()
	if list.known[d.Path][d.What] {
		return
	}
	if list.known[d.Path] == nil {
		list.known[d.Path] = make(map[string]bool)
	}
	if list.known[d.Path][d.What], list.found = true, append(list.found, d); !list.silent {
		s.errands.add(func() { s.keepDamaged(false) })
	}
}

func (l *Log) reportDamage(path, format string, args ...any) {
	l.store.reportDamage(Damage{Path: path, What: fmt.Sprintf(format, args...), Log: l.id, owner: l})
}

func (s *Store) isDamaged(path string) bool {
	s.damage.mu.Lock()
	defer s.damage.mu.Unlock()
	return s.damage.known[path] != nil
}

// keepDamaged deals with all that has been reported. It comes before any removal of files.
func (s *Store) keepDamaged(claimed bool) {
	list := &s.damage
	list.keeping.Lock()
	defer list.keeping.Unlock()
	list.mu.Lock()
	found := list.found
	list.found = nil
	list.mu.Unlock()
	for _, d := range found {
		if d.kept == nil {
			aside, err := s.asidePath(d.Path)
			if err == nil {
				err = s.cfg.FS.Link(d.Path, aside)
			}
			d.kept = keptAttrs(aside, err)
		}
		list.kept = append(list.kept, d)
	}
	if list.claimed = list.claimed || claimed; !list.claimed {
		return
	}
	for _, d := range list.kept {
		attrs := append([]any{"file", d.Path, "damage", d.What}, d.kept...)
		s.mu.Lock()
		if s.done.Damages++; d.owner != nil && d.owner.name != nil {
			attrs = append(attrs, "of", d.owner.name.String())
		}
		s.mu.Unlock()
		s.cfg.Logger.Error("stored data cannot be read", attrs...)
	}
	list.kept = nil
}

func keptAttrs(aside string, err error) []any {
	if err == nil || errors.Is(err, fs.ErrExist) {
		return []any{"kept", aside}
	}
	return []any{"not_kept", err}
}

// reportRewritten is reportDamage for a file that will be written again, of which
// a copy is kept.
func (s *Store) reportRewritten(path, what string) {
	d := Damage{Path: path, What: what}
	if !s.damage.silent {
		d.kept = s.copyAside(path)
	}
	s.reportDamage(d)
}

func (s *Store) reportFaults(faults []journal.Fault) {
	for _, f := range faults {
		batches := fmt.Sprintf("batches %d to %d", f.Batches.First, f.Batches.Last)
		switch {
		case f.Torn && !s.damage.silent:
			s.cfg.Logger.Warn("the end of the journal is incomplete, as after a crash during a write",
				append([]any{"file", f.Path, "first_batch", f.Batches.First, "last_batch", f.Batches.Last}, s.copyAside(f.Path)...)...)
		case f.Torn:
		case f.Unusable:
			s.reportRewritten(f.Path, "neither copy of its header can be read, nor any batch that it may hold")
		case f.Batches.First == 0:
			s.reportRewritten(f.Path, "one copy of its header cannot be read, which costs no message")
		case f.LostBytes > 0:
			s.reportRewritten(f.Path, fmt.Sprintf("%d bytes of batch %d fail their checksum", f.LostBytes, f.Batches.First))
		case f.Path == "":
			s.reportDamage(Damage{Path: filepath.Join(s.cfg.Dir, journalDir), What: "no file holds " + batches, kept: []any{}})
		default:
			s.reportRewritten(f.Path, batches+", which belong in this file or in one after it, cannot be read")
		}
	}
}

// copyAside keeps a copy of a file, under a name of this run's.
func (s *Store) copyAside(path string) (attrs []any) {
	aside, err := s.asidePath(path + "-" + strconv.FormatUint(s.cfg.Epoch, 10))
	if err != nil {
		return keptAttrs(aside, err)
	}
	mapping, err := s.cfg.FS.Map(path)
	if err != nil {
		return keptAttrs(aside, err)
	}
	defer mapping.Unmap()
	// A copy must not take the room that the start needs.
	if s.space.freeBytes.Load()-int64(len(mapping.Bytes())) < spareBytes {
		return keptAttrs(aside, syscall.ENOSPC)
	}
	if err = vfs.WriteFile(s.cfg.FS, aside, mapping.Bytes()); err != nil {
		_ = s.cfg.FS.RemoveAll(aside) // the write's error says enough
	}
	s.measureSpace()
	return keptAttrs(aside, err)
}

func (s *Store) asidePath(path string) (string, error) {
	relative, err := filepath.Rel(s.cfg.Dir, path)
	if err != nil {
		return "", err
	}
	dir := filepath.Join(s.cfg.Dir, DamagedDir)
	return filepath.Join(dir, strings.ReplaceAll(relative, string(filepath.Separator), "-")), s.cfg.FS.MkdirAll(dir)
}
