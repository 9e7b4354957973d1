package benchmarks

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
)

// logRound is how many messages are appended or taken under one hold of the lock.
const logRound = 256

// A storedLog is one log of a store in a temporary folder.
type storedLog struct {
	*segment.Log
	b        *testing.B
	store    *segment.Store
	mu       sync.Mutex
	progress chan struct{}
	loaded   chan struct{}
	copies   copyTimes
	message  segment.Message
	batch    segment.Batch
	ranges   segment.Ranges
}

func nudge(c chan struct{}) func() {
	return func() {
		select {
		case c <- struct{}{}:
		default:
		}
	}
}

// copyTimes is a log handler that passes on how long each GC copy took.
type copyTimes chan time.Duration

func (copyTimes) Enabled(context.Context, slog.Level) bool { return true }
func (c copyTimes) WithAttrs([]slog.Attr) slog.Handler     { return c }
func (c copyTimes) WithGroup(string) slog.Handler          { return c }

func (c copyTimes) Handle(_ context.Context, r slog.Record) error {
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "duration" && len(c) < cap(c) {
			c <- a.Value.Duration()
		}
		return true
	})
	return nil
}

func openLog(b *testing.B, budget int64) *storedLog {
	b.Helper()
	l := &storedLog{b: b, progress: make(chan struct{}, 1), loaded: make(chan struct{}, 1), copies: make(copyTimes, 64)}
	var err error
	l.store, err = segment.Open(segment.Config{
		FS: vfs.OS{}, Dir: b.TempDir(), Pool: new(buffer.Pool), Logger: slog.New(l.copies), Epoch: 1,
		MemoryBudget: budget, JournalLimit: 256 << 20, GCMinRecords: 1000, GCDeadRatio: 0.5,
		Deleted: func(uint64) bool { return false }, OnProgress: nudge(l.progress), OnFailure: func(err error) { panic(err) },
	})
	if err != nil {
		b.Fatal(err)
	}
	l.Log = l.store.Log(1, segment.Owner{Mutex: &l.mu, OnLoaded: nudge(l.loaded), Durable: true})
	if err := l.store.Start(); err != nil {
		b.Fatal(err)
	}
	return l
}

func (l *storedLog) close() {
	if err := l.store.Close(); err != nil {
		l.b.Fatal(err)
	}
}

func (l *storedLog) append(count int, body []byte, persistent bool) {
	for ; count > 0; count -= logRound {
		for l.store.Congested() {
			<-l.progress
		}
		l.mu.Lock()
		for range min(count, logRound) {
			l.message.Set(0, persistent, nil, body, nil)
			l.Append(&l.message)
		}
		l.mu.Unlock()
	}
}

// consume takes messages and settles them, but for one in every spareEvery unless that is 0.
func (l *storedLog) consume(count int, spareEvery uint64) {
	for count > 0 {
		status := segment.Taken
		l.mu.Lock()
		for status == segment.Taken && len(l.batch.Records) < min(count, logRound) {
			status = l.Take(&l.batch)
		}
		l.ranges = l.ranges[:0]
		for i := range l.batch.Records {
			if seq := l.batch.Records[i].Seq; spareEvery == 0 || seq%spareEvery != 0 {
				l.ranges.Add(seq)
			}
		}
		l.Settle(l.ranges)
		l.mu.Unlock()
		count -= len(l.batch.Records)
		if l.batch.Release(); status == segment.Cold {
			<-l.loaded
		} else if status != segment.Taken {
			l.b.Fatalf("%d messages are missing", count)
		}
	}
}

func forBodySizes(b *testing.B, run func(b *testing.B, body []byte)) {
	for _, size := range []int{16, 1024} {
		b.Run(fmt.Sprintf("%dB", size), func(b *testing.B) {
			b.ReportAllocs()
			b.SetBytes(int64(size))
			run(b, make([]byte, size))
		})
	}
}

// BenchmarkLogAppend builds a backlog, so it includes waiting for spills and the journal.
func BenchmarkLogAppend(b *testing.B) {
	for _, kind := range []string{"transient", "persistent"} {
		b.Run(kind, func(b *testing.B) {
			forBodySizes(b, func(b *testing.B, body []byte) {
				l := openLog(b, 64<<20)
				defer l.close()
				b.ResetTimer()
				l.append(b.N, body, kind == "persistent")
				b.StopTimer()
			})
		})
	}
}

// BenchmarkLogReadTail appends, takes and settles messages that never leave memory.
func BenchmarkLogReadTail(b *testing.B) {
	forBodySizes(b, func(b *testing.B, body []byte) {
		l := openLog(b, 64<<20)
		defer l.close()
		b.ResetTimer()
		for left := b.N; left > 0; left -= logRound {
			l.append(min(left, logRound), body, false)
			l.consume(min(left, logRound), 0)
		}
		b.StopTimer()
	})
}

// BenchmarkLogReadSegments takes and settles a backlog from files in the page cache.
func BenchmarkLogReadSegments(b *testing.B) {
	forBodySizes(b, func(b *testing.B, body []byte) {
		l := openLog(b, 1<<20)
		defer l.close()
		most := (128 << 20) / (len(body) + 32)
		for left := b.N; left > 0; left -= most {
			b.StopTimer()
			l.append(min(left, most), body, false)
			b.StartTimer()
			l.consume(min(left, most), 0)
		}
		b.StopTimer()
	})
}

// BenchmarkLogCopyGC copies 8 MiB of segments in which one message in four is
// live. The store times the copy, which is copy-ns/op; the rest is setting it up.
func BenchmarkLogCopyGC(b *testing.B) {
	forBodySizes(b, func(b *testing.B, body []byte) {
		var copying time.Duration
		count := (8 << 20) / (len(body) + 30)
		b.SetBytes(0)
		for b.Loop() {
			l := openLog(b, 1<<20)
			l.append(count, body, false)
			l.consume(count, 4)
			for len(l.copies) == 0 {
				<-l.progress
			}
			l.close()
			for len(l.copies) > 0 {
				copying += <-l.copies
			}
		}
		b.ReportMetric(float64(copying)/float64(b.N), "copy-ns/op")
	})
}
