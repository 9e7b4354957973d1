// Package meta keeps the broker's durable topology and its users in a SQLite
// database. It knows nothing of messages, and enforces no rule of messaging.
//
// The database is read once, by [Open]. From then on the broker's memory is
// the truth, and the broker submits each change of it, in the order in which
// it made them, to be committed in the background.
package meta

import (
	"errors"
	"fmt"
	"sync"
)

// ErrClosed is the outcome of a Submit that came after Close.
var ErrClosed = errors.New("metadata database is closed")

// DB is an open database. It is safe for concurrent use.
type DB struct {
	// Intercept, if it is set before the first Submit, runs in place of each commit.
	// It may repeat one that has failed with ENOSPC, which has changed nothing.
	Intercept func(commit func() error) error

	path string

	// These belong to the writer goroutine until stopped is closed.
	conn    *conn
	err     error // from the first commit that failed, or else from closing
	stopped chan struct{}

	// mu guards the fields below. It is never held across I/O or a callback.
	mu      sync.Mutex
	wake    sync.Cond // signals a change of pending or closed
	pending batch
	closed  bool
}

// batch is the calls to Submit that share one transaction.
type batch struct {
	changes []Change
	done    []func(error)
}

func (b *batch) empty() bool { return len(b.changes) == 0 && len(b.done) == 0 }

func newDB(path string, c *conn) *DB {
	db := &DB{path: path, conn: c, stopped: make(chan struct{})}
	db.wake.L = &db.mu
	go db.write()
	return db
}

// Submit queues changes to be committed, all or none, after those of every
// earlier call. It never blocks and never calls done itself, so the caller may
// hold locks. With no changes, it only waits for the earlier calls.
//
// Once the commit is synced or has failed, done is called, unless it is nil.
// These calls come in order, from the writer goroutine. They may call Submit,
// but not Close, and they hold up the next commit while they run.
//
// After a commit has failed, every later call gets the same error, because a
// sync that succeeds after a failed one proves nothing. After Close, done gets
// [ErrClosed] on a goroutine of its own.
func (db *DB) Submit(done func(error), changes ...Change) {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		if done != nil {
			go done(ErrClosed)
		}
		return
	}
	db.pending.changes = append(db.pending.changes, changes...)
	if done != nil {
		db.pending.done = append(db.pending.done, done)
	}
	db.wake.Signal()
}

// Close commits what has been submitted, waits for its callbacks and closes
// the file. It returns the error of any commit that failed, now or earlier.
// It may be called more than once.
func (db *DB) Close() error {
	db.mu.Lock()
	db.closed = true
	db.wake.Signal()
	db.mu.Unlock()

	<-db.stopped
	return db.err
}

// write is the writer goroutine.
func (db *DB) write() {
	defer close(db.stopped)
	for b := db.nextBatch(); !b.empty(); b = db.nextBatch() {
		if db.err == nil && len(b.changes) > 0 {
			if err := db.commit(b.changes); err != nil {
				db.err = fmt.Errorf("commit to %s: %w", db.path, err)
			}
		}
		for _, done := range b.done {
			done(db.err)
		}
	}
	if err := db.conn.close(); err != nil && db.err == nil {
		db.err = fmt.Errorf("close %s: %w", db.path, err)
	}
}

func (db *DB) commit(changes []Change) error {
	commit := func() error { return classify(db.conn.transact(func() error { return db.conn.apply(changes) })) }
	if db.Intercept != nil {
		return db.Intercept(commit)
	}
	return commit()
}

// nextBatch waits for work and takes all that has gathered. The batch is empty
// once the database is closed and nothing is left.
func (db *DB) nextBatch() batch {
	db.mu.Lock()
	defer db.mu.Unlock()
	for db.pending.empty() && !db.closed {
		db.wake.Wait()
	}
	b := db.pending
	db.pending = batch{}
	return b
}
