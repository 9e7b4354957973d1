package broker

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/leveretmq/leveret/meta"
	"github.com/leveretmq/leveret/segment"
)

// salvagedPrefix starts the name of a queue that is made for messages which have lost theirs.
const salvagedPrefix = "salvaged-"

// metaSuffixes make the names of a database's files.
var metaSuffixes = []string{"", "-wal", "-shm"}

// A Report is what Check has found in a data directory.
type Report struct {
	// Queues are the durable ones, and Messages those that can be read in them.
	Queues, Messages int
	// Problems has a sentence for each thing that is wrong.
	Problems []string

	topology  *meta.Topology // what can be kept of meta.db
	metaFault bool
	orphans   map[uint64]int // messages, by the id of a queue that meta.db does not have
}

// Check reads all of a data directory that no broker is using, and changes nothing.
// Of the configuration it needs only the storage's FS, Dir, Pool and Logger.
func Check(cfg Config) (*Report, error) {
	storage, path := cfg.Storage, filepath.Join(cfg.Storage.Dir, metaFile)
	if _, err := os.Stat(path); err != nil && !segment.HasData(storage.FS, storage.Dir) {
		return nil, fmt.Errorf("%s is not a data directory: it has no %s, and no messages", storage.Dir, metaFile)
	}
	if err := segment.CheckFormat(storage.FS, storage.Dir); err != nil {
		return nil, err
	}
	t, err := meta.Read(path)
	if err != nil && !errors.Is(err, meta.ErrDamaged) && !errors.Is(err, meta.ErrForeign) {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	r := &Report{topology: t, orphans: map[uint64]int{}}
	for _, fault := range append([]error{err}, rehearse(cfg, t)...) {
		if fault != nil {
			r.metaFault, r.Problems = true, append(r.Problems, fmt.Sprintf("%s: %v", path, fault))
		}
	}
	if r.metaFault && len(t.Users) == 0 {
		r.Problems = append(r.Problems, "no user can be read; a salvage adds "+cfg.FirstUser.definition().Name+", as in a new data directory")
	}
	storage.Deleted = tombstoned(t)
	stored, err := segment.Check(storage)
	if err != nil {
		return nil, err
	}
	r.addStored(stored)
	return r, nil
}

// rehearse restores a topology in a broker that has no files, for its faults.
func rehearse(cfg Config, t *meta.Topology) []error {
	b := newBroker(cfg)
	defer b.access.close()
	b.restoreTopology(t)
	return b.faults
}

func (r *Report) addStored(stored segment.Report) {
	names := make(map[uint64]objectName)
	for _, q := range r.topology.Queues {
		names[q.ID] = objectName{"queue", q.Name, q.VHost}
	}
	r.Queues = len(names)
	for _, d := range stored.Damages {
		problem := d.Path + ": " + d.What
		if name, ok := names[d.Log>>levelBits]; ok {
			problem += fmt.Sprintf(" (queue %q in vhost %q)", name.name, name.vhost)
		}
		r.Problems = append(r.Problems, problem)
	}
	for log, count := range stored.Messages {
		if _, ok := names[log>>levelBits]; ok {
			r.Messages += count
		} else if count > 0 {
			r.orphans[log>>levelBits] += count
		}
	}
	for _, id := range slices.Sorted(maps.Keys(r.orphans)) {
		r.Problems = append(r.Problems, fmt.Sprintf("%d messages belong to a queue that %s does not have; a salvage puts them in %s%d",
			r.orphans[id], metaFile, salvagedPrefix, id))
	}
}

// Salvage makes a data directory sound again, with all of it that Check could read.
// Damaged files are kept aside.
func Salvage(cfg Config, r *Report) error {
	cfg.Storage.Salvage = true
	segment.MakeRoomToStart(cfg.Storage.FS, cfg.Storage.Dir)
	if err := r.mendMeta(cfg); err != nil {
		return err
	}
	b, err := Open(cfg)
	if err != nil {
		return err
	}
	return b.Close()
}

// mendMeta gives lost messages a queue, in a new meta.db if the old one is damaged.
// That is whole before the old one goes, so a salvage that is cut short can be repeated.
func (r *Report) mendMeta(cfg Config) error {
	t, path := r.topology, filepath.Join(cfg.Storage.Dir, metaFile)
	vhosts := t.VHosts
	var changes []meta.Change
	if (len(r.orphans) > 0 || r.metaFault && len(vhosts) == 0) && !slices.ContainsFunc(vhosts, func(v meta.VHost) bool { return v.Name == defaultVHost }) {
		v := meta.VHost{Name: defaultVHost, DefaultQueueType: fallbackQueueType}
		vhosts, changes = append(slices.Clip(vhosts), v), append(changes, meta.PutVHost(v))
	}
	for id := range r.orphans {
		changes = append(changes, meta.PutQueue(meta.Queue{ID: id, VHost: defaultVHost, Name: fmt.Sprint(salvagedPrefix, id)}))
	}
	if !r.metaFault {
		return commitTo(path, changes)
	}
	if len(t.Users) == 0 {
		user, err := firstUserChanges(cfg, vhosts)
		if err != nil {
			return err
		}
		changes = append(changes, user...)
	}
	fresh := path + ".new"
	for _, suffix := range metaSuffixes {
		if err := os.RemoveAll(fresh + suffix); err != nil {
			return err
		}
	}
	if err := commitTo(fresh, append(t.Changes(), changes...)); err != nil {
		return err
	}
	if err := moveMetaAside(cfg.Storage.Dir); err != nil {
		return err
	}
	return os.Rename(fresh, path)
}

func commitTo(path string, changes []meta.Change) error {
	db, _, err := meta.Open(path)
	if err != nil {
		return err
	}
	db.Submit(nil, changes...)
	return db.Close()
}

// firstUserChanges adds the first user, with all permissions in some virtual hosts.
func firstUserChanges(cfg Config, vhosts []meta.VHost) ([]meta.Change, error) {
	b := newBroker(cfg)
	b.restoreAccess(new(meta.Topology))
	a, first := &b.access, cfg.FirstUser.definition()
	defer a.close()
	hash, err := a.prepareUser(context.Background(), first.UserSpec, first.Password)
	if err != nil {
		return nil, err
	}
	changes := a.putUser(first.UserSpec, hash)
	for _, v := range vhosts {
		changes = append(changes, fullPermission(first.Name, v.Name).put())
	}
	return changes, nil
}

func moveMetaAside(dir string) error {
	aside := filepath.Join(dir, segment.DamagedDir, "meta-"+time.Now().UTC().Format("20060102T150405.000"))
	if err := os.MkdirAll(aside, 0o750); err != nil {
		return err
	}
	for _, suffix := range metaSuffixes {
		if err := os.Rename(filepath.Join(dir, metaFile+suffix), filepath.Join(aside, metaFile+suffix)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
