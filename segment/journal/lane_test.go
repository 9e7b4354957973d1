package journal

import (
	"bytes"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/leveretmq/leveret/segment/vfs/vfstest"
)

func TestEntriesOfManyLanesComeBackWholeInTheBatchesThatWereNamed(t *testing.T) {
	const writers, messages, copies = 6, 400, 3
	body := func(writer, seq uint64) []byte {
		sizes := []int{0, 10, 1000, 5000, 100, 70_000}
		return bytes.Repeat([]byte{byte(writer + seq)}, sizes[(writer+seq)%uint64(len(sizes))])
	}
	fs := vfstest.New()
	cfg := testConfig(fs)
	cfg.LimitBytes = 256 << 20
	j := start(t, cfg)

	var lanes [4]Lane
	var named [writers * copies][messages]uint64
	var wg sync.WaitGroup
	for writer := range uint64(writers) {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(1, writer))
			var last uint64
			for seq := range uint64(messages) {
				m := Message{Body: body(writer, seq)}
				for log := writer * copies; log < (writer+1)*copies; log++ {
					batch := j.AddMessage(&lanes[random.IntN(len(lanes))], log, seq, &m)
					if batch < last {
						t.Errorf("batch %d came after %d", batch, last)
					}
					named[log][seq], last = batch, batch
				}
				if random.IntN(100) == 0 {
					j.Want(last, last)
				}
			}
		})
	}
	wg.Wait()
	must(t, j.Flush())

	replay, err := Read(fs.PowerCut(0), "/", 1, 0)
	must(t, err)
	defer replay.Close()
	found := 0
	must(t, replay.Visit(func(e Entry) {
		m, _ := replay.Message(e.Message)
		seq := e.Seqs.First
		if want := named[e.Log][seq]; e.Batch != want || !bytes.Equal(m.Body, body(e.Log/copies, seq)) {
			t.Fatalf("message %d of log %d is in batch %d with %d bytes; it was added to batch %d", seq, e.Log, e.Batch, len(m.Body), want)
		}
		named[e.Log][seq], found = 0, found+1
	}))
	if found != writers*messages*copies || len(replay.Faults) > 0 {
		t.Errorf("replayed %d entries, with faults %v", found, replay.Faults)
	}
}

func TestALaneWithRoomDoesNotTakeTheJournalsLock(t *testing.T) {
	j := start(t, testConfig(vfstest.New()))
	j.lazySet = true // so that the batch stays open
	var lane Lane
	j.AddCount(&lane, 1, 1, 1)
	j.mu.Lock()
	defer j.mu.Unlock()
	done := make(chan struct{})
	go func() {
		defer close(done)
		m := Message{Body: bodyOf(2)}
		j.AddMessage(&lane, 1, 2, &m)
		j.AddMessage(&lane, 2, 2, &m)
		j.AddSettled(&lane, 1, []Range{{1, 1}}, 2)
	}()
	select {
	case <-done:
	case <-time.After(20 * time.Second):
		t.Fatal("it waits for it")
	}
}

func TestRoomThatLanesLeaveUnusedIsNotWritten(t *testing.T) {
	j := start(t, testConfig(vfstest.New()))
	j.lazySet = true
	var lanes [20]Lane
	for i := range lanes {
		j.AddCount(&lanes[i], 1, uint64(i), 1)
	}
	must(t, j.Flush())
	if got, want := j.Stats().BatchBytes.Sum, uint64(batchHeaderSize+len(lanes)*countedSize); got != want {
		t.Errorf("the batch has %d bytes; want %d", got, want)
	}
}
