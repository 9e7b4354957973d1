package segment

import (
	"errors"
	"path/filepath"

	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
)

// A Report is what Check has found.
type Report struct {
	// Messages counts, by log, those that can be read. Without a checkpoint it is
	// an upper bound.
	Messages map[uint64]int
	Damages  []Damage
}

// Check reads all that a directory's durable logs hold, and changes nothing. Of the
// configuration it needs FS, Dir, Pool, Logger and Deleted.
func Check(cfg Config) (report Report, err error) {
	s := newStore(cfg)
	s.damage.silent = true
	defer s.unmaps.wait()
	report.Messages = make(map[uint64]int)
	err = s.readPast(func(p *past) error {
		for id, h := range p.histories {
			if cfg.Deleted(id) {
				continue
			}
			count, err := s.newLog(id, true).check(h, p)
			if report.Messages[id] = count; err != nil {
				return err
			}
		}
		return nil
	})
	report.Damages = s.damage.found
	return report, err
}

func (l *Log) check(h *history, p *past) (messages int, err error) {
	found, err := l.examineAll(h, p.lost)
	if err != nil {
		return 0, err
	}
	messages, blobs := len(h.live()), h.journaledBlobs(p.replay)
	for _, x := range found {
		messages, blobs = messages+x.live, append(blobs, x.blobs...)
	}
	bad, err := l.dropBadBlobs(h, blobs)
	return messages - bad, err
}

// CheckFormat returns an error if a directory was written by a later release.
func CheckFormat(fsys vfs.FS, dir string) error {
	_, err := readCheckpoint(fsys, dir)
	if errors.Is(err, errCheckpointMissing) || errors.Is(err, errCheckpointDamaged) {
		var replay *journal.Replay
		if replay, err = journal.Read(fsys, filepath.Join(dir, journalDir), 0, 0); err == nil {
			replay.Close()
		}
	}
	return err
}
