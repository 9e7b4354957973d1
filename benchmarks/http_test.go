package benchmarks

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/loadgen"
)

const manyQueues = 50_000

// consolePoll is what a dashboard and Prometheus ask for each second.
var consolePoll = []string{"overview", "nodes", "queues?page=1&sort=messages&sort_reverse=true", "/metrics"}

// A crowdedBroker has manyQueues, of which one in ten holds messages.
type crowdedBroker struct{ amqp, http string }

func startCrowded(b *testing.B) crowdedBroker {
	broker, err := leveret.Start(b.Context(), leveret.Config{
		DataDir: b.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", MemoryBudget: 1 << 30, Logger: slog.New(slog.DiscardHandler),
	})
	succeed(b, err)
	b.Cleanup(func() { succeed(b, broker.Close()) })
	c := crowdedBroker{"amqp://guest:guest@" + broker.Addr().String(), "http://guest:guest@" + broker.HTTPAddr().String()}
	conn, err := amqp.Dial(c.amqp)
	succeed(b, err)
	ch, err := conn.Channel()
	succeed(b, err)
	for i := range manyQueues {
		name := fmt.Sprintf("orders.%d.created", i*7919%manyQueues)
		_, err := ch.QueueDeclare(name, false, false, false, true, nil)
		succeed(b, err)
		for n := 0; i%10 == 0 && n <= i%7; n++ {
			succeed(b, ch.Publish("", name, false, false, amqp.Publishing{Body: []byte("order")}))
		}
	}
	succeed(b, conn.Close())
	return c
}

// get asks for paths that are below /api/, unless they start with a slash.
func (c crowdedBroker) get(b *testing.B, paths ...string) {
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") {
			path = "/api/" + path
		}
		response, err := http.Get(c.http + path)
		if err != nil {
			b.Error(err)
			return
		}
		_, err = io.Copy(io.Discard, response.Body)
		if _ = response.Body.Close(); err != nil || response.StatusCode != http.StatusOK {
			b.Errorf("%s: %s, %v", path, response.Status, err)
		}
	}
}

func processTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	succeed(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkQueueList asks for pages of 100 among 50,000 queues, and for their metrics. An op is one
// request, or for "poll" those of one second. first-cpu-ms is for the request that has to find all the queues.
func BenchmarkQueueList(b *testing.B) {
	c := startCrowded(b)
	began := processTime(b)
	c.get(b, "queues?page=1")
	first := processTime(b) - began
	for _, tc := range []struct {
		name  string
		paths []string
	}{
		{"by-name", []string{"queues?page=250"}},
		{"deepest", []string{"queues?page=1&sort=messages&sort_reverse=true"}},
		{"middle-by-depth", []string{"queues?page=250&sort=messages"}},
		{"busiest", []string{"queues?page=1&sort=message_stats.publish_details.rate&sort_reverse=true"}},
		{"substring", []string{"queues?page=1&name=77"}},
		{"regex", []string{"queues?page=1&name=7.*7.c&use_regex=true"}},
		{"metrics", []string{"/metrics"}},
		{"metrics-coarse", []string{"/metrics/detailed?family=queue_coarse_metrics"}},
		{"metrics-per-object", []string{"/metrics/per-object"}},
		{"poll", consolePoll},
	} {
		b.Run(tc.name, func(b *testing.B) {
			b.ReportAllocs()
			before := processTime(b)
			for b.Loop() {
				c.get(b, tc.paths...)
			}
			b.ReportMetric((processTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
			b.ReportMetric(first.Seconds()*1000, "first-cpu-ms")
		})
	}
}

// BenchmarkPolling compares the rate of small messages beside 50,000 queues, with and
// without a poll each second. An op is one run of each kind; it takes about 100.
func BenchmarkPolling(b *testing.B) {
	c, workload := startCrowded(b), workloadOf(b, "small")
	workload.Messages = 500_000
	run := func() float64 {
		result, err := loadgen.Run(b.Context(), c.amqp, workload, loadgen.Options{})
		succeed(b, err)
		return result.Elapsed.Seconds()
	}
	c.get(b, consolePoll...)
	var polling atomic.Bool
	var poller sync.WaitGroup
	ctx, stop := context.WithCancel(b.Context())
	poller.Go(func() {
		for tick := time.Tick(time.Second); ctx.Err() == nil; <-tick {
			if polling.Load() {
				c.get(b, consolePoll...)
			}
		}
	})
	defer poller.Wait()
	defer stop()
	var alone, polled float64
	for b.Loop() {
		alone += run()
		polling.Store(true)
		polled += run()
		polling.Store(false)
	}
	b.ReportMetric(float64(b.N*workload.Messages)/alone, "msgs/s")
	b.ReportMetric(100*(1-alone/polled), "%lost")
}
