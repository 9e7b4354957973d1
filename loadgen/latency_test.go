package loadgen_test

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/loadgen"
)

// The proxy holds the first confirm back, and with it every later publish. Counted
// from their writes, all deliveries would be quick. The bounds are lower ones,
// which a slow machine only helps to meet.
func TestAStallCountsForEveryMessageThatItHoldsBack(t *testing.T) {
	t.Parallel()
	const stall = 400 * time.Millisecond
	proxy := startProxy(t, startBroker(t), onNth(codec.IDBasicAck, 0, func(frames []byte) []byte {
		time.Sleep(stall)
		return frames
	}))
	for name, messages := range map[string]int{"sent late": 100, "never sent": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := brief(t, "latency", messages)
			w.Rate, w.Confirms, w.Warmup, w.Duration = 1000, 1, 0, stall/4
			r := mustRun(t, "amqp://"+proxy, w)
			least := stall * 3 / 4
			if messages == 0 {
				least = w.Duration / 4
			}
			if min(r.Latency.P50, r.ConfirmLatency.P50, r.SendLag.P50) < least || (r.Unsent > 0) != (messages == 0) {
				t.Errorf("want medians of at least %v, got\n%v", least, r)
			}
		})
	}
}

func TestConfirmsAndCommitsAreTimed(t *testing.T) {
	inBoth(t, func(t *testing.T, url string) {
		for name, timed := range map[string]bool{"durable": true, "tx": true, "reply-to": false} {
			if w := brief(t, name, 50); w.CheckNative() == nil || url[0] == 'a' {
				if r := mustRun(t, url, w); (r.ConfirmLatency.P50 > 0) != timed || r.SendLag.Curve != nil {
					t.Errorf("got\n%v", r)
				}
			}
		}
	})
}

func TestADedicatedRunReportsItsTimelineAndTheBrokersUse(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("another process's use can only be read on Linux")
	}
	w := brief(t, "latency", 300)
	w.Rate = 2000
	r, err := loadgen.Run(t.Context(), "amqp://"+startBroker(t), w, loadgen.Options{BrokerPID: os.Getpid(), Dedicated: true, StallTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	var start time.Duration
	var received float64
	var heap uint64
	for _, i := range r.Timeline {
		received += i.MessagesPerSecond * (i.End - start).Seconds()
		start, heap = i.End, max(heap, i.BrokerMemory.HeapBytes)
		if (i.P50 > 0) != (i.MessagesPerSecond > 0) || i.P99 < i.P50 || i.Phase != loadgen.Measuring {
			t.Errorf("got %+v", i)
		}
	}
	peak := r.BrokerPeakMemory
	if int(received+0.5) != w.Messages || heap != peak.HeapBytes || heap == 0 || peak.ResidentBytes <= heap || r.BrokerCPUShare <= 0 {
		t.Errorf("got %+v", r)
	}
}
