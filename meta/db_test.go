package meta

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// holdWriter keeps the writer in a callback until release is called, so that
// all calls to Submit before then gather into one batch.
func holdWriter(db *DB) (release func()) {
	held, released := make(chan struct{}), make(chan struct{})
	db.Submit(func(error) {
		close(held)
		<-released
	})
	<-held
	return func() { close(released) }
}

func TestCallsCommitAndFinishInOrder(t *testing.T) {
	path := tempPath(t)
	db, _ := mustOpen(t, path)

	// Each call deletes the queue of the one before, so any two that swapped
	// places would leave a queue behind.
	var (
		mu        sync.Mutex
		wg        sync.WaitGroup
		submitted []uint64
		finished  []uint64
	)
	for range 4 {
		wg.Go(func() {
			for range 100 {
				mu.Lock()
				id := uint64(len(submitted) + 1)
				submitted = append(submitted, id)
				db.Submit(func(error) { finished = append(finished, id) }, PutQueue(Queue{ID: id}), DeleteQueue(id-1))
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	must(t, db.Close())
	equal(t, finished, submitted)
	equal(t, stored(t, path).Queues, []Queue{{ID: 400}})
}

func TestChangeSurvivesACrashOnceDone(t *testing.T) {
	path := tempPath(t)
	db, _ := mustOpen(t, path)
	must(t, commit(db, putVHost("v")))
	equal(t, stored(t, crashCopy(t, path)).VHosts, vhosts("v"))
}

func TestGatheredCallsShareOneCommit(t *testing.T) {
	path := tempPath(t)
	db, _ := mustOpen(t, path)
	logGrowth := func(first, last uint64) int64 {
		before, err := fileSize(path + "-wal")
		must(t, err)
		release := holdWriter(db)
		for id := first; id <= last; id++ {
			db.Submit(nil, PutQueue(Queue{ID: id}))
		}
		release()
		must(t, commit(db))
		after, err := fileSize(path + "-wal")
		must(t, err)
		return after - before
	}
	equal(t, logGrowth(1, 50), logGrowth(51, 51))
}

func TestDoneMayCallSubmit(t *testing.T) {
	path := tempPath(t)
	db, _ := mustOpen(t, path)
	outcome := make(chan error)
	db.Submit(func(error) {
		db.Submit(func(err error) { outcome <- err }, putVHost("b"))
	}, putVHost("a"))
	must(t, <-outcome)
	must(t, db.Close())
	equal(t, stored(t, path).VHosts, vhosts("a", "b"))
}

func TestCloseCommitsWhatWasSubmitted(t *testing.T) {
	path := tempPath(t)
	db, _ := mustOpen(t, path)
	db.Submit(nil, putVHost("v"))
	must(t, db.Close())
	must(t, db.Close())
	equal(t, stored(t, path).VHosts, vhosts("v"))
}

func TestSubmitAfterCloseFailsOnAnotherGoroutine(t *testing.T) {
	db, _ := mustOpen(t, tempPath(t))
	must(t, db.Close())
	db.Submit(nil, putVHost("v"))
	// commit would deadlock if its callback ran inside Submit.
	equal(t, commit(db, putVHost("v")), ErrClosed)
}

func TestFailedCommitStoresNothingAndFailsAllLaterOnes(t *testing.T) {
	const smallDisk = "PRAGMA max_page_count = 50"
	for name, bad := range map[string]Change{
		"reused id":       PutQueue(Queue{ID: 1}),
		"id out of range": PutQueue(Queue{ID: 1 << 63}),
		"disk full":       PutQueue(Queue{ID: 2, Arguments: bytes.Repeat([]byte{1}, 1<<20)}),
	} {
		t.Run(name, func(t *testing.T) {
			path := tempPath(t)
			db, _ := mustOpen(t, path)
			must(t, commit(db, Change{}.then(smallDisk), PutQueue(Queue{ID: 1})))

			first := commit(db, putVHost("same call"), bad)
			if first == nil || !strings.Contains(first.Error(), path) {
				t.Fatalf("got %v, want an error that names the file", first)
			}
			for _, err := range []error{commit(db, putVHost("later")), commit(db), db.Close()} {
				if !errors.Is(err, first) {
					t.Errorf("got %v, want %v", err, first)
				}
			}
			equal(t, stored(t, path), &Topology{Epoch: 2, LastQueueID: 1, Queues: []Queue{{ID: 1}}})
		})
	}
}

func TestEveryCallThatRacesWithCloseIsAnswered(t *testing.T) {
	path := tempPath(t)
	db, _ := mustOpen(t, path)
	var (
		wg                sync.WaitGroup
		lastID, committed atomic.Uint64
	)
	for range 4 {
		wg.Go(func() {
			for commit(db, PutQueue(Queue{ID: lastID.Add(1)})) == nil {
				committed.Add(1)
			}
		})
	}
	must(t, commit(db, putVHost("v")))
	must(t, db.Close())
	wg.Wait()
	equal(t, uint64(len(stored(t, path).Queues)), committed.Load())
}
