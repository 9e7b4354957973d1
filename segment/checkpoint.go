package segment

// The checkpoint file says which segments make up each durable log, and from
// which batch on the journal adds to them.
//
//	 0  magic "LVRTCKPT"
//	 8  u32  format version
//	12  u64  the first journal batch to replay
//	20  unsigned varints:
//	      1 after a clean stop, else 0; the newest synced batch; the epoch that
//	        was given, and the one that was used
//	      the number of logs, and for each:
//	        id, head, start of the tail, how far it was delivered, its last
//	          timed message
//	        the number of segments, and for each: file, first and last sequence
//	          number, length, length unpacked, total and valid records, the valid
//	          ones' body bytes, dead bytes, and 1 or 0 for sealed, packed and dense
//	        the number of blobs, and for each: sequence number, file
//	        the number of delivery counts, and for each: sequence number, count
//	    u64  xxhash of all that comes before
//
// Every version has the magic, the version and the checksum in these places, which
// is how a newer file is told from a damaged one.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/cespare/xxhash/v2"

	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
)

const checkpointMagic = "LVRTCKPT"

type checkpoint struct {
	batch             uint64
	clean             bool
	synced            uint64
	givenEpoch, epoch uint64
	logs              []logState
}

type logState struct {
	id        uint64
	head      uint64
	tailStart uint64 // the live messages below it are all in segments
	delivered uint64 // only after a clean stop
	lastTimed uint64
	counts    map[uint64]uint32
	segments  []extent
	blobs     []blobState // of records in those segments
}

func (l *logState) count(seq uint64, count uint32) {
	if l.counts == nil {
		l.counts = make(map[uint64]uint32)
	}
	l.counts[seq] = max(l.counts[seq], count)
}

type blobState struct{ seq, file uint64 }

func (c *checkpoint) encode() []byte {
	b := appendFileHeader(nil, checkpointMagic, c.batch)
	put := func(values ...uint64) {
		for _, v := range values {
			b = binary.AppendUvarint(b, v)
		}
	}
	put(bit(c.clean), c.synced, c.givenEpoch, c.epoch, uint64(len(c.logs)))
	for _, l := range c.logs {
		put(l.id, l.head, l.tailStart, l.delivered, l.lastTimed, uint64(len(l.segments)))
		for _, e := range l.segments {
			put(e.file, e.first, e.last, uint64(e.size), uint64(e.rawSize), uint64(e.total))
			put(uint64(e.valid), uint64(e.validBytes), uint64(e.deadBytes), bit(e.sealed), bit(e.packed), bit(e.dense))
		}
		put(uint64(len(l.blobs)))
		for _, blob := range l.blobs {
			put(blob.seq, blob.file)
		}
		put(uint64(len(l.counts)))
		for seq, count := range l.counts {
			put(seq, uint64(count))
		}
	}
	return le.AppendUint64(b, xxhash.Sum64(b))
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

var (
	errCheckpointMissing = errors.New("the file is missing")
	errCheckpointDamaged = errors.New("the file fails its checksum")
)

func readCheckpoint(fsys vfs.FS, dir string) (cp *checkpoint, err error) {
	path := filepath.Join(dir, checkpointFile)
	mapping, err := fsys.Map(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errCheckpointMissing
	} else if err != nil {
		return nil, err
	}
	defer mapping.Unmap()
	if !guard(func() { cp, err = decodeCheckpoint(mapping.Bytes()) }) {
		err = errCheckpointDamaged
	}
	if _, newer := errors.AsType[*journal.NewerError](err); newer {
		err = fmt.Errorf("%s: %w; nothing was changed", path, err)
	}
	return cp, err
}

// writeCheckpoint syncs the files and folders that a checkpoint names, unless they
// are synced already, and then puts it in place.
func (s *Store) writeCheckpoint(cp *checkpoint, unsynced []string) error {
	cp.givenEpoch, cp.epoch = s.cfg.Epoch, s.epoch
	next := filepath.Join(s.cfg.Dir, nextCheckpointFile)
	if err := vfs.WriteFile(s.fs, next, cp.encode()); err != nil {
		return err
	}
	if err := s.cfg.FS.Sync(append(unsynced, next, filepath.Join(s.cfg.Dir, durableDir))...); err != nil {
		return s.fail(err) // at once, for readers of those files
	}
	if err := s.fs.Rename(next, filepath.Join(s.cfg.Dir, checkpointFile)); err != nil {
		return err
	}
	s.count(func(w *Work) { w.Checkpoints++ })
	return s.cfg.FS.Sync(s.cfg.Dir)
}

func decodeCheckpoint(data []byte) (*checkpoint, error) {
	end := len(data) - 8
	if end < fileHeaderSize || string(data[:8]) != checkpointMagic || le.Uint64(data[end:]) != xxhash.Sum64(data[:end]) {
		return nil, errCheckpointDamaged
	}
	if version := le.Uint32(data[8:]); version != formatVersion {
		return nil, &journal.NewerError{What: "storage", Version: version, Newest: formatVersion}
	}
	rest, ok := data[fileHeaderSize:end], true
	get := func() uint64 {
		v, n := binary.Uvarint(rest)
		rest, ok = rest[max(n, 0):], ok && n > 0
		return v
	}
	c := &checkpoint{batch: le.Uint64(data[12:]), clean: get() == 1, synced: get(), givenEpoch: get(), epoch: get()}
	for logs := get(); logs > 0 && ok; logs-- {
		l := logState{id: get(), head: get(), tailStart: get(), delivered: get(), lastTimed: get()}
		for n := get(); n > 0 && ok; n-- {
			e := extent{
				place:   place{file: get(), first: get(), last: get(), size: int(get())},
				rawSize: int(get()), total: int(get()), valid: int(get()), validBytes: int(get()), deadBytes: int(get()),
			}
			e.sealed, e.packed, e.dense = get() == 1, get() == 1, get() == 1
			l.segments = append(l.segments, e)
		}
		for n := get(); n > 0 && ok; n-- {
			l.blobs = append(l.blobs, blobState{seq: get(), file: get()})
		}
		for n := get(); n > 0 && ok; n-- {
			l.count(get(), uint32(get()))
		}
		c.logs = append(c.logs, l)
	}
	if !ok || len(rest) > 0 {
		return nil, errCheckpointDamaged
	}
	return c, nil
}
