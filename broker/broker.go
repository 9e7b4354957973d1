// Package broker holds the rules of messaging: virtual hosts, exchanges, queues,
// consumers, acknowledgements and confirms. Protocols only translate to it.
//
// It runs on its caller's event loops, and never blocks one. A Session, with its
// channels, belongs to one Loop and is used from that loop's goroutine only.
// What cannot finish at once returns a Wait.
//
// Lock order: the topology lock, then one queue's mutex, then the leaf locks
// of access, segment and meta. Nothing routes, does I/O or calls a Sink under a
// queue's mutex, and no two of those are ever held together.
package broker

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"

	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/router"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

const metaFile = "meta.db"

// Config says how a broker works.
type Config struct {
	// Storage needs no Epoch or callbacks: the broker sets them.
	Storage segment.Config
	// VHosts are created if they do not exist.
	VHosts []string
	// FirstUser is the user of a new data directory. The zero value is guest.
	FirstUser Credentials
	// Definitions, which may be nil, are imported at the start.
	Definitions     *Definitions
	SkipUnsupported bool
	Loops           int
	// OnFailure is called, perhaps more than once, when the broker can no longer
	// store anything. It has confirmed nothing that is not safe, and must be closed.
	OnFailure func(error)

	interceptCommit func(commit func() error) error // see meta.DB.Intercept
}

// A Broker is all the virtual hosts of one data directory.
type Broker struct {
	cfg    Config
	logger *slog.Logger
	meta   *meta.DB
	store  *segment.Store
	loops  []*Loop
	access access
	faults []error // of the stored rows that could not be restored
	keeper censusKeeper
	churn  lockedMeter
	budget budget
	alarms alarmWatch

	topologyVersion atomic.Uint64    // changes whenever a route or a permission may have
	_               cpu.CacheLinePad // loops read it for each message

	submitted, committed atomic.Uint64 // changes to meta.db
	stopping             atomic.Bool
	blobWrites           sync.WaitGroup

	// Under the topology lock:
	vhosts      map[string]*vhost
	endpoints   []*endpoint // by router.Dest
	queues      int
	freeDests   []router.Dest
	lastQueueID uint64
	exchanges   int
	bindings    int
	gathered    *gathering // during commitTogether
}

func newBroker(cfg Config) *Broker {
	b := &Broker{cfg: cfg, logger: cfg.Storage.Logger, vhosts: make(map[string]*vhost)}
	b.budget.divide(cfg.Storage.MemoryBudget)
	for i := range cfg.Loops {
		b.loops = append(b.loops, &Loop{broker: b, index: i})
	}
	return b
}

// Open recovers the broker that is stored in a directory, or starts a new one there.
func Open(cfg Config) (_ *Broker, err error) {
	b := newBroker(cfg)
	var topology *meta.Topology
	if b.meta, topology, err = openMeta(cfg.Storage); err != nil {
		return nil, err
	}
	queues, storage := b.restoreTopology(topology), cfg.Storage
	storage.Epoch, storage.Deleted = topology.Epoch, tombstoned(topology)
	storage.OnProgress, storage.OnFailure = b.wakeWaiters, cfg.OnFailure
	if len(b.faults) > 0 {
		err = salvageable(fmt.Errorf("%s is damaged: %w", metaFile, b.faults[0]))
	} else {
		b.store, err = segment.Open(storage)
	}
	if err != nil {
		b.access.close()
		return nil, errors.Join(err, b.meta.Close())
	}
	if b.meta.Intercept = cfg.interceptCommit; b.meta.Intercept == nil {
		b.meta.Intercept = b.store.Insist
	}
	b.restoreMessages(queues, topology.Tombstones)
	if err = b.provision(); err == nil {
		err = b.store.Start()
	}
	if err != nil {
		_ = b.Close()
		return nil, err
	}
	return b, nil
}

func openMeta(storage segment.Config) (*meta.DB, *meta.Topology, error) {
	if err := segment.CheckFormat(storage.FS, storage.Dir); err != nil {
		return nil, nil, err
	}
	path := filepath.Join(storage.Dir, metaFile)
	if info, err := os.Stat(path); (err != nil || info.Size() == 0) && segment.HasData(storage.FS, storage.Dir) {
		return nil, nil, salvageable(fmt.Errorf("%s is missing or empty, but there are stored messages beside it", path))
	}
	full := segment.MakeRoomToStart(storage.FS, storage.Dir)
	open := meta.Open
	if storage.FS == (vfs.Unsynced{}) {
		open = meta.OpenUnsynced
	}
	db, topology, err := open(path)
	if errors.Is(err, meta.ErrDamaged) {
		err = salvageable(err)
	} else if err != nil && full {
		err = fmt.Errorf("%w; the disk is full, and a start needs a little room", err) // SQLite may not say so
	}
	return db, topology, err
}

func salvageable(err error) error {
	return fmt.Errorf("%w; nothing was removed, and leveret check --salvage keeps all that can be read", err)
}

// Loops returns the broker's loops. The caller runs each on a goroutine of its own.
func (b *Broker) Loops() []*Loop { return b.loops }

// Pool is where buffers that count against the memory budget come from.
func (b *Broker) Pool() *buffer.Pool { return b.cfg.Storage.Pool }

// BeginStop tells the broker that the sessions which end from now on are ended
// by a shutdown, which is no reason to delete an auto-delete queue.
func (b *Broker) BeginStop() { b.stopping.Store(true) }

// Close stops the broker cleanly. Its sessions must be closed, and its loops stopped.
func (b *Broker) Close() error {
	b.access.close()
	b.keeper.drop()
	b.store.BeginStop()
	b.blobWrites.Wait()
	for _, e := range b.endpoints {
		if e != nil && e.queue != nil {
			e.queue.stopTimer()
		}
	}
	// Commits end in calls to the store, and the store's last pass in commits.
	err := b.flushMeta()
	return errors.Join(err, b.store.Close(), b.meta.Close())
}

// lockTopology excludes every other user of exchanges, queues' names and
// bindings. A reader takes only its own loop's share of this lock, so routing
// on different loops touches no common memory.
func (b *Broker) lockTopology() {
	for _, lp := range b.loops {
		lp.topology.Lock()
	}
}

func (b *Broker) unlockTopology() {
	b.topologyVersion.Add(1)
	for _, lp := range b.loops {
		lp.topology.Unlock()
	}
}

// readTopology takes a share of the topology lock for a goroutine that is not a
// loop. While it has that, it calls pace for each object that it looks at, which
// lets changes in now and then.
func (b *Broker) readTopology(read func(pace func())) {
	share, steps := &b.loops[len(b.loops)-1].topology, 0
	share.Lock()
	defer share.Unlock()
	read(func() {
		if steps++; steps%inspectedPerTurn == 0 {
			share.Unlock()
			runtime.Gosched()
			share.Lock()
		}
	})
}
