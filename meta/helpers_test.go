package meta

import (
	"path/filepath"
	"reflect"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func tempPath(tb testing.TB) string { return filepath.Join(tb.TempDir(), "meta.db") }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, got, want T) {
	tb.Helper()
	if !reflect.DeepEqual(got, want) {
		tb.Fatalf("\n got %#v\nwant %#v", got, want)
	}
}

// mustOpen returns what the database held before the seed was committed.
func mustOpen(tb testing.TB, path string, seed ...Change) (*DB, *Topology) {
	tb.Helper()
	db, topology, err := Open(path)
	must(tb, err)
	tb.Cleanup(func() { _ = db.Close() })
	must(tb, commit(db, seed...))
	return db, topology
}

// commit submits changes and waits for the outcome.
func commit(db *DB, changes ...Change) error {
	outcome := make(chan error)
	db.Submit(func(err error) { outcome <- err }, changes...)
	return <-outcome
}

// stored returns what the database at path holds.
func stored(tb testing.TB, path string) *Topology {
	tb.Helper()
	db, topology := mustOpen(tb, path)
	must(tb, db.Close())
	return topology
}

// update commits changes to the database at path, and returns what it holds
// when it is next opened.
func update(tb testing.TB, path string, changes ...Change) *Topology {
	tb.Helper()
	db, _ := mustOpen(tb, path)
	must(tb, commit(db, changes...))
	must(tb, db.Close())
	return stored(tb, path)
}

func putVHost(name string) Change { return PutVHost(VHost{Name: name}) }

func vhosts(names ...string) (list []VHost) {
	for _, name := range names {
		list = append(list, VHost{Name: name})
	}
	return list
}
