package broker_test

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// A blow is how a run of the broker ends.
type blow int

const (
	noBlow blow = iota
	powerCut
	kill
	failedCall // one call fails, and the broker has to stop by itself
)

func (b blow) String() string { return [...]string{"no blow", "power cut", "kill", "failed call"}[b] }

// A plan says at which call a blow falls.
type plan struct {
	blow blow
	// Only calls of this name, to files of this kind, count. Either may be empty.
	op, kind  string
	countdown int
}

// A syncPoint is a place in the source that syncs, and a kind of file that it does it to.
type syncPoint struct{ site, kind string }

func (p syncPoint) String() string { return p.site + " of " + p.kind }

// commitPoint stands for the sync inside SQLite's commit.
var commitPoint = syncPoint{"meta", "meta.db"}

// A disk is all that outlasts a run of the broker: a file system in memory, and a
// real meta.db, which stays as it is at a crash because later commits are refused.
//
// It also decides how the broker's goroutines interleave: while holding is set
// their calls wait, until the test lets them go one by one.
type disk struct {
	note    func(format string, args ...any)
	dir     string
	removed syncPoint // this sync does nothing
	holding atomic.Bool
	// writeAhead lets classic queues confirm before the sync. Two goroutines of the
	// journal then share a mutex for syncing.
	writeAhead bool
	// off is set at a crash. From then on, nothing that the broker says reaches a client.
	off atomic.Bool

	mu      sync.Mutex
	fs      *vfstest.FS
	left    *vfstest.FS // by the crash
	random  *rand.Rand
	plan    plan
	focus   string // the kind of file that power cuts are hardest on
	struck  string // where the blow fell, once it has
	held    []heldCall
	syncs   map[syncPoint][]string // with the calls that led there
	oldMeta []byte                 // meta.db before the commits that were not synced

	hasFailed      bool // a call has, in this run
	failureMatters bool // it was a write or a sync, and not just of a copy that is kept aside
}

type heldCall struct {
	op, kind string
	proceed  chan struct{}
}

var (
	errOff  = errors.New("the machine is off")
	numbers = regexp.MustCompile(`[0-9][0-9a-f]*`)
)

// kindOf leaves the numbers out of a path.
func (d *disk) kindOf(path string) string {
	relative, _ := filepath.Rel(d.dir, path)
	return numbers.ReplaceAllString(relative, "N")
}

// boot readies the disk for a run.
func (d *disk) boot(p plan, writeAhead bool) {
	d.writeAhead = writeAhead
	d.plan, d.struck, d.left, d.hasFailed, d.failureMatters = p, "", nil, false, false
	d.off.Store(false)
	d.fs.SetHook(func(op, path string) error { return d.call(op, d.kindOf(path), inspectStack()) })
	if d.removed == commitPoint {
		d.oldMeta, _ = os.ReadFile(filepath.Join(d.dir, commitPoint.kind))
	}
}

// call runs before each call. One that is made under a mutex is never held, since
// synctest would wait for ever for a goroutine that wants that mutex.
func (d *disk) call(op, kind string, by caller) error {
	if d.holding.Load() && !by.locked && (!d.writeAhead || op != "sync" || !strings.HasPrefix(kind, "journal/")) {
		c := heldCall{op, kind, make(chan struct{})}
		d.mu.Lock()
		d.held = append(d.held, c)
		d.mu.Unlock()
		<-c.proceed
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	p, point := &d.plan, syncPoint{by.sites[0], kind}
	counts := cmp.Or(p.op, op) == op && cmp.Or(p.kind, kind) == kind && point != d.removed
	if p.blow != noBlow && d.struck == "" && counts {
		if p.countdown--; p.countdown < 0 {
			d.struck = fmt.Sprintf("%v at %s of %s in %s", p.blow, op, kind, point.site)
			if d.note("---- %s", d.struck); p.blow == failedCall {
				d.hasFailed, d.failureMatters = true, (op == "write" || op == "sync") && !strings.HasPrefix(kind, "damaged")
				return syscall.EIO
			}
			d.crashLocked(p.blow)
		}
	}
	if d.off.Load() {
		return errOff
	}
	if op == "sync" {
		if d.syncs[point] = by.sites; point == d.removed {
			return vfstest.ErrSkip
		}
	}
	return nil
}

// commit makes a commit to meta.db one step, which is whole and synced or has not
// happened. It may also have happened although it fails.
func (d *disk) commit(commit func() error) error {
	by := caller{sites: []string{commitPoint.site}}
	if err := d.call("sync", commitPoint.kind, by); err != nil && !errors.Is(err, vfstest.ErrSkip) {
		return err
	}
	if err := commit(); err != nil {
		return err
	}
	return d.call("return", commitPoint.kind, by)
}

// crash ends the run, unless that has happened.
func (d *disk) crash(b blow) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.crashLocked(b)
}

func (d *disk) crashLocked(b blow) {
	switch {
	case d.off.Swap(true):
	case b == kill:
		d.left, d.oldMeta = d.fs.Clone(), nil
	case d.plan.op == "sync" && d.random.IntN(4) > 0:
		d.left = d.fs.PowerCutLosing(func(path string) bool { return d.kindOf(path) == d.focus })
	default:
		d.left = d.fs.PowerCut(d.random.Uint64())
	}
}

// shutDown makes what the crash has left the disk's contents. The broker is closed.
func (d *disk) shutDown() error {
	if d.fs = d.left; d.oldMeta != nil {
		return os.WriteFile(filepath.Join(d.dir, commitPoint.kind), d.oldMeta, 0o600)
	}
	return nil
}

// release lets a held call go on, unless only those to a slow kind of file wait.
func (d *disk) release(slow string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	slices.SortFunc(d.held, func(a, b heldCall) int { return strings.Compare(a.kind+a.op, b.kind+b.op) })
	for _, i := range d.random.Perm(len(d.held)) {
		if c := d.held[i]; c.kind != slow {
			d.held = slices.Delete(d.held, i, i+1)
			close(c.proceed)
			return true
		}
	}
	return false
}

// syncedKinds returns the kinds of file that have been synced so far.
func (d *disk) syncedKinds() []string {
	kinds := []string{commitPoint.kind}
	for point := range d.syncs {
		kinds = append(kinds, point.kind)
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

// moduleDir ends in a slash.
var moduleDir = func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "broker/"+filepath.Base(file))
}()

// A caller is what a call's stack tells.
type caller struct {
	sites  []string // innermost first
	locked bool     // it holds a mutex that others may want
}

var (
	knownStacks sync.Map
	// lockHolders are the store's functions that call the file system under a mutex.
	lockHolders = regexp.MustCompile(`\.(WriteBlob|removeFolders|keepDamaged)\b`)
)

// inspectStack tells a hook who has called the file system.
func inspectStack() (by caller) {
	var stack [20]uintptr
	n := runtime.Callers(3, stack[:])
	if known, ok := knownStacks.Load(stack); ok {
		return known.(caller)
	}
	frames := runtime.CallersFrames(slices.Clone(stack[:n]))
	for frame, more := frames.Next(); more; frame, more = frames.Next() {
		if !strings.Contains(frame.File, "/vfstest/") {
			by.sites = append(by.sites, fmt.Sprintf("%s:%d", strings.TrimPrefix(frame.File, moduleDir), frame.Line))
		}
		by.locked = by.locked || lockHolders.MatchString(frame.Function)
	}
	knownStacks.Store(stack, by)
	return by
}
