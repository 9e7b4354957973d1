package meta

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

// The reasons for which Open refuses a file.
var (
	ErrForeign = errors.New("not a Leveret database")
	ErrNewer   = errors.New("written by a newer Leveret")
	ErrDamaged = errors.New("database is damaged")
)

// inspect returns the schema version of the database at path, which is 0 if it
// is missing or empty, or else the reason to refuse it.
func inspect(path string) (version int, err error) {
	c, err := connectReadOnly(path)
	if c == nil {
		return 0, err
	}
	version, err = check(c)
	return version, errors.Join(classify(err), c.close())
}

// connectReadOnly returns nil for a database that is missing or empty. It writes to
// neither the database nor its log. A writable connection would: even one that only
// reads folds the log into the database when it closes.
func connectReadOnly(path string) (*conn, error) {
	size, err := fileSize(path)
	if err != nil {
		return nil, err
	}
	logSize, err := fileSize(path + "-wal")
	if err != nil {
		return nil, err
	}

	parameters := "mode=ro"
	switch {
	case size == 0 && logSize == 0:
		return nil, nil
	case size == 0:
		// SQLite would delete the log and start afresh.
		return nil, fmt.Errorf("%w: it is missing or empty, but its -wal file is not", ErrDamaged)
	case size == 1:
		// SQLite would take it for empty, and overwrite it.
		return nil, ErrForeign
	case logSize == 0:
		// Otherwise SQLite would leave an empty log and its index behind.
		parameters += "&immutable=1"
	}

	c, err := connect(path, parameters)
	return c, classify(err)
}

func check(c *conn) (version int, err error) {
	var id, objects int
	if err := c.queryRow("PRAGMA application_id", &id); err != nil {
		return 0, err
	}
	if err := c.queryRow("PRAGMA user_version", &version); err != nil {
		return 0, err
	}
	if id == applicationID && version > schemaVersion {
		return 0, fmt.Errorf("%w: its schema version is %d, and this build reads up to %d", ErrNewer, version, schemaVersion)
	}

	if err := c.queryRow("SELECT count(*) FROM sqlite_schema", &objects); err != nil {
		return 0, err
	}
	switch {
	case id == 0 && version == 0 && objects == 0:
		// The first Open was interrupted before its commit.
		return 0, nil
	case id != applicationID:
		return 0, ErrForeign
	case version < 1:
		return 0, fmt.Errorf("%w: its schema version is %d", ErrDamaged, version)
	}

	if err := c.script(smallCache); err != nil {
		return 0, err
	}
	var verdict string
	if err := c.queryRow("PRAGMA quick_check(1)", &verdict); err != nil {
		return 0, err
	}
	if verdict != "ok" {
		return 0, fmt.Errorf("%w: %s", ErrDamaged, strings.ReplaceAll(verdict, "\n", " "))
	}
	return version, nil
}

// classify gives SQLite's complaints about a file their kind.
func classify(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		switch primaryCode := e.Code() & 0xff; primaryCode {
		case sqlite3.SQLITE_NOTADB:
			return fmt.Errorf("%w: %w", ErrForeign, err)
		case sqlite3.SQLITE_FULL:
			return fmt.Errorf("%w: %w", syscall.ENOSPC, err)
		case sqlite3.SQLITE_CORRUPT:
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return err
}

// fileSize returns 0 for a file that does not exist.
func fileSize(path string) (int64, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return 0, nil
	case err != nil:
		return 0, err
	case !info.Mode().IsRegular():
		return 0, fmt.Errorf("%w: it is not a regular file", ErrForeign)
	}
	return info.Size(), nil
}
