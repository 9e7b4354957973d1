package broker_test

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

const (
	usualSeeds = 200
	// historyLines of a failed trial are printed.
	historyLines = 50
	// huntSeeds bounds the search for a removed sync, which ends at the first catch.
	huntSeeds = 3000
)

// hurried reports whether tests should do less than usual.
func hurried() bool {
	info, ok := debug.ReadBuildInfo()
	return testing.Short() || ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

func seedsFromEnv(t *testing.T, name string, otherwise uint64) uint64 {
	t.Helper()
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}

func TestPowerCutsBreakNoPromise(t *testing.T) {
	usual := uint64(usualSeeds)
	if hurried() {
		usual = 20
	}
	first, count := seedsFromEnv(t, "POWER_FIRST_SEED", 1), seedsFromEnv(t, "POWER_SEEDS", usual)
	var mu sync.Mutex
	events := map[string]int{}
	t.Run("seeds", func(group *testing.T) {
		workers := uint64(runtime.GOMAXPROCS(0))
		for worker := range workers {
			group.Run("", func(t *testing.T) {
				t.Parallel()
				for seed := first + worker; seed < first+count && !group.Failed(); seed += workers {
					v := runTrial(t, seed, syncPoint{})
					if v.complaint != "" {
						t.Fatalf("%s\nPOWER_FIRST_SEED=%d POWER_SEEDS=1: %s", v.story(count == 1), seed, v.complaint)
					}
					mu.Lock()
					for event, n := range v.events {
						events[event] += n
					}
					mu.Unlock()
				}
			})
		}
	})
	t.Logf("%d seeds: %v", count, events)
	for _, event := range []string{
		"power cut", "power cut in recovery", "kill", "kill in recovery", "failed call", "clean stop",
		"checkpoint", "copy GC", "compression", "blob", "dead letter or delayed message",
	} {
		if events[event] == 0 && count >= usualSeeds && !t.Failed() {
			t.Errorf("no seed had a %s", event)
		}
	}
}

// story returns the whole history, or else its end, its starts and stops, its log,
// and all about the message that the complaint names.
func (v verdict) story(whole bool) string {
	var lines []string
	telling := regexp.MustCompile(`^----|^log:|` + cmp.Or(regexp.MustCompile(`message \d+ `).FindString(v.complaint), "^$"))
	for i, format := range v.history {
		if line := format(); whole || i >= len(v.history)-historyLines || telling.MatchString(line) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n")
}

// unreachable matches the source whose syncs no trial can reach.
var unreachable = regexp.MustCompile(`^(` + strings.Join([]string{
	`segment/vfs/(os.*|vfstest)`, // the file systems themselves
	`internal/cli`,               // it saves exports and backups, outside the data directory
	`internal/process`,           // its Fdatasync only chooses the call that SQLite makes
	`loadgen`,                    // a campaign syncs the machine's disk between runs
	`benchmarks`, `\..+`, `.*_test\.go`,
}, "|") + `)$`)

// syncsInSource returns the position of each call that syncs, in the product's code.
func syncsInSource(t *testing.T) map[string]bool {
	t.Helper()
	sites, files := map[string]bool{commitPoint.site: true}, token.NewFileSet()
	isSync := regexp.MustCompile(`^(Sync|Syncfs|Fsync|Fdatasync|SyncFileRange|Msync)$`)
	err := fs.WalkDir(os.DirFS(".."), ".", func(path string, entry fs.DirEntry, err error) error {
		switch skip := unreachable.MatchString(path); {
		case err != nil:
			return err
		case skip && entry.IsDir():
			return fs.SkipDir
		case skip || !strings.HasSuffix(path, ".go"):
			return nil
		}
		file, err := parser.ParseFile(files, filepath.Join("..", path), nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if use, ok := node.(*ast.SelectorExpr); ok && isSync.MatchString(use.Sel.Name) {
				sites[fmt.Sprintf("%s:%d", path, files.Position(use.Sel.Pos()).Line)] = true
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return sites
}

// The trials are worth something only if they notice a missing sync. One call may
// sync several kinds of file, and each of those is left out on its own.
func TestRemovingAnyOneSyncIsCaught(t *testing.T) {
	if hurried() {
		t.Skip("it tests the test, and takes long")
	}
	unseen, points := syncsInSource(t), map[syncPoint]bool{}
	inSource := maps.Clone(unseen)
	for seed := uint64(0); seed < 20 || seed < 300 && len(unseen) > 0; seed++ {
		for point, callers := range runTrial(t, seed, syncPoint{}).syncs {
			points[point] = true
			maps.DeleteFunc(unseen, func(site string, _ bool) bool { return slices.Contains(callers, site) })
		}
	}
	for site := range unseen {
		t.Errorf("no trial reaches the sync at %s", site)
	}
	for point := range points {
		t.Run(point.String(), func(t *testing.T) {
			t.Parallel()
			if !inSource[point.site] {
				t.Error("the search of the source has missed this sync")
			}
			first := seedsFromEnv(t, "POWER_FIRST_SEED", 1)
			for n := range uint64(huntSeeds) {
				if v := runTrial(t, first+n, point); v.complaint != "" {
					t.Logf("%v is caught after %d seeds: %s", point, n+1, v.complaint)
					return
				}
			}
			t.Errorf("%d seeds pass without this sync: either it is needless, or the trials are weak", huntSeeds)
		})
	}
}
