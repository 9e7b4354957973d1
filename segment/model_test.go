package segment

import (
	"errors"
	"flag"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

// check runs a property from a fixed seed, unless -rapid.seed gives another.
func check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		must(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}

func TestStoreMatchesItsModelThroughRestartsAndPowerCuts(t *testing.T) {
	check(t, func(t *rapid.T) {
		m := &model{tombstones: map[uint64]bool{}, fs: vfstest.New()}
		m.segmentBytes = rapid.SampledFrom([]int{512, 4 << 10, 256 << 10}).Draw(t, "segment bytes")
		m.queues = []*modelQueue{{id: 1, durable: true}, {id: 2, durable: true, synced: true}, {id: 3}}
		m.lastID = 3
		m.open(t)
		defer func() {
			if !m.rig.closed {
				_ = m.rig.Close()
			}
		}()
		t.Repeat(map[string]func(*rapid.T){
			"": m.compare, "append": m.append, "append more": m.append, "take": m.take, "take more": m.take,
			"peek": m.peek, "fetch": m.fetch, "settle": m.settle, "settle more": m.settle, "return": m.giveBack,
			"count": m.count, "drop": m.drop, "spill": m.spill, "work": m.work, "flush": m.flush,
			"browse": m.browse, "compress": m.compress, "back up": m.backUp, "make holes": m.makeHoles, "reopen": m.reopen, "crash": m.crash,
		})
		m.drain(t)
	})
}

type modelMessage struct {
	delivery
	held, taken bool   // taken is whether it has ever been
	batch       uint64 // that makes it safe; 0 if it is transient
	safeCount   uint32
	settledIn   uint64
}

type modelQueue struct {
	*queue
	id              uint64
	durable, synced bool
	live, settled   []*modelMessage
}

func (q *modelQueue) where(held bool) []*modelMessage {
	return slices.DeleteFunc(slices.Clone(q.live), func(m *modelMessage) bool { return m.held != held })
}

func (q *modelQueue) bury(dead []*modelMessage) {
	for _, m := range dead {
		q.locked(func() { m.settledIn = q.LastBatch() })
	}
	q.settled = append(q.settled, dead...)
	q.live = slices.DeleteFunc(q.live, func(m *modelMessage) bool { return slices.Contains(dead, m) })
}

type model struct {
	rig           *rig
	fs            *vfstest.FS
	queues        []*modelQueue
	tombstones    map[uint64]bool
	epoch, lastID uint64
	published     int
	segmentBytes  int
}

func (m *model) config(fs *vfstest.FS) Config {
	m.epoch++
	cfg := testConfig(fs, m.epoch)
	cfg.SegmentBytes, cfg.Deleted = m.segmentBytes, func(id uint64) bool { return m.tombstones[id] }
	return cfg
}

func (m *model) open(t *rapid.T) {
	m.rig = openIdle(t, m.config(m.fs))
	for _, q := range m.queues {
		q.queue, q.settled = m.rig.queue(q.id, q.durable, q.synced), nil
	}
	for _, id := range m.rig.Recovered() {
		if m.tombstones[id] {
			m.delete(m.rig.durable(id))
		} else if !slices.ContainsFunc(m.queues, func(q *modelQueue) bool { return q.id == id }) {
			t.Fatalf("log %d is back after its tombstone was cleared", id)
		}
	}
	m.rig.pass(firstPass)
	m.rig.started.Store(true)
}

func (m *model) delete(q *queue) {
	m.tombstones[q.id] = true
	q.locked(func() { q.Delete(func() { delete(m.tombstones, q.id) }) })
}

func (m *model) pick(t *rapid.T) *modelQueue {
	return m.queues[rapid.IntRange(0, len(m.queues)-1).Draw(t, "queue")]
}

// pickHeld returns some of a queue's held messages, in any order.
func (m *model) pickHeld(t *rapid.T) (*modelQueue, []*modelMessage) {
	q := m.pick(t)
	held := q.where(true)
	if len(held) == 0 {
		return q, nil
	}
	if rapid.Bool().Draw(t, "shuffle") {
		held = rapid.Permutation(held).Draw(t, "order")
	}
	spared := rapid.IntRange(0, len(held)-1).Draw(t, "spared")
	if rapid.Bool().Draw(t, "spare the first") {
		return q, held[spared:]
	}
	return q, held[:len(held)-spared]
}

func rangesOf(messages []*modelMessage) (ranges Ranges, bytes int) {
	for _, m := range messages {
		ranges.Add(m.seq)
		bytes += m.size
	}
	return ranges, bytes
}

func (m *model) compare(t *rapid.T) {
	for _, q := range m.queues {
		ready := q.where(false)
		_, bytes := rangesOf(ready)
		q.wantReady(len(ready), bytes)
	}
	if logged := m.rig.logged.String(); strings.Contains(logged, "level=ERROR") {
		t.Fatalf("damage was reported:\n%s", logged)
	}
}

func (m *model) append(t *rapid.T) {
	targets := m.queues
	if rapid.Bool().Draw(t, "to one") {
		targets = []*modelQueue{m.pick(t)}
	}
	var queues []*queue
	for _, q := range targets {
		queues = append(queues, q.queue)
	}
	if rapid.Bool().Draw(t, "leave a gap") {
		other := m.pick(t)
		queues[0].locked(func() { queues[0].Follow(other.Log) })
	}
	size := rapid.SampledFrom([]int{40, 0, 100, 7, 300, 3000, 60, 20, SharedBytes + 1, BlobBytes + 1, 150, 80}).Draw(t, "size")
	count := 1
	if size < SharedBytes {
		count = rapid.IntRange(1, 40).Draw(t, "count")
	}
	transient := rapid.Uint64().Draw(t, "transient")
	for i := range count {
		m.published++
		for j, batch := range m.rig.publish(m.published, size, transient>>i&1 == 0, queues...) {
			q := targets[j]
			if safe := q.durable && (q.synced || transient>>i&1 == 0); safe != (batch != 0) {
				t.Fatalf("log %d returned batch %d", q.id, batch)
			}
			q.live = append(q.live, &modelMessage{delivery: delivery{number: m.published, size: size, seq: q.next - 1}, batch: batch})
		}
	}
}

func (m *model) takeFrom(t *rapid.T, q *modelQueue, count int) {
	ready := q.where(false)
	for _, want := range ready[:min(count, len(ready))] {
		if got, ok := q.take(); !ok || got != want.delivery {
			t.Fatalf("log %d gave %+v, %v; want %+v", q.id, got, ok, want.delivery)
		}
		if q.synced && want.batch > m.rig.Synced() {
			t.Fatalf("a synced log gave message %d before it was safe", want.number)
		}
		want.held, want.taken = true, true
	}
	if count > len(ready) {
		if got, ok := q.take(); ok {
			t.Fatalf("log %d should be empty, but gave %+v", q.id, got)
		}
	}
}

func (m *model) take(t *rapid.T) { m.takeFrom(t, m.pick(t), 61-rapid.IntRange(1, 60).Draw(t, "fewer")) }

func (m *model) peek(t *rapid.T) {
	q, accept := m.pick(t), rapid.Bool().Draw(t, "accept")
	var seen Head
	took := q.await(func() Status {
		_, status := q.Peek(func(h Head) bool { seen = h; return accept })
		return status
	})
	ready := q.where(false)
	if took != (accept && len(ready) > 0) || len(ready) > 0 && (seen.Seq != ready[0].seq || seen.Time != int64(ready[0].number)) {
		t.Fatalf("log %d showed %+v, and took it: %v", q.id, seen, took)
	}
	if took {
		ready[0].held, ready[0].taken = true, true
	}
}

func (m *model) browse(t *rapid.T) {
	q, from := m.pick(t), uint64(0)
	for _, want := range q.where(false) {
		if got, ok := q.read(func(b *Batch) Status { return q.Browse(from, b) }); !ok || got != want.delivery {
			t.Fatalf("log %d showed %+v, %v; want %+v", q.id, got, ok, want.delivery)
		}
		from = want.seq + 1
	}
	if got, ok := q.read(func(b *Batch) Status { return q.Browse(from, b) }); ok {
		t.Fatalf("log %d showed %+v past its end", q.id, got)
	}
}

func (m *model) compress(t *rapid.T) {
	m.append(t)
	for _, q := range m.queues {
		must(t, q.spill(blobSources{}))
	}
	m.rig.lookAround() // so that no cursor seems to be moving
	m.rig.compressAll()
}

// backUp expects a snapshot to hold just what is live, also after more work.
func (m *model) backUp(t *rapid.T) {
	sn, err := m.rig.Snapshot()
	must(t, err)
	defer sn.Close()
	want := make(map[uint64][]int)
	for _, q := range m.queues {
		for _, msg := range q.live {
			if msg.batch != 0 {
				want[q.id] = append(want[q.id], msg.number)
			}
		}
	}
	m.makeHoles(t)
	m.rig.pass(firstPass)
	r := openRig(t, m.config(unarchive(t, sn)))
	defer r.close()
	for _, q := range m.queues[:2] {
		if got := numbers(r.durable(q.id).takeAll()); !slices.Equal(got, want[q.id]) {
			t.Fatalf("the copy of log %d has %v; want %v", q.id, got, want[q.id])
		}
	}
}

// wantRebuilt loses the checkpoint of a copy, perhaps with a crash in the rebuild. That
// may bring settled messages back, and must lose no other.
func (m *model) wantRebuilt(t *rapid.T) {
	fs := m.fs.PowerCutLosing(func(string) bool { return false }) // the survivors are now safe
	must(t, errors.Join(fs.RemoveAll("/"+checkpointFile), fs.Sync("/")))
	fs = interrupt(t, fs, func() {}, func() { openIdle(t, m.config(fs)).close() })
	r := openRig(t, m.config(fs))
	defer r.close()
	for _, q := range m.queues {
		got := numbers(r.queue(q.id, q.durable, q.synced).takeAll())
		if !slices.IsSorted(got) || len(slices.Compact(slices.Clone(got))) < len(got) {
			t.Fatalf("rebuilt, log %d has %v", q.id, got)
		}
		for _, msg := range q.live {
			if !slices.Contains(got, msg.number) {
				t.Fatalf("rebuilt, log %d lost %+v", q.id, *msg)
			}
		}
	}
}

func (m *model) fetch(t *rapid.T) {
	q, held := m.pickHeld(t)
	for _, want := range held {
		got, ok := q.read(func(b *Batch) Status { return q.Fetch(want.seq, b) })
		if got.redelivered = want.redelivered; !ok || got != want.delivery {
			t.Fatalf("log %d fetched %+v, %v; want %+v", q.id, got, ok, want.delivery)
		}
	}
}

func (m *model) settle(t *rapid.T) {
	q, held := m.pickHeld(t)
	ranges, _ := rangesOf(held)
	q.locked(func() { q.Settle(ranges) })
	q.bury(held)
}

// makeHoles settles scattered messages that are on disk, which single steps seldom do.
func (m *model) makeHoles(t *rapid.T) {
	m.append(t)
	step := rapid.IntRange(2, 6).Draw(t, "step")
	most := rapid.Bool().Draw(t, "most")
	for _, q := range m.queues {
		must(t, q.spill(blobSources{}))
		m.takeFrom(t, q, len(q.where(false))*step/6)
		holes := slices.DeleteFunc(q.where(true), func(msg *modelMessage) bool { return (msg.number%step == 0) == most })
		ranges, _ := rangesOf(holes)
		q.locked(func() { q.Settle(ranges) })
		q.bury(holes)
	}
	if rapid.Bool().Draw(t, "work") {
		m.work(t)
	}
}

func (m *model) giveBack(t *rapid.T) {
	q, held := m.pickHeld(t)
	delivered := rapid.Bool().Draw(t, "delivered")
	ranges, bytes := rangesOf(held)
	q.locked(func() { q.Return(ranges, bytes, delivered) })
	for _, msg := range held {
		msg.held, msg.redelivered = false, msg.redelivered || delivered
	}
}

func (m *model) count(t *rapid.T) {
	q, held := m.pickHeld(t)
	for _, msg := range held {
		msg.count++
		q.locked(func() { q.SetCount(msg.seq, msg.count) })
	}
}

// drop purges a queue, or deletes and replaces it.
func (m *model) drop(t *rapid.T) {
	q := m.pick(t)
	if rapid.IntRange(0, 3).Draw(t, "how") == 3 {
		m.delete(q.queue)
		m.lastID++
		q.id, q.queue, q.live, q.settled = m.lastID, m.rig.queue(m.lastID, q.durable, q.synced), nil, nil
		return
	}
	var purged int
	q.locked(func() { purged = q.Purge() })
	ready := q.where(false)
	if purged != len(ready) {
		t.Fatalf("log %d purged %d; want %d", q.id, purged, len(ready))
	}
	q.bury(ready)
}

func (m *model) spill(t *rapid.T) { must(t, m.pick(t).spill(blobSources{})) }

func (m *model) work(t *rapid.T) {
	must(t, m.rig.maintain(true))
	if rapid.Bool().Draw(t, "checkpoint") {
		m.rig.pass(firstPass)
	}
}

func (m *model) flush(t *rapid.T) {
	must(t, m.rig.Flush())
	for _, q := range m.queues {
		for _, msg := range q.live {
			msg.safeCount = msg.count
		}
	}
}

func (m *model) reopen(t *rapid.T) {
	m.flush(t)
	m.rig.close()
	for _, q := range m.queues {
		q.live = slices.DeleteFunc(q.live, func(msg *modelMessage) bool { return msg.batch == 0 })
		for _, msg := range q.live {
			msg.held, msg.redelivered = false, msg.redelivered || msg.taken
		}
	}
	m.fs = m.fs.PowerCut(rapid.Uint64().Draw(t, "seed"))
	m.open(t)
}

// interrupt runs work, and returns what a kill or a power cut leaves at some call in it.
func interrupt(t *rapid.T, fs *vfstest.FS, at func(), work func()) (left *vfstest.FS) {
	calls, kill, seed := rapid.IntRange(0, 40).Draw(t, "calls"), rapid.Bool().Draw(t, "kill"), rapid.Uint64().Draw(t, "seed")
	var mu sync.Mutex
	strike := func() {
		if at(); kill {
			left = fs.Clone()
		} else {
			left = fs.PowerCut(seed)
		}
	}
	fs.SetHook(func(string, string) error {
		mu.Lock()
		defer mu.Unlock()
		if calls--; calls == -1 {
			strike()
		}
		return nil
	})
	work()
	if left == nil {
		strike()
	}
	return left
}

func (m *model) crash(t *rapid.T) {
	// A tombstone that is cleared after the crash must not count as cleared.
	var tombstones []uint64
	for id := range m.tombstones {
		tombstones = append(tombstones, id)
	}
	var synced uint64
	m.fs = interrupt(t, m.fs, func() { synced = m.rig.Synced() }, func() {
		must(t, m.rig.maintain(true))
		m.rig.pass(firstPass)
		m.rig.started.Store(false)
		m.rig.close()
	})
	for _, id := range tombstones {
		m.tombstones[id] = true
	}
	if rapid.Bool().Draw(t, "again during recovery") {
		m.fs = interrupt(t, m.fs, func() {}, func() {
			r := openRig(t, m.config(m.fs))
			r.started.Store(false)
			r.close()
		})
	}
	m.learnSurvivors(t, synced)
	m.wantRebuilt(t)
	m.open(t)
}

// learnSurvivors drains a copy of the store, to see which unsynced changes were kept.
func (m *model) learnSurvivors(t *rapid.T, synced uint64) {
	r := openRig(t, m.config(m.fs.Clone()))
	defer r.close()
	for _, q := range m.queues {
		found := r.queue(q.id, q.durable, q.synced).takeAll()
		known := slices.Concat(q.live, q.settled)
		slices.SortFunc(known, func(a, b *modelMessage) int { return a.number - b.number })
		q.live = nil
		for _, msg := range known {
			if len(found) == 0 || found[0].number != msg.number {
				if msg.batch != 0 && msg.batch <= synced && msg.settledIn == 0 {
					t.Fatalf("log %d lost %+v", q.id, *msg)
				}
				continue
			}
			if msg.batch == 0 || msg.settledIn != 0 && msg.settledIn <= synced {
				t.Fatalf("log %d brought back %+v", q.id, *msg)
			}
			got := found[0]
			if got.count < msg.safeCount || got.count > msg.count {
				t.Fatalf("log %d has count %d for %+v", q.id, got.count, *msg)
			}
			msg.held, msg.redelivered, msg.settledIn, msg.batch, msg.count = false, true, 0, 1, got.count
			q.live, found = append(q.live, msg), found[1:]
		}
		if len(found) > 0 {
			t.Fatalf("log %d has %+v, which is unknown or out of order", q.id, found[0])
		}
	}
}

// drain settles everything, after which no log may hold memory or a file.
func (m *model) drain(t *rapid.T) {
	for _, q := range m.queues {
		m.takeFrom(t, q, len(q.live)+1)
		ranges, _ := rangesOf(q.live)
		q.locked(func() { q.Settle(ranges) })
	}
	must(t, m.rig.maintain(true))
	for _, q := range m.queues {
		if files := m.rig.files(q.dir()); len(files) > 0 {
			t.Fatalf("an empty log has the files %v", files)
		}
	}
	wantUnused(t, m.rig.cfg.Pool)
	m.rig.close()
}

func wantUnused(t failer, pool *buffer.Pool) {
	t.Helper()
	if used := pool.UsedBytes(); used != 0 {
		t.Fatalf("%d bytes of the pool are in use", used)
	}
}
