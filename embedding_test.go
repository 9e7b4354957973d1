package leveret

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/panjf2000/gnet/v2/pkg/logging"
	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/leveretmq/leveret/client"
	"github.com/leveretmq/leveret/internal/testcert"
)

var silent = slog.New(slog.DiscardHandler)

// importGoroutines are those that docs/embedding.md tells of.
var importGoroutines = []goleak.Option{
	goleak.IgnoreTopFunction("github.com/panjf2000/ants/v2.(*poolCommon).purgeStaleWorkers"),
	goleak.IgnoreTopFunction("github.com/panjf2000/ants/v2.(*poolCommon).ticktock"),
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, importGoroutines...) }

// holdings lists the process's descriptors and its mappings of files under dir.
// It is empty without /proc.
func holdings(dir string) (held []string) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, err := os.Readlink(link); err == nil { // Glob's own has been closed
			held = append(held, link+" "+target)
		}
	}
	mappings, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(mappings)) {
		if strings.Contains(line, dir) {
			held = append(held, line)
		}
	}
	return held
}

// leaveNothing fails the test if it ends with a goroutine, a descriptor, a mapping or a
// temporary file that it did not start with. The garbage collector is kept from
// closing what was forgotten.
func leaveNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	listener, err := net.Listen("tcp", anyPort) // so that the runtime has made its poller
	must(t, err)
	must(t, listener.Close())
	before, collecting := holdings(dir), debug.SetGCPercent(-1)
	t.Cleanup(func() {
		defer debug.SetGCPercent(collecting)
		goleak.VerifyNone(t, importGoroutines...)
		for _, held := range holdings(dir) {
			if !slices.Contains(before, held) {
				t.Errorf("still open: %s", held)
			}
		}
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("temporary files: %v, %v", left, err)
		}
	})
}

// work logs in, declares a durable queue and has messages confirmed. It stays connected.
func work(url string, bodies ...[]byte) (conn *amqp.Connection, found int, err error) {
	if conn, err = amqp.Dial(url); err != nil {
		return nil, 0, err
	}
	ch, err := conn.Channel()
	if err != nil {
		return nil, 0, err
	}
	queue, err := ch.QueueDeclare("jobs", true, false, false, false, nil)
	if err = errors.Join(err, ch.Confirm(false)); err != nil {
		return nil, 0, err
	}
	for _, body := range bodies {
		confirm, err := ch.PublishWithDeferredConfirm("", "jobs", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
		if err != nil || !confirm.Wait() {
			return nil, 0, errors.Join(errors.New("not confirmed"), err)
		}
	}
	return conn, queue.Messages, nil
}

func TestCloseLeavesNothingThoughClientsAreConnected(t *testing.T) {
	leaveNothing(t)
	authority := testcert.NewAuthority(t)
	cfg := testConfig(t, authority)
	cfg.DataDir, cfg.Temporary, cfg.Loops, cfg.MemoryBudget = "", true, 3, MinMemoryBudget
	b, err := Start(t.Context(), cfg)
	must(t, err)
	for _, addr := range []net.Addr{b.Addr(), b.TLSAddr(), b.HTTPAddr()} {
		mute, err := net.Dial("tcp", addr.String())
		must(t, err)
		defer mute.Close()
	}
	_, err = amqp.DialTLS("amqps://"+b.TLSAddr().String(), authority.Client())
	must(t, err)
	if _, err := amqp.Dial("amqp://guest:wrong@" + b.Addr().String()); err == nil {
		t.Error("a wrong password was accepted")
	}

	// More than the budget, so that it is read back from files.
	bodies := slices.Repeat([][]byte{make([]byte, 60<<10)}, 300)
	conn, _, err := work(b.URL(), append(bodies, make([]byte, 2<<20))...)
	must(t, err)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	native, err := client.Dial(t.Context(), b.URL(), client.Config{})
	must(t, err)
	defer native.Close()
	ch, err := native.Channel(t.Context())
	must(t, err)
	delivered := make(chan struct{})
	first := sync.OnceFunc(func() { close(delivered) })
	_, err = ch.Subscribe(t.Context(), "jobs", client.SubscribeOptions{}, func(context.Context, *client.Delivery) error {
		first()
		return nil
	})
	must(t, err)
	<-delivered

	must(t, b.Close())
	must(t, b.Close())
	if reason := <-closed; reason == nil || reason.Code != amqp.ConnectionForced {
		t.Errorf("the client was told %v", reason)
	}
}

func TestBrokersOfOneProcessShareNothing(t *testing.T) {
	leaveNothing(t)
	t.Run("side by side", func(t *testing.T) {
		for i := range 8 {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				b, err := Start(t.Context(), Config{Temporary: true, Logger: silent})
				must(t, err)
				defer func() { must(t, b.Close()) }()
				for _, want := range []int{0, i} {
					if _, found, err := work(b.URL(), make([][]byte, i)...); err != nil || found != want {
						t.Errorf("found %d messages, want %d: %v", found, want, err)
					}
				}
			})
		}
	})
}

func TestFailedStartLeavesNothing(t *testing.T) {
	leaveNothing(t)
	taken, err := net.Listen("tcp", anyPort)
	must(t, err)
	defer taken.Close()
	sound := testConfig(t, testcert.NewAuthority(t))
	definitions := filepath.Join(t.TempDir(), "definitions.json")
	must(t, os.WriteFile(definitions, []byte(`{"queues": [{"name": "q", "vhost": "missing", "durable": true}]}`), 0o600))

	for want, spoil := range map[string]func(*Config){
		"HTTP on":     func(c *Config) { c.HTTPListen = taken.Addr().String() },
		"AMQP on":     func(c *Config) { c.Listen = taken.Addr().String() },
		"TLS on":      func(c *Config) { c.TLS.Listen = taken.Addr().String() },
		"definitions": func(c *Config) { c.Definitions = definitions },
	} {
		for _, dir := range []string{"", sound.DataDir} {
			cfg := sound
			cfg.DataDir, cfg.Temporary = dir, dir == ""
			spoil(&cfg)
			if _, err := Start(t.Context(), cfg); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
	b, err := Start(t.Context(), sound)
	must(t, err)
	must(t, b.Close())
}

// cancelAtLook ends once it has been asked so many times whether it has.
type cancelAtLook struct {
	context.Context
	cancel func()
	looks  int
}

func (c *cancelAtLook) Err() error {
	if c.looks--; c.looks < 0 {
		c.cancel()
	}
	return c.Context.Err()
}

func TestContextBoundsOnlyTheStart(t *testing.T) {
	leaveNothing(t)
	for looks := 0; ; looks++ {
		ctx, cancel := context.WithCancel(t.Context())
		b, err := Start(&cancelAtLook{ctx, cancel, looks}, Config{Temporary: true, Logger: silent})
		if cancel(); errors.Is(err, context.Canceled) {
			continue
		}
		must(t, err)
		if looks < 2 {
			t.Errorf("the context stopped %d starts, want one before recovery and one after", looks)
		}
		_, _, err = work(b.URL(), nil)
		must(t, errors.Join(err, b.Close()))
		return
	}
}

func TestStartChangesNothingGlobal(t *testing.T) {
	globals := func() []any {
		samples := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/gomemlimit:bytes"}}
		metrics.Read(samples)
		var files syscall.Rlimit
		must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
		return []any{
			samples[0].Value.Uint64(), samples[1].Value.Uint64(), runtime.GOMAXPROCS(0), files,
			slog.Default(), logging.GetDefaultLogger(),
		}
	}
	// One of its own, which no earlier test can have replaced.
	logger, flush, err := logging.CreateLoggerAsLocalFile(filepath.Join(t.TempDir(), "log"), logging.ErrorLevel)
	must(t, err)
	defer logging.SetDefaultLoggerAndFlusher(logging.GetDefaultLogger(), logging.GetDefaultFlusher())
	logging.SetDefaultLoggerAndFlusher(logger, flush)

	before := globals()
	b, err := Start(t.Context(), Config{Temporary: true, HTTPListen: anyPort, Logger: silent})
	must(t, err)
	defer b.Close()
	if after := globals(); !slices.Equal(before, after) {
		t.Errorf("%v has become %v", before, after)
	}
	for _, path := range []string{"/", "/api/overview", "/metrics", "/debug/vars", "/debug/pprof/"} {
		if _, pattern := http.DefaultServeMux.Handler(httptest.NewRequest(http.MethodGet, path, nil)); pattern != "" {
			t.Errorf("the default mux serves %s", pattern)
		}
	}
	stacks := make([]byte, 1<<20)
	if bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("os/signal.loop")) {
		t.Error("something waits for signals")
	}
}

func TestURLLogsIn(t *testing.T) {
	b, err := Start(t.Context(), Config{Temporary: true, FirstUser: "app@shop", FirstPassword: "p/a:s%s?", Logger: silent})
	must(t, err)
	defer b.Close()
	_, _, err = work(b.URL())
	must(t, err)
	conn, err := client.Dial(t.Context(), b.URL(), client.Config{})
	must(t, err)
	must(t, conn.Close())
}

func TestURLOfAnUnusualListener(t *testing.T) {
	login := Config{}.login()
	for want, b := range map[string]*Broker{
		"amqp://guest:guest@127.0.0.1:1": {login: login, addr: &net.TCPAddr{IP: net.IPv6unspecified, Port: 1}},
		"amqps://guest:guest@[::1]:2":    {login: login, tlsAddr: &net.TCPAddr{IP: net.IPv6loopback, Port: 2}},
	} {
		if got := b.URL(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// BenchmarkStart times each step of a test's use of a new broker, and weighs an idle one.
func BenchmarkStart(b *testing.B) {
	for _, name := range []string{"temporary", "durable"} {
		b.Run(name, func(b *testing.B) {
			var start, use, stop time.Duration
			var heap, goroutines int
			for b.Loop() {
				cfg := Config{Temporary: name != "durable", Logger: silent}
				if !cfg.Temporary {
					cfg.DataDir = b.TempDir()
				}
				heap, goroutines = heap-liveHeap(), goroutines-runtime.NumGoroutine()
				began := time.Now()
				broker, err := Start(b.Context(), cfg)
				start += time.Since(began)
				must(b, err)
				heap, goroutines = heap+liveHeap(), goroutines+runtime.NumGoroutine()

				began = time.Now()
				conn, _, err := work(broker.URL(), nil)
				use += time.Since(began)
				must(b, err)
				must(b, conn.Close())

				began = time.Now()
				must(b, broker.Close())
				stop += time.Since(began)
			}
			n := float64(b.N)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(start.Seconds()*1000/n, "start-ms")
			b.ReportMetric(use.Seconds()*1000/n, "login+declare+confirm-ms")
			b.ReportMetric(stop.Seconds()*1000/n, "close-ms")
			b.ReportMetric(float64(heap)/1024/n, "idle-heap-KiB")
			b.ReportMetric(float64(goroutines)/n, "goroutines")
		})
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
