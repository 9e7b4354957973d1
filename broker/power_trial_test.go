package broker_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

const (
	runsPerTrial   = 6
	maxStepsPerRun = 100
)

// A trial is one seed's history: several runs of a broker on one disk, each ended
// by a blow or a clean stop, and a last one that has to deliver all that is owed.
// It runs in a synctest bubble, so its time is not real.
type trial struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	disk   *disk
	model  model

	// An aimed trial kills the broker before it syncs some kind of file, and cuts
	// the power before the next run makes up for that. Chance seldom would.
	aimed         bool
	blobsPerMille int
	furnished     bool
	change        topologyChange
	wasClean      bool // the last run ended in a clean stop
	wasKilled     bool

	// Of the current run:
	broker  *broker.Broker
	clients []*modelClient
	woken   atomic.Bool
	failed  atomic.Bool // the broker has said so

	mu sync.Mutex
	verdict
}

// A verdict is the outcome of a trial.
type verdict struct {
	complaint string
	history   []func() string
	events    map[string]int
	syncs     map[syncPoint][]string
}

// runTrial runs a seed on a broker that lacks one sync, unless that is zero.
func runTrial(t *testing.T, seed uint64, removed syncPoint) verdict {
	dir, err := os.MkdirTemp("/dev/shm", "leveret-") //nolint:usetesting // SQLite's own syncs only cost time here
	if err != nil {
		dir = t.TempDir()
	}
	defer os.RemoveAll(dir)
	tr := &trial{
		seed:    seed,
		random:  rand.New(rand.NewPCG(seed, 0)),
		aimed:   seed%4 == 0 || removed != syncPoint{},
		model:   model{queues: map[string]*modelQueue{}},
		verdict: verdict{events: map[string]int{}, syncs: map[syncPoint][]string{}},
	}
	tr.disk = &disk{note: tr.note, dir: dir, removed: removed, fs: vfstest.New(), random: rand.New(rand.NewPCG(seed, 1)), syncs: tr.syncs}
	tr.check(tr.disk.fs.MkdirAll(dir + "-neighbour"))
	tr.disk.fs = tr.disk.fs.PowerCutLosing(func(string) bool { return false })
	watchdog := time.AfterFunc(5*time.Minute, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d is stuck; if a held call has a mutex, add its function to lockHolders", seed))
	})
	defer watchdog.Stop()
	synctest.Test(t, func(t *testing.T) {
		tr.t = t
		for i := 0; i < runsPerTrial && tr.sound(); i++ {
			tr.run(tr.pickPlan(), tr.pickStorage(), tr.work)
		}
		if storage := tr.pickStorage(); tr.sound() {
			storage.JournalLimit = 64 << 20 // a tiny one can stay congested by a single batch
			tr.run(plan{}, storage, tr.drain)
		}
	})
	return tr.verdict
}

func (t *trial) note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.complaint == "" {
		t.history = append(t.history, func() string { return fmt.Sprintf(format, args...) })
	}
}

func (t *trial) count(event string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.events[event] += n
}

// complain notes the first broken promise, which ends the trial.
func (t *trial) complain(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.complaint == "" {
		t.complaint = fmt.Sprintf(format, args...)
	}
}

func (t *trial) sound() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.complaint == ""
}

func (t *trial) check(err error) bool {
	if err != nil {
		t.complain("%v", err)
	}
	return err == nil
}

// must is for requests that the model knows to be valid.
func (t *trial) must(err error) {
	if err != nil {
		t.t.Errorf("seed %d: a request was refused: %v", t.seed, err)
		t.check(err)
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (t *trial) pickStorage() segment.Config {
	return segment.Config{
		MemoryBudget: pick[int64](t.random, 96<<10, 256<<10, 4<<20),
		JournalLimit: pick[int64](t.random, 256<<10, 512<<10, 1<<20, 4<<20),
		SegmentBytes: pick(t.random, 2<<10, 8<<10, 32<<10),
		GCMinRecords: pick(t.random, 2, 10),
		GCDeadRatio:  pick(t.random, 0.2, 0.5),
		WriteAhead:   t.random.IntN(6) == 0,
		CPUs:         pick(t.random, 0, 1000), // no compression, or always time for it
	}
}

func (t *trial) pickPlan() plan {
	d := t.disk
	if d.removed.kind != "" {
		d.focus = d.removed.kind
	} else if !t.wasKilled {
		d.focus = pick(t.random, d.syncedKinds()...)
	}
	if t.blobsPerMille = pick(t.random, 0, 0, 0, 10); strings.HasPrefix(d.focus, "queues") {
		t.blobsPerMille = pick(t.random, 0, 30)
	}
	switch {
	case t.aimed && t.wasKilled:
		return plan{blow: powerCut, kind: d.focus, op: "sync", countdown: pick(t.random, 0, 0, 0, 1)}
	case t.aimed && d.focus == "journal" && t.random.IntN(2) == 0: // between the making of a file and its first use
		return plan{blow: kill, kind: "journal/N.jnl", op: "write"}
	case t.aimed:
		return plan{blow: kill, kind: d.focus, op: "sync", countdown: 1 + t.random.IntN(4)}
	}
	p := plan{blow: pick(t.random, noBlow, failedCall, failedCall, kill, powerCut, powerCut)}
	switch t.random.IntN(5) {
	case 0:
		p.countdown = t.random.IntN(40) // about the calls of a recovery
	case 1, 2:
		p.countdown = t.random.IntN(400)
	default:
		p.kind, p.op, p.countdown = d.focus, pick(t.random, "", "sync"), t.random.IntN(12)
	}
	return p
}

// run starts the broker, has it work, and ends it.
func (t *trial) run(p plan, storage segment.Config, work func()) {
	t.note("---- start with %+v; budget %d, journal %d, segments %d, write ahead %t",
		p, storage.MemoryBudget, storage.JournalLimit, storage.SegmentBytes, storage.WriteAhead)
	d := t.disk
	d.boot(p, storage.WriteAhead)
	t.failed.Store(false)
	storage.FS, storage.Dir, storage.Pool, storage.Logger = d.fs, d.dir, new(buffer.Pool), slog.New(trialLog{trial: t})
	err := vfs.MakeDir(d.fs, d.dir)
	if err == nil {
		t.broker, err = broker.Open(broker.Config{Storage: storage, Loops: 2, OnFailure: func(error) { t.failed.Store(true) }}.InterceptingCommits(d.commit))
	}
	if err == nil {
		t.attend()
		work()
		if p.blow != noBlow && p.blow != failedCall && t.random.IntN(4) > 0 { // or else it may fall in the stop
			d.crash(p.blow)
		}
		err = t.stop()
	} else if d.struck != "" {
		t.count(p.blow.String()+" in recovery", 1)
	}

	switch crashed := d.off.Load(); {
	case err != nil && !crashed && !d.hasFailed:
		t.check(err)
	case err == nil && d.failureMatters:
		t.complain("the broker took no notice of a %s", d.struck)
	}
	clean, ending := err == nil && !d.off.Load(), p.blow
	if clean {
		t.count("clean stop", 1)
		t.model.restart(true) // even if the next start is cut short
	} else {
		t.count(p.blow.String(), 1)
	}
	if !d.off.Load() {
		ending = pick(t.random, kill, powerCut)
		d.crash(ending)
	}
	t.model.pageCacheLost = t.model.pageCacheLost || !clean && (ending == powerCut || d.hasFailed)
	t.note("---- end with error %v; %v", err, ending)
	t.wasClean, t.wasKilled = t.wasClean && clean, ending == kill && !clean
	t.check(d.shutDown())
}

// attend connects the clients to a broker that has started, and checks what it has recovered.
func (t *trial) attend() {
	t.clients = nil
	for _, lp := range t.broker.Loops() {
		lp.SetTime(time.Now())
		lp.OnWake(func() { t.woken.Store(true) })
	}
	for i := range 4 {
		t.clients = append(t.clients, t.connect(i, i == 3))
	}
	if t.change.undo != nil && !t.change.happened() {
		t.change.undo()
	}
	t.change = topologyChange{}
	t.model.restart(t.wasClean)
	if t.wasClean = true; t.furnished {
		t.checkRecovered()
		return
	}
	t.clients[0].furnish()
	for !t.furnished && t.running() {
		t.rest()
	}
}

func (t *trial) running() bool { return !t.disk.off.Load() && !t.failed.Load() && t.sound() }

// rest runs the loops, and the broker's goroutines, until all of them wait.
func (t *trial) rest() {
	for again := true; again; again = t.woken.Swap(false) {
		for _, lp := range t.broker.Loops() {
			lp.SetTime(time.Now())
			lp.Flush()
		}
		for _, c := range t.clients {
			c.session.Written()
		}
		if synctest.Wait(); slices.ContainsFunc(t.broker.Loops(), (*broker.Loop).Busy) {
			t.woken.Store(true)
		}
	}
}

// work mixes the clients' requests with the steps of the disk and of the clock.
func (t *trial) work() {
	t.rest()
	t.disk.holding.Store(true)
	slow := ""
	for steps := t.random.IntN(maxStepsPerRun); steps > 0 && !t.disk.off.Load() && t.sound() && t.furnished; steps-- {
		if t.failed.Load() {
			steps = min(steps, 5) // whatever it confirms meanwhile counts
		}
		if c := pick(t.random, t.clients...); !c.parked {
			c.act()
			t.rest()
		}
		if t.random.IntN(10) == 0 {
			time.Sleep(pick(t.random, 100*time.Millisecond, time.Second))
			t.rest()
		}
		if t.random.IntN(8) == 0 {
			slow = pick(t.random, "", "", "", commitPoint.kind, pick(t.random, t.disk.syncedKinds()...))
		}
		for calls := pick(t.random, 0, 2, 6, 50); calls > 0 && t.disk.release(slow); calls-- {
			t.rest()
		}
	}
}

// drain consumes until the queues have stayed empty for longer than any delay.
func (t *trial) drain() {
	if !t.furnished {
		return
	}
	c := t.clients[0]
	for _, q := range t.model.queues {
		c.consume(q, 0)
	}
	for idle := 0; idle < 4 && t.sound(); idle++ {
		for t.rest(); len(c.unacked) > 0; t.rest() {
			c.settleSome(1, false)
			idle = 0
		}
		time.Sleep(time.Second)
	}
	if owed := t.model.owed(); owed != nil {
		t.complain("%v is lost", owed)
	}
}

func (t *trial) stop() error {
	t.broker.BeginStop()
	for _, c := range t.clients {
		c.channel.Silence()
	}
	for _, c := range t.clients {
		c.closeChannel()
		c.session.Close()
	}
	t.disk.holding.Store(false)
	for t.disk.release("") {
		synctest.Wait()
	}
	t.rest()
	done := t.broker.StorageStats().Work
	t.count("checkpoint", int(done.Checkpoints)-1) // one is the start's
	t.count("copy GC", int(done.GC.Count))
	t.count("compression", int(done.Compression.Count))
	if err := t.broker.Close(); err != nil || !t.failed.Load() {
		return err
	}
	return errors.New("the broker has failed")
}

// A trialLog complains of any report of damage or of stray files: no crash may cause either.
type trialLog struct {
	slog.Handler
	trial *trial
}

func (trialLog) Enabled(context.Context, slog.Level) bool { return true }

func (l trialLog) Handle(_ context.Context, r slog.Record) error {
	t, line := l.trial, r.Message
	t.disk.mu.Lock()
	excused := t.disk.off.Load() || t.disk.hasFailed
	t.disk.mu.Unlock()
	for attr := range r.Attrs {
		line += " " + attr.String()
	}
	t.note("log: %s", line)
	if excused {
		return nil
	} else if r.Level == slog.LevelWarn {
		t.count("warning", 1)
	}
	if r.Level >= slog.LevelError || strings.Contains(r.Message, "belong to no queue") {
		t.complain("the broker logged: %s", line)
	}
	return nil
}
