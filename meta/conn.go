package meta

import (
	"context"
	"database/sql"
	"errors"
	"net/url"

	_ "modernc.org/sqlite" // registers the driver
)

// conn is a single SQLite connection, for one goroutine at a time. It is held
// out of database/sql's pool, which could replace it and so lose its settings.
type conn struct {
	pool     *sql.DB
	sql      *sql.Conn
	prepared map[string]*sql.Stmt // by query
}

// connect opens the file at an absolute path, with SQLite's URI parameters.
func connect(path, parameters string) (*conn, error) {
	uri := url.URL{Scheme: "file", Path: path, RawQuery: parameters + "&_pragma=busy_timeout(5000)"}
	pool, err := sql.Open("sqlite", uri.String())
	if err != nil {
		return nil, err
	}
	c, err := pool.Conn(context.Background())
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return &conn{pool: pool, sql: c, prepared: make(map[string]*sql.Stmt)}, nil
}

func (c *conn) close() error {
	var errs []error
	for _, stmt := range c.prepared {
		errs = append(errs, stmt.Close())
	}
	return errors.Join(append(errs, c.sql.Close(), c.pool.Close())...)
}

// script runs statements that are needed only once.
func (c *conn) script(statements string) error {
	_, err := c.sql.ExecContext(context.Background(), statements)
	return err
}

// exec runs one statement, which it prepares on first use.
func (c *conn) exec(query string, args ...any) error {
	stmt, err := c.prepare(query) //nolint:sqlclosecheck // closed with the connection
	if err != nil {
		return err
	}
	_, err = stmt.Exec(args...)
	return err
}

// prepare returns a statement that stays open until the connection closes.
func (c *conn) prepare(query string) (*sql.Stmt, error) {
	if stmt, ok := c.prepared[query]; ok {
		return stmt, nil
	}
	stmt, err := c.sql.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	c.prepared[query] = stmt
	return stmt, nil
}

func (c *conn) apply(changes []Change) error {
	for _, change := range changes {
		for _, s := range change.statements {
			if err := c.exec(s.query, s.args...); err != nil {
				return err
			}
		}
	}
	return nil
}

// transact commits all that body does, or none of it. It does without sql.Tx,
// which would prepare each statement again for every transaction.
func (c *conn) transact(body func() error) error {
	if err := c.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	err := body()
	if err == nil {
		err = c.exec("COMMIT")
	}
	if err != nil {
		// This fails if SQLite has rolled back already, as after an I/O error.
		_ = c.exec("ROLLBACK")
	}
	return err
}

// queryRow scans the first row of a query into dest.
func (c *conn) queryRow(query string, dest ...any) error {
	return c.sql.QueryRowContext(context.Background(), query).Scan(dest...)
}

// queryEach scans each row of a query into dest, and then calls use.
func (c *conn) queryEach(query string, dest []any, use func()) error {
	rows, err := c.sql.QueryContext(context.Background(), query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		use()
	}
	return rows.Err()
}
