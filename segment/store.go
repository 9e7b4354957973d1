// Package segment stores queues' messages: each queue is a Log, of segments on
// disk and a tail in memory, and all share one journal. It knows nothing of
// what a message means or who consumes it. docs/storage.md has the overview.
//
// Callers never wait for the disk. One worker goroutine does all that changes a
// log's files: it spills tails, marks and copies segments, and writes checkpoints.
//
// Lock order: Store.folders, then a log's lock, then either the journal's lock or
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

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/journal"
	"github.com/leveretmq/leveret/segment/vfs"
)

// The names in a data directory.
const (
	checkpointFile = "checkpoint"
	journalDir     = "journal"
	durableDir     = "queues"
	transientDir   = "tmp"
	damagedDir     = "damaged"
)

const (
	defaultSegmentBytes = 8 << 20
	// passInterval is how often the worker looks for files to free.
	passInterval = time.Second
	// Loads and blob writes that run at once; each holds a descriptor.
	maxErrands    = 4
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
	// A segment is copied when it has more than GCMinRecords records, of which
	// more than GCDeadRatio are dead.
	GCMinRecords int
	GCDeadRatio  float64
	// SegmentBytes is the size at which a segment is sealed; 0 means 8 MiB.
	SegmentBytes int

	// OnProgress is called when Synced or Congested may have changed, and
	// OnFailure when a write has failed, after which the store must be closed.
	// No lock is held during either.
	OnProgress func()
	OnFailure  func(error)
}

// A Store is the logs of one data directory.
type Store struct {
	cfg       Config
	journal   *journal.Journal
	tailBytes atomic.Int64
	lastFile  atomic.Uint64
	failure   atomic.Pointer[error]
	damage    sync.Map // what has been reported

	mu         sync.Mutex
	logs       map[uint64]*Log
	due        []*Log // they have asked for a spill
	tombstones []tombstone

	folders     sync.RWMutex // held to remove a log's folder, and read-held to add blobs to one
	kicks       chan struct{}
	stopping    chan struct{}
	worker      sync.WaitGroup
	errands     sync.WaitGroup
	errandSlots chan struct{}
	blobSlots   chan struct{}

	// The worker's:
	started bool
	covered uint64 // the journal batch of the last checkpoint
	scratch []byte
}

// Open recovers a directory's durable logs. Claim them with Log, then call Start.
func Open(cfg Config) (*Store, error) {
	cfg.SegmentBytes = cmp.Or(cfg.SegmentBytes, defaultSegmentBytes)
	s := &Store{
		cfg:         cfg,
		logs:        make(map[uint64]*Log),
		kicks:       make(chan struct{}, 1),
		stopping:    make(chan struct{}),
		errandSlots: make(chan struct{}, maxErrands),
		blobSlots:   make(chan struct{}, maxBlobWrites),
	}
	s.lastFile.Store(cfg.Epoch << epochShift)
	if err := s.recover(); err != nil {
		s.errands.Wait()
		return nil, err
	}
	return s, nil
}

// An Owner is whoever uses a log.
type Owner struct {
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
	l.mu, l.onLoaded, l.synced = owner.Mutex, owner.OnLoaded, owner.Synced
	return l
}

func (s *Store) newLog(id uint64, durable bool) *Log {
	first := s.cfg.Epoch << epochShift
	l := &Log{store: s, id: id, durable: durable, next: first, firstOfRun: first, cursor: reader{seq: first}}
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
	s.started = true
	s.worker.Go(s.work)
	return nil
}

func (s *Store) work() {
	ticker := time.NewTicker(passInterval)
	defer ticker.Stop()
	for s.failure.Load() == nil {
		var ticked bool
		select {
		case <-s.stopping:
			return
		case <-s.kicks:
		case <-ticker.C:
			ticked = true
		}
		_ = s.fail(s.maintain(ticked))
		s.cfg.OnProgress()
	}
}

func (s *Store) maintain(ticked bool) error {
	if err := s.relieveMemory(); err != nil {
		return err
	}
	if s.journal.Floor() > s.covered || ticked && s.lookAround() {
		return s.runPass(routinePass)
	}
	return nil
}

// lookAround unmaps idle segments, and reports whether a pass might free files.
func (s *Store) lookAround() (promising bool) {
	for _, l := range s.allLogs() {
		l.mu.Lock()
		l.unmapIdle()
		promising = promising || l.stirred && len(l.segments) > 0 || len(l.deadBlobs) > 0
		l.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return promising || len(s.tombstones) > 0
}

func (s *Store) allLogs() []*Log {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*Log, 0, len(s.logs)), maps.Values(s.logs))
}

func (s *Store) kick() {
	select {
	case s.kicks <- struct{}{}:
	default:
	}
}

func (s *Store) spillSoon(l *Log) {
	s.mu.Lock()
	s.due = append(s.due, l)
	s.mu.Unlock()
	s.kick()
}

func (s *Store) forget(l *Log, gone func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, l.id)
	if l.durable || l.onDisk {
		s.tombstones = append(s.tombstones, tombstone{l, gone})
	}
}

// errand runs file work that a caller must not wait for.
func (s *Store) errand(work func()) {
	s.errands.Go(func() {
		s.errandSlots <- struct{}{}
		defer func() { <-s.errandSlots }()
		work()
	})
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
func (s *Store) Commit(batch uint64) { s.journal.Commit(batch) }

// Synced is the newest journal batch that is safe on disk.
func (s *Store) Synced() uint64 { return s.journal.Synced() }

// Flush waits until all that has been appended and settled is safe on disk.
func (s *Store) Flush() error { return s.journal.Flush() }

// Congested reports whether publishers should wait for the disk to catch up.
func (s *Store) Congested() bool {
	if s.tailsOver(congestShare) {
		s.kick()
		return true
	}
	return s.journal.Congested()
}

// Close records a clean stop. The logs must be out of use, and every Batch released.
func (s *Store) Close() error {
	close(s.stopping)
	s.worker.Wait()
	if s.started && s.failure.Load() == nil {
		_ = s.fail(s.runPass(lastPass))
	}
	_ = s.fail(s.journal.Close())
	for _, l := range s.allLogs() {
		l.mu.Lock()
		l.release()
		l.mu.Unlock()
	}
	s.errands.Wait()
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}
