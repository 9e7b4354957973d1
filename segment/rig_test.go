package segment

import (
	"bytes"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience bounds a wait for something that must happen.
const patience = 20 * time.Second

// A failer is a *testing.T or a *rapid.T.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// A rig is a store on a file system in memory. Unless a test starts the worker,
// it does the worker's steps itself.
type rig struct {
	*Store
	t      failer
	fs     *vfstest.FS
	logged *transcript
	closed bool
}

type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (tr *transcript) Write(p []byte) (int, error) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.Write(p)
}

func (tr *transcript) String() string {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return tr.text.String()
}

func testConfig(fs *vfstest.FS, epoch uint64) Config {
	return Config{
		FS: fs, Dir: "/", Pool: new(buffer.Pool), Logger: slog.New(slog.DiscardHandler), Epoch: epoch,
		Deleted:      func(uint64) bool { return false },
		MemoryBudget: 1 << 20, JournalLimit: 128 << 10, GCMinRecords: 4, GCDeadRatio: 0.5, SegmentBytes: 2 << 10,
		OnProgress: func() {}, OnFailure: func(error) {},
	}
}

func openIdle(t failer, cfg Config) *rig {
	t.Helper()
	r := &rig{t: t, fs: cfg.FS.(*vfstest.FS), logged: new(transcript)}
	cfg.Logger = slog.New(slog.NewTextHandler(r.logged, nil))
	var err error
	r.Store, err = Open(cfg)
	must(t, err)
	return r
}

func openRig(t failer, cfg Config) *rig {
	t.Helper()
	r := openIdle(t, cfg)
	must(t, r.runPass(firstPass))
	r.started.Store(true)
	return r
}

func newRig(t *testing.T) *rig {
	t.Helper()
	r := openRig(t, testConfig(vfstest.New(), 1))
	t.Cleanup(r.close)
	return r
}

// restart opens the next run on a file system. The caller closes it.
func (r *rig) restart(fs *vfstest.FS) *rig {
	r.t.Helper()
	cfg := r.cfg
	cfg.FS, cfg.Epoch, cfg.Pool = fs, cfg.Epoch+1, new(buffer.Pool)
	return openRig(r.t, cfg)
}

// close stops the store, and checks that it holds nothing.
func (r *rig) close() {
	r.t.Helper()
	if r.closed {
		return
	}
	r.closed = true
	must(r.t, r.Close())
	if used, tails, files := r.cfg.Pool.UsedBytes(), r.tailBytes.Load(), r.fs.InUse(); used != 0 || tails != 0 || files != 0 {
		r.t.Fatalf("left in use: %d bytes of the pool, %d of tails, %d files", used, tails, files)
	}
}

func (r *rig) pass(kind passKind) {
	r.t.Helper()
	must(r.t, r.runPass(kind))
}

func (r *rig) files(dir string) (paths []string) {
	names, _ := r.fs.List(dir)
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths
}

// A queue uses a log the way that its owner should.
type queue struct {
	*Log
	rig    *rig
	loaded chan struct{}
}

func (r *rig) queue(id uint64, durable, synced bool) *queue {
	q := &queue{rig: r, loaded: make(chan struct{}, 1)}
	q.Log = r.Log(id, Owner{Mutex: new(sync.Mutex), Durable: durable, Synced: synced, OnLoaded: func() {
		select {
		case q.loaded <- struct{}{}:
		default:
		}
	}})
	return q
}

func (r *rig) durable(id uint64) *queue { return r.queue(id, true, false) }

func (q *queue) locked(do func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	do()
}

// bodyOf is the body of the message with a number, which is its envelope.
func bodyOf(number, size int) []byte {
	return bytes.Repeat([]byte{byte(number), byte(number >> 8), 0xA5}, size/3+1)[:size]
}

// publish appends one message to queues, and returns the batch for each.
func (r *rig) publish(number, size int, persistent bool, queues ...*queue) (batches []uint64) {
	var m Message
	m.Set(int64(number), persistent, le.AppendUint32(nil, uint32(number)), bodyOf(number, size), nil)
	if size > SharedBytes {
		m.Shared = r.cfg.Pool.Append(nil, m.Body)
		defer m.Shared.Release()
	}
	var logs []*Log
	for _, q := range queues {
		logs = append(logs, q.Log)
	}
	if slices.ContainsFunc(logs, func(l *Log) bool { return l.NeedsBlob(&m) }) {
		must(r.t, r.WriteBlob(&m, logs))
	}
	for _, q := range queues {
		q.locked(func() { batches = append(batches, q.Append(&m)) })
	}
	return batches
}

// fill appends persistent messages numbered from 0, and spills them.
func (q *queue) fill(count, size int) {
	for number := range count {
		q.rig.publish(number, size, true, q)
	}
	must(q.rig.t, q.spill(blobSources{}))
}

// await repeats a read until it need not wait for the disk, and reports whether
// it found a message.
func (q *queue) await(read func() Status) bool {
	for {
		var status Status
		q.locked(func() { status = read() })
		switch status {
		case Cold:
			select {
			case <-q.loaded:
			case <-time.After(patience):
				q.rig.t.Fatalf("log %d said Cold, and never called back", q.id)
			}
		case Unsynced:
			must(q.rig.t, q.rig.Flush())
		default:
			return status == Taken
		}
	}
}

// A delivery is a Record whose body has been checked.
type delivery struct {
	number, size int
	seq          uint64
	redelivered  bool
	count        uint32
}

func (q *queue) read(read func(*Batch) Status) (d delivery, ok bool) {
	var batch Batch
	defer batch.Release()
	if !q.await(func() Status { return read(&batch) }) {
		return d, false
	}
	r := batch.Last()
	d = delivery{int(le.Uint32(r.Envelope)), len(r.Body), r.Seq, r.Redelivered, r.Count}
	if !bytes.Equal(r.Body, bodyOf(d.number, d.size)) {
		q.rig.t.Fatalf("log %d: message %d has a wrong body", q.id, d.number)
	}
	return d, true
}

func (q *queue) take() (delivery, bool) { return q.read(q.Take) }

// takeAll takes messages as a consumer does, until the log says that it is drained.
func (q *queue) takeAll() (all []delivery) {
	for {
		var drained bool
		if q.locked(func() { drained = q.Drained() }); drained {
			return all
		}
		if d, ok := q.take(); ok {
			all = append(all, d)
		}
	}
}

func (q *queue) settle(deliveries ...delivery) {
	var ranges Ranges
	for _, d := range deliveries {
		ranges.Add(d.seq)
	}
	q.locked(func() { q.Settle(ranges) })
}

func (q *queue) wantReady(count, bytes int) {
	q.rig.t.Helper()
	var gotCount, gotBytes int
	q.locked(func() { gotCount, gotBytes = q.Ready(), q.ReadyBytes() })
	if gotCount != count || gotBytes != bytes {
		q.rig.t.Fatalf("log %d has %d ready, of %d bytes; want %d, of %d", q.id, gotCount, gotBytes, count, bytes)
	}
}

func numbers(deliveries []delivery) (all []int) {
	for _, d := range deliveries {
		all = append(all, d.number)
	}
	return all
}

// Flush waits until all that has been appended and settled is safe on disk.
func (s *Store) Flush() error { return s.journal.Flush() }
