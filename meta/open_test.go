package meta

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// files returns the contents of the directory that holds path, by name. It
// leaves out the log's index, which SQLite rebuilds and any reader may write.
func files(t *testing.T, path string) map[string][]byte {
	t.Helper()
	dir := filepath.Dir(path)
	entries, err := os.ReadDir(dir)
	must(t, err)
	contents := make(map[string][]byte)
	for _, e := range entries {
		if !strings.HasSuffix(e.Name(), "-shm") {
			contents[e.Name()], err = os.ReadFile(filepath.Join(dir, e.Name()))
			must(t, err)
		}
	}
	return contents
}

// crashCopy copies an open database as a killed process would leave it.
func crashCopy(t *testing.T, path string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files(t, path) {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return filepath.Join(dir, filepath.Base(path))
}

func runSQL(t *testing.T, path, statements string) {
	t.Helper()
	c, err := connect(path, "mode=rwc")
	must(t, err)
	must(t, errors.Join(c.script(statements), c.close()))
}

func TestEachOpenCommitsANewEpoch(t *testing.T) {
	path := tempPath(t)
	equal(t, stored(t, path), &Topology{Epoch: 1})
	_, topology := mustOpen(t, path)
	equal(t, topology.Epoch, 2)
	equal(t, stored(t, crashCopy(t, path)).Epoch, 3)
}

func TestInterruptedFirstOpenLeavesANewDatabase(t *testing.T) {
	path := tempPath(t)
	must(t, createPrivate(path))
	equal(t, stored(t, path), &Topology{Epoch: 1})
}

func TestEveryCommitIsSyncedToTheLog(t *testing.T) {
	path := tempPath(t)
	for range 2 {
		c, _, err := open(path)
		must(t, err)
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2", "fullfsync": "1"} {
			var got string
			must(t, c.queryRow("PRAGMA "+pragma, &got))
			equal(t, pragma+"="+got, pragma+"="+want)
		}
		must(t, c.close())
	}
}

func TestOnlyTheOwnerCanReadTheFiles(t *testing.T) {
	path := tempPath(t)
	mustOpen(t, path)
	for _, name := range []string{path, path + "-wal"} {
		info, err := os.Stat(name)
		must(t, err)
		equal(t, info.Mode().Perm(), 0o600)
	}
}

func TestPathIsTakenLiterally(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"a b", "a?mode=memory", "a#b", "100%", "a%2Fb", "a&b+c", "file:x", ":memory:", "é"} {
		must(t, os.Mkdir(dir, 0o700))
		path := filepath.Join(dir, "meta.db")
		equal(t, update(t, path, putVHost(dir)).VHosts, vhosts(dir))
		if got := files(t, path); len(got) != 1 || len(got["meta.db"]) == 0 {
			t.Errorf("%s does not hold just the database", dir)
		}
	}
}

func TestLogIsFoundThroughASymlink(t *testing.T) {
	path, link := tempPath(t), tempPath(t)
	mustOpen(t, path, putVHost("/"))
	must(t, os.Symlink(crashCopy(t, path), link))
	equal(t, stored(t, link), &Topology{Epoch: 2, VHosts: vhosts("/")})
}

func TestMissingDirectoryIsAnError(t *testing.T) {
	if _, _, err := Open(filepath.Join(t.TempDir(), "missing", "meta.db")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want %v", err, fs.ErrNotExist)
	}
}

func TestRefusedFileIsLeftUntouched(t *testing.T) {
	const pageSize = 4096
	newer := fmt.Sprintf("PRAGMA user_version = %d", schemaVersion+1)

	// Each of these starts from a good database, and returns the path to open.
	edit := func(change func([]byte) []byte) func(*testing.T, string) string {
		return func(t *testing.T, path string) string {
			must(t, os.WriteFile(path, change(files(t, path)["meta.db"]), 0o600))
			return path
		}
	}
	run := func(statements string) func(*testing.T, string) string {
		return func(t *testing.T, path string) string {
			runSQL(t, path, statements)
			return path
		}
	}
	crashAfter := func(t *testing.T, path string, change Change) string {
		db, _ := mustOpen(t, path)
		must(t, commit(db, change))
		return crashCopy(t, path)
	}

	for name, tc := range map[string]struct {
		want  error
		spoil func(t *testing.T, path string) string
	}{
		"newer": {ErrNewer, run(newer)},
		"newer only in the log": {ErrNewer, func(t *testing.T, path string) string {
			return crashAfter(t, path, Change{}.then(newer))
		}},
		"another application's": {ErrForeign, run("PRAGMA application_id = 7; " + newer)},
		"unmarked SQLite": {ErrForeign, func(t *testing.T, _ string) string {
			return run("CREATE TABLE notes (text)")(t, tempPath(t))
		}},
		"text":           {ErrForeign, edit(func([]byte) []byte { return bytes.Repeat([]byte("text\n"), 1000) })},
		"one byte":       {ErrForeign, edit(func(b []byte) []byte { return b[:1] })},
		"version zeroed": {ErrDamaged, run("PRAGMA user_version = 0")},
		"truncated":      {ErrDamaged, edit(func(b []byte) []byte { return b[:2*pageSize] })},
		"page zeroed": {ErrDamaged, edit(func(b []byte) []byte {
			clear(b[len(b)-pageSize:])
			return b
		})},
		"only the log is left": {ErrDamaged, func(t *testing.T, path string) string {
			path = crashAfter(t, path, putVHost("v"))
			must(t, os.Remove(path))
			return path
		}},
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			stored(t, path)
			path = tc.spoil(t, path)
			before := files(t, path)

			db, _, err := Open(path)
			if err == nil {
				must(t, db.Close())
			}
			if !errors.Is(err, tc.want) || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %q, want %q in one line that names the file", err, tc.want)
			}
			if !maps.EqualFunc(files(t, path), before, bytes.Equal) {
				t.Error("the files were changed")
			}
		})
	}
}
