package meta

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// smallCache limits SQLite's page cache to 512 KiB. After Open the database is
// only written, so the cache needs little more than the upper tree pages.
const smallCache = "PRAGMA cache_size = -512;"

// settings configure the writer's connection. Only macOS heeds fullfsync,
// where a plain fsync leaves data in the drive's cache. A short log is soon
// reused, and overwriting syncs faster than appending.
const settings = smallCache + `
	PRAGMA synchronous = FULL;
	PRAGMA fullfsync = ON;
	PRAGMA temp_store = MEMORY;
	PRAGMA wal_autocheckpoint = 256;
	PRAGMA journal_size_limit = 4194304;`

// Open opens the database at path, commits a new epoch, and returns what the
// database holds. If there is no database yet, it makes one. The directory must
// exist, and the caller must keep other brokers out of it.
//
// A file that is refused with [ErrForeign], [ErrNewer] or [ErrDamaged] is left
// as it was.
func Open(path string) (*DB, *Topology, error) { return openDB(path) }

// OpenUnsynced is Open for a database that nothing will read after a crash.
func OpenUnsynced(path string) (*DB, *Topology, error) {
	return openDB(path, "PRAGMA synchronous = OFF;")
}

func openDB(path string, overrides ...string) (*DB, *Topology, error) {
	c, topology, err := open(path, overrides...)
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", path, err)
	}
	return newDB(path, c), topology, nil
}

func open(path string, overrides ...string) (*conn, *Topology, error) {
	path, err := resolve(path)
	if err != nil {
		return nil, nil, err
	}
	version, err := inspect(path)
	if err != nil {
		return nil, nil, err
	}
	if err := createPrivate(path); err != nil {
		return nil, nil, err
	}
	c, err := connect(path, "mode=rw")
	if err != nil {
		return nil, nil, err
	}
	topology, err := startEpoch(c, version, settings+strings.Join(overrides, ""))
	if err != nil {
		return nil, nil, errors.Join(err, c.close())
	}
	return c, topology, nil
}

// resolve returns the path beside which SQLite will keep its log.
func resolve(path string) (string, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return filepath.Abs(path)
}

// createPrivate makes an empty file if there is none, so that password hashes
// do not get SQLite's world-readable default. The log inherits the mode.
func createPrivate(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return f.Close()
}

func startEpoch(c *conn, version int, pragmas string) (topology *Topology, err error) {
	if err := configure(c, pragmas); err != nil {
		return nil, err
	}
	err = c.transact(func() error {
		if err := migrate(c, version); err != nil {
			return err
		}
		if err := c.script("UPDATE epoch SET current = current + 1"); err != nil {
			return err
		}
		topology, err = load(c)
		return err
	})
	return topology, err
}

func configure(c *conn, pragmas string) error {
	if err := c.script(pragmas); err != nil {
		return err
	}
	var mode string
	if err := c.queryRow("PRAGMA journal_mode", &mode); err != nil || mode == "wal" {
		return err
	}
	// The switch to WAL writes only the header page. A rollback journal for
	// that would cost three more syncs, and a crash could leave it behind.
	if err := c.script("PRAGMA journal_mode = MEMORY"); err != nil {
		return err
	}
	if err := c.queryRow("PRAGMA journal_mode = WAL", &mode); err != nil || mode == "wal" {
		return err
	}
	return errors.New("the file system does not support SQLite's write-ahead log")
}
