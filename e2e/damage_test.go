package e2e

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cespare/xxhash/v2"
)

const damageMessage = "stored data cannot be read"

// harms change a file at an offset, or remove it.
var harms = map[string]func(data []byte, at int) []byte{
	"flipped":   func(data []byte, at int) []byte { data[at] ^= 0x10; return data },
	"truncated": func(data []byte, at int) []byte { return data[:at] },
	"deleted":   func([]byte, int) []byte { return nil },
}

func edit(t *testing.T, path string, change func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	if data = change(data); data == nil {
		must(t, os.Remove(path))
	} else {
		must(t, os.WriteFile(path, data, 0o600))
	}
}

// stoppedFixture returns a function that gives copies of the fixture as a clean stop leaves it.
func stoppedFixture(t *testing.T) func(*testing.T) string {
	if raceEnabled {
		t.Skip("starts the binary many times, and segment has the same under the race detector")
	}
	b := brokerOn(t, unpackFixture(t, latestFixture), "--compression", "off")
	b.start()
	b.stop()
	return func(t *testing.T) string {
		dir := t.TempDir()
		must(t, os.CopyFS(dir, os.DirFS(b.dir)))
		return dir
	}
}

// contents has a hash of each file in a directory.
func contents(t *testing.T, dir string) map[string]uint64 {
	t.Helper()
	all := make(map[string]uint64)
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		all[path] = xxhash.Sum64(data)
		return err
	}))
	return all
}

func TestDamageToAnyFileCostsOnlyWhatWasThere(t *testing.T) {
	t.Parallel()
	const perSegment = 8*mib/fixtureBytes + 1
	last := fixtureBody(fixtureCount - 1)
	fresh := stoppedFixture(t)
	for _, kind := range []struct {
		pattern        string
		holding        []byte // the harm is where this is, or else in the middle
		flipped, whole int    // the most messages that a flip costs, and that the file holds
	}{
		{"queues/*/*.seg", nil, 1, perSegment},
		{"queues/*/*.segz", nil, 2, perSegment},
		{"queues/*/*.blob", nil, 1, 1},
		{"journal/*.jnl", last, 1, perSegment},
		{"checkpoint", nil, 0, 0},
	} {
		for name, harm := range harms {
			t.Run(filepath.Base(kind.pattern)+" "+name, func(t *testing.T) {
				dir := fresh(t)
				paths, _ := filepath.Glob(filepath.Join(dir, kind.pattern))
				path := paths[slices.IndexFunc(paths, func(path string) bool {
					data, _ := os.ReadFile(path)
					return bytes.Contains(data, kind.holding)
				})]
				edit(t, path, func(data []byte) []byte {
					if kind.holding != nil {
						return harm(data, bytes.Index(data, kind.holding))
					}
					return harm(data, len(data)/2)
				})
				blamed := path
				if name == "deleted" && kind.holding != nil {
					blamed = filepath.Dir(path) // the file before it, which may have been cut short instead
				}
				contains(t, "its check", exits(t, 1, "check", "--data-dir", dir), blamed)

				b := brokerOn(t, dir)
				b.start()
				got := b.connect().drainBacklog("backlog")
				b.stop()
				lost, most := len(fixtureBacklog())-len(got), kind.whole
				if name == "flipped" {
					most = kind.flipped
				}
				if lost > most || lost < min(most, 1) {
					t.Errorf("%d messages are lost; want at most %d", lost, most)
				}
				b.reported(blamed, name != "deleted" || blamed != path, strings.HasPrefix(kind.pattern, "queues"))
			})
		}
	}
}

// reported checks that all damage in the log is of one path.
func (b *broker) reported(path string, kept, ofQueue bool) {
	b.t.Helper()
	records := b.logged(damageMessage)
	equal(b.t, "it has logged damage", len(records) > 0, true)
	for _, record := range records {
		contains(b.t, "the file", fmt.Sprint(record["file"]), path)
		equal(b.t, "it names the queue", record["of"] == queueInVhost("backlog"), ofQueue)
		_, err := os.Stat(fmt.Sprint(record["kept"]))
		equal(b.t, "it is kept aside", err == nil, kept)
	}
}

func TestSalvageMakesDamagedDataSound(t *testing.T) {
	t.Parallel()
	dir := stoppedFixture(t)(t)
	for _, pattern := range []string{"queues/*/*.seg", "queues/*/*.blob", "checkpoint"} {
		paths, _ := filepath.Glob(filepath.Join(dir, pattern))
		edit(t, paths[0], func(data []byte) []byte { return harms["flipped"](data, len(data)/2) })
	}
	before := contents(t, dir)
	contains(t, "its check", exits(t, 1, "check", "--data-dir", dir), `(queue "backlog" in vhost "/")`)
	equal(t, "the files after a check", contents(t, dir), before)
	exits(t, 0, "check", "--salvage", "--data-dir", dir)
	contains(t, "the next check", exits(t, 0, "check", "--json", "--data-dir", dir), `"problems":[]`)
	kept, _ := os.ReadDir(filepath.Join(dir, "damaged"))
	equal(t, "files kept aside", len(kept), 3)

	b := brokerOn(t, dir)
	b.start()
	contains(t, "a check of a running broker", exits(t, 1, "check", "--data-dir", dir), "in use by another broker")
	c := b.connect()
	equal(t, "ready", c.inspect("backlog").Messages, len(fixtureBacklog())-2)
	equal(t, "messages", len(c.drainBacklog("backlog")), len(fixtureBacklog())-2)
	equal(t, "damage", len(b.logged(damageMessage)), 0)
}

func TestABadMetaDBIsRefusedUntilASalvageHasSavedTheMessages(t *testing.T) {
	t.Parallel()
	const pageBytes = 4096
	fresh := stoppedFixture(t)
	for name, harm := range map[string]struct {
		change func([]byte) []byte
		queue  string
	}{
		"a page of users": {func(data []byte) []byte {
			data[bytes.Index(data, []byte("monitoring"))&^(pageBytes-1)] ^= 0x10
			return data
		}, "backlog"},
		"truncated": {func(data []byte) []byte { return data[:pageBytes] }, "salvaged-"},
		"emptied":   {func(data []byte) []byte { return data[:0] }, "salvaged-"},
		"deleted":   {func([]byte) []byte { return nil }, "salvaged-"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := fresh(t)
			edit(t, filepath.Join(dir, "meta.db"), harm.change)
			before := contents(t, dir)
			failsNaming(t, "check --salvage", nil, serveArgs(dir))
			report := exits(t, 1, "check", "--data-dir", dir)
			equal(t, "the files", contents(t, dir), before)

			exits(t, 0, "check", "--salvage", "--data-dir", dir)
			exits(t, 0, "check", "--data-dir", dir)
			b, queue := brokerOn(t, dir), harm.queue
			if _, id, found := strings.Cut(report, fmt.Sprint(len(fixtureBacklog()), " messages belong to a queue that meta.db does not have; a salvage puts them in ")); found {
				queue = strings.Fields(id)[0]
			}
			contains(t, "the queue's name", queue, harm.queue)
			b.start()
			equal(t, "the backlog", b.connect().drainBacklog(queue), fixtureBacklog())
		})
	}
}

// A lost write-ahead log takes meta.db back in time, which SQLite cannot notice.
func TestALostWriteAheadLogIsReportedAndCostsNoMessage(t *testing.T) {
	t.Parallel()
	b := brokerOn(t, unpackFixture(t, latestFixture))
	must(t, errors.Join(os.Remove(filepath.Join(b.dir, "meta.db-wal")), os.Remove(filepath.Join(b.dir, "meta.db-shm"))))
	b.start()
	contains(t, "the log", b.logTail(), "the metadata is older than the stored messages")
	equal(t, "the backlog", b.connect().drainBacklog("backlog"), fixtureBacklog())
}

func TestDataOfANewerFormatIsRefusedByNameAndLeftUntouched(t *testing.T) {
	t.Parallel()
	fresh := stoppedFixture(t)
	for file, change := range map[string]func([]byte) []byte{
		"meta.db": func(data []byte) []byte { binary.BigEndian.PutUint32(data[60:], 99); return data },
		"checkpoint": func(data []byte) []byte {
			binary.LittleEndian.PutUint32(data[8:], 99)
			return binary.LittleEndian.AppendUint64(data[:len(data)-8], xxhash.Sum64(data[:len(data)-8]))
		},
	} {
		dir := fresh(t)
		edit(t, filepath.Join(dir, file), change)
		before := contents(t, dir)
		for _, args := range [][]string{serveArgs(dir), {"check", "--salvage", "--data-dir", dir}} {
			output := exits(t, 1, args...)
			for _, part := range []string{file, "written by a newer Leveret", "99"} {
				contains(t, "the error", output, part)
			}
		}
		equal(t, "the files are unchanged", maps.Equal(contents(t, dir), before), true)
	}
}

func TestASalvageThatIsCutShortCanBeRepeated(t *testing.T) {
	t.Parallel()
	dir := stoppedFixture(t)(t)
	obstacle := filepath.Join(dir, "spare")
	must(t, errors.Join(os.Remove(filepath.Join(dir, "meta.db")), os.Remove(obstacle), os.Mkdir(obstacle, 0o700)))
	exits(t, 1, "check", "--salvage", "--data-dir", dir)
	must(t, os.Remove(obstacle))
	exits(t, 0, "check", "--salvage", "--data-dir", dir)
	b := brokerOn(t, dir)
	b.start()
	b.connect().roundTrip()
}
