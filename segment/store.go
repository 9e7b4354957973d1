// Package segment stores queues' messages: each queue is a Log, of segments on
// disk and a tail in memory, and all share one journal. It knows nothing of
// what a message means or who consumes it. docs/storage.md has the overview.
//
// Callers never wait for the disk. One worker goroutine does all that changes a
// log's files: it spills tails, marks and copies segments, and writes checkpoints.
//
// Lock order: Store.working, then Store.folders, then a log's lock, then either the journal's locks or
// Store.mu, inside which nothing else is taken.
package segment

import (
	"cmp"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/cpu"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
)

// The names in a data directory.
const (
	checkpointFile     = "checkpoint"
	nextCheckpointFile = "checkpoint.new"
	spareFile          = "spare"
	journalDir         = "journal"
	durableDir         = "queues"
	transientDir       = "tmp"
	// DamagedDir holds the files that were kept aside.
	DamagedDir = "damaged"
)

const (
	defaultSegmentBytes = 8 << 20
	// passInterval is how often the worker looks for files to free.
	passInterval = time.Second
	// maxBlobWrites run at once; each holds a descriptor.
	maxBlobWrites = 4
	// epochShift leaves 44 bits of a sequence number or a file id for one run.
	epochShift = 44
)

// Config says where and how a Store works.
type Config struct {
	FS     vfs.FS
	Dir    string
	Pool   *buffer.Pool
	Logger *slog.Logger
	// Epoch must be higher at each Open of the same directory.
	Epoch uint64
	// Deleted reports whether a durable log has a tombstone. Open does not recover
	// such a log; claim it, and Delete it again.
	Deleted func(id uint64) bool

	// MemoryBudget is how many bytes of Pool may be in use before publishers wait.
	MemoryBudget int64
	JournalLimit int64
	// DiskFloor is the free space that publishers must leave, beyond what the
	// messages in memory would take.
	DiskFloor int64
	// A segment is copied when it has more than GCMinRecords records, of which
	// more than GCDeadRatio are dead.
	GCMinRecords int
	GCDeadRatio  float64
	// SegmentBytes is the size at which a segment is sealed; 0 means 8 MiB.
	SegmentBytes int
	// CPUs is how many the process may keep busy. Cold segments are compressed while
	// it uses less than three quarters of them, and so never for 0.
	CPUs int
	// WriteAhead lets Written run ahead of Synced.
	WriteAhead bool
	// Salvage has Open read everything, and leave out what is damaged.
	Salvage bool

	// OnProgress is called when Written, Synced, Congested or LowOnSpace may have changed, and
	// OnFailure when a write has failed, after which the store must be closed.
	// No lock is held during either.
	OnProgress func()
	OnFailure  func(error)
}

// A Store is the logs of one data directory.
type Store struct {
	cfg       Config
	fs        vfs.FS // waits when the disk is full, unlike cfg.FS
	space     space
	started   atomic.Bool
	journal   *journal.Journal
	failure   atomic.Pointer[error]
	_         cpu.CacheLinePad // loops read the above for each message
	lane      Lane             // for logs that have been given no other
	tailBytes atomic.Int64
	lastFile  atomic.Uint64
	damage    damageList
	snapshot  atomic.Pointer[Snapshot] // set under working
	epoch     uint64                   // that of the configuration, unless the directory has used it

	mapped, unpacked viewSet
	decoder          func() *zstd.Decoder

	mu         sync.Mutex
	logs       map[uint64]*Log
	due        []*Log // they have asked for a spill
	tombstones []tombstone
	done       Work

	folders         sync.RWMutex // held to remove a log's folder, and read-held to add blobs to one
	kicks           chan struct{}
	stopping        chan struct{}
	worker          sync.WaitGroup
	errands, unmaps errandQueue
	stopOnce        sync.Once
	blobSlots       chan struct{}

	// The worker's, which holds working while it works:
	working      sync.Mutex
	covered      uint64 // the journal batch of the last checkpoint
	damagedBelow uint64 // a checkpoint must reach this batch, to leave the journal's damage behind
	givenUp      int    // spills and copies that found no room
	scratch      []byte
	compression  compression
	resting      restingTails
	garbage      // for the next pass
}

// Open recovers a directory's durable logs. Claim them with Log, then call Start.
func Open(cfg Config) (*Store, error) {
	s := newStore(cfg)
	s.measureSpace()
	if err := s.readPast(s.recover); err != nil {
		s.keepDamaged(true)
		s.finishErrands()
		return nil, err
	}
	return s, nil
}

func newStore(cfg Config) *Store {
	cfg.SegmentBytes = cmp.Or(cfg.SegmentBytes, defaultSegmentBytes)
	s := &Store{
		cfg:       cfg,
		logs:      make(map[uint64]*Log),
		kicks:     make(chan struct{}, 1),
		stopping:  make(chan struct{}),
		blobSlots: make(chan struct{}, maxBlobWrites),
		decoder:   sync.OnceValue(newDecoder),
	}
	s.fs, s.damage.known = vfs.Insistent(cfg.FS, s.Insist), make(map[string]map[string]bool)
	s.mapped.limit, s.unpacked.limit = maxMappings, int(cfg.MemoryBudget/4)
	return s
}

func (s *Store) finishErrands() {
	s.errands.wait()
	s.unmaps.wait()
}

// An Owner is whoever uses a log.
type Owner struct {
	// Name, which may be nil, is for reports of damage.
	Name fmt.Stringer
	// Mutex guards the log.
	Mutex *sync.Mutex
	// OnLoaded is called, with no lock held, after the log has said Cold.
	OnLoaded func()
	// A Durable log keeps its persistent messages over a restart. A Synced one
	// keeps all, and lets a message be taken only when it is safe.
	Durable, Synced bool
}

// Log returns the log with an id, as it was recovered or else new.
func (s *Store) Log(id uint64, owner Owner) *Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	l := s.logs[id]
	if l == nil {
		l = s.newLog(id, owner.Durable)
	}
	l.name, l.mu, l.onLoaded, l.synced = owner.Name, owner.Mutex, owner.OnLoaded, owner.Synced
	return l
}

func (s *Store) newLog(id uint64, durable bool) *Log {
	first := s.epoch << epochShift
	l := &Log{store: s, lane: &s.lane, id: id, durable: durable, next: first, firstOfRun: first, cursor: reader{seq: first}, lastCursor: first, resting: true}
	s.logs[id] = l
	return l
}

// Recovered returns the ids of the logs that Open found. One that is never
// claimed is kept as it is.
func (s *Store) Recovered() []uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.logs))
}

// Start writes a checkpoint, which ends the last run's clean stop, and starts
// the worker. No message may be appended or taken before it.
func (s *Store) Start() error {
	if err := s.runPass(firstPass); err != nil {
		return s.fail(err)
	}
	s.started.Store(true)
	s.worker.Go(s.work)
	return nil
}

func (s *Store) allLogs() []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*Log, 0, len(s.logs)), maps.Values(s.logs))
}

func (s *Store) forget(l *Log, gone func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, l.id)
	if l.durable || l.onDisk {
		s.tombstones = append(s.tombstones, tombstone{l, gone})
	}
}

// fail stops the store for good, unless err is nil. It returns err.
func (s *Store) fail(err error) error {
	if err != nil {
		if failure := fmt.Errorf("storage has failed: %w", err); s.failure.CompareAndSwap(nil, &failure) {
			s.cfg.OnFailure(failure)
		}
	}
	return err
}

// Commit asks for a journal batch to be synced at once. It does not wait.
func (s *Store) Commit(batch uint64) { s.journal.Want(batch, batch) }

// Want asks for one journal batch to be written, and one to be synced. It does not wait.
func (s *Store) Want(written, synced uint64) { s.journal.Want(written, synced) }

// Regrouping reports whether the journal waits to be told of more messages, by Want.
func (s *Store) Regrouping() bool { return s.journal.Regrouping() }

// Written is the newest journal batch that would survive a crash of the process.
func (s *Store) Written() uint64 { return s.journal.Written() }

// Synced is the newest journal batch that is safe on disk.
func (s *Store) Synced() uint64 { return s.journal.Synced() }

// Congested reports whether publishers should wait for the disk to catch up, or
// for space on it.
func (s *Store) Congested() bool { return s.LowOnSpace() || s.behind() }

// CongestedForMoves is Congested for messages that move from one log to another.
// They may use half of the floor, since moving on may be their only way to a
// consumer, and so the only way to free the disk.
func (s *Store) CongestedForMoves() bool { return s.unspoken() < s.cfg.DiskFloor/2 || s.behind() }

func (s *Store) behind() bool {
	if s.tailsOver(congestShare) {
		s.kick()
		return true
	}
	return s.journal.Congested()
}

// BeginStop ends the worker, and every wait for disk space. Close must follow.
func (s *Store) BeginStop() { s.stopOnce.Do(func() { close(s.stopping) }) }

// Close records a clean stop. The logs must be out of use, and every Batch released.
func (s *Store) Close() error {
	s.BeginStop()
	s.worker.Wait()
	if s.started.Load() && s.failure.Load() == nil {
		_ = s.fail(s.runPass(lastPass))
	}
	_ = s.fail(s.journal.Close())
	for _, l := range s.allLogs() {
		l.mu.Lock()
		l.release()
		l.mu.Unlock()
	}
	s.finishErrands()
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
