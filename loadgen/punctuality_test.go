package loadgen

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/leveretmq/leveret/codec"
)

// pacedEngine has no sockets, and a rate of one message a millisecond.
func pacedEngine(t *testing.T) *engine {
	t.Helper()
	w := preset(t, "latency")
	w.Rate, w.Confirms = 1000, 10
	e, err := newEngine(w, Options{}, newTopology(w, "q"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(e.close)
	return e
}

// near allows for a histogram's three digits.
func near(got, want time.Duration) bool { return (got - want).Abs() <= want/500 }

func TestABatchIsStampedWithTheTimesThatItsMessagesWereDue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rate := pacer(rapid.IntRange(1, maxRatePerSec).Draw(t, "rate"))
		first := rapid.Uint64Range(0, 3600*uint64(rate)).Draw(t, "first") // Ticks wrap several times in an hour.
		w := Workload{Routing: Direct, Publishers: 32, Queues: 1, Size: MinSize, Rate: int(rate)}
		p := newBench(w).publisher
		frames := p.batch(uint64(p.ring.slots), tickAt(rate.dueAt(first)))
		for i := range p.ring.slots {
			slot := frames[i*p.ring.slotBytes:]
			s, _ := readStamp(slot[p.ring.headAt:], slot[p.ring.tailAt:])
			if early := tickAt(rate.dueAt(first+uint64(i))) - s.sent; early > 2 {
				t.Fatalf("message %d is stamped %d ticks early", i, int32(early))
			}
		}
	})
}

func TestOnlyTheLagAfterAHoldIsLoadgensOwn(t *testing.T) {
	e := pacedEngine(t)
	const start = 429 * time.Second // Ticks wrap within the next second.
	e.published = 429_000
	e.resume(start + 998*time.Millisecond)
	if first := e.departure(1000, start+time.Second); first != tickAt(start) {
		t.Errorf("the batch starts at tick %d", first)
	}
	lag, own := e.sendLag.summary(), e.ownLag.summary()
	if !near(lag.Max, time.Second) || !near(lag.P50, 500*time.Millisecond) || !near(own.Max, 2*time.Millisecond) {
		t.Errorf("the lag is %v, and its own %v", lag, own)
	}
}

func TestMessagesThatWereNeverSentCountWithTheirWait(t *testing.T) {
	e := pacedEngine(t)
	e.published = 5000
	e.latency.recordMany(1, 5000)
	e.recordUnsent(10 * time.Second)
	l, confirms := e.latency.summary(), e.confirmLatency.summary()
	if e.result.Unsent != 5000 || l.P50 != tickLength || !near(l.P90, 4*time.Second) || !near(confirms.P90, 4500*time.Millisecond) {
		t.Errorf("%d are unsent, with latency %v and confirms %v", e.result.Unsent, l, confirms)
	}
}

func TestARunFailsBeforeItsLagIsTooLongToTell(t *testing.T) {
	e := pacedEngine(t)
	e.published = 1000
	wantMatch(t, e.checkLag(maxSendLag+time.Second), "<nil>")
	wantMatch(t, e.checkLag(maxSendLag+2*time.Second), "over 5m0s behind a rate of 1000 a second")
}

func TestSpinningCostsOnlyTheCPUTimeThatItGot(t *testing.T) {
	// The loop worked for 20 and spun for 80: with half of a processor, with all, and beside other threads.
	for cpu, want := range map[time.Duration]time.Duration{50: 10, 100: 20, 130: 50} {
		if got := withoutSpinning(cpu, 20, 80); got != want {
			t.Errorf("of %v, %v is left, want %v", cpu, got, want)
		}
	}
}

func TestEachConfirmIsTimedOnceInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := newBench(Workload{Routing: Direct, Publishers: 32, Queues: 1, Size: MinSize, Confirms: 1000}).publisher
		got, want := newLatencyRecorder(), newLatencyRecorder()
		p.timer.latency = &got
		sentAt := map[uint64]tick{} // by delivery tag
		for step := range tick(30) {
			now := math.MaxUint32 - 100 + 10*step
			if len(sentAt) == 0 || rapid.Bool().Draw(t, "publish") {
				n := rapid.Uint64Range(1, 20).Draw(t, "batch")
				for i := range n {
					sentAt[p.sent+i+1] = now
				}
				p.batch(n, now)
				continue
			}
			tags := slices.Sorted(maps.Keys(sentAt))
			ack := codec.BasicAck{DeliveryTag: rapid.SampledFrom(tags).Draw(t, "tag"), Multiple: rapid.Bool().Draw(t, "multiple")}
			for _, tag := range tags {
				if tag == ack.DeliveryTag || ack.Multiple && tag < ack.DeliveryTag {
					want.record(now - sentAt[tag])
					delete(sentAt, tag)
				}
			}
			if err := p.confirm(ack, now); err != nil {
				t.Fatal(err)
			}
		}
		if g, w := got.summary(), want.summary(); !got.histogram.Equals(want.histogram) {
			t.Fatalf("got %v, want %v", g, w)
		}
	})
}

func TestTheVerdictBlamesLoadgenOnlyForItsOwnPart(t *testing.T) {
	for _, test := range []struct {
		rate   int
		busy   float64
		ownLag Latency
		want   string
	}{
		{0, 0.99, Latency{}, "busy 99%"},
		{0, 0.8, Latency{}, "^$"},
		{1000, 0.99, Latency{P50: 1, P99: 10}, "^$"},
		{2000, 0.99, Latency{}, "busy 99%"},
		{2000, 0.3, Latency{P50: 1, P99: 10}, "^$"},
		{1000, 0.3, Latency{P50: 30, P99: 40}, "30ns late at p50"},
		{1000, 0.3, Latency{P50: 1, P99: 90}, "90ns late at p99"},
	} {
		r := Result{Workload: Workload{Rate: test.rate}, MessagesPerSecond: 1000, Latency: Latency{P50: 40, P99: 100}}
		wantMatch(t, errors.New(loadgenLimit(r, test.busy, test.ownLag)), test.want)
	}
}
