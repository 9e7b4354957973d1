package server_test

import (
	"context"
	"log/slog"
	"net"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/rabbitmq/amqp091-go"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/server"
	"github.com/leveretmq/leveret/server/amqp"
	"github.com/leveretmq/leveret/server/native"
)

const patience = server.Patience

var must = server.Must

func await[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	return server.Await(t, from)
}

// A stack is a broker that speaks both protocols on one loop.
type stack struct {
	*server.Server
	core    *broker.Broker
	address string
	dir     string
	disk    disk
	errors  errorLog
}

// A disk says that it is full when it is told to, and opens no segment while stuck is locked.
type disk struct {
	vfs.OS
	full  atomic.Bool
	stuck sync.RWMutex
}

func (d *disk) Open(path string) (vfs.File, error) {
	if filepath.Ext(path) == ".seg" {
		d.stuck.RLock()
		defer d.stuck.RUnlock()
	}
	return d.OS.Open(path)
}

func (d *disk) FreeBytes(string) (int64, error) {
	if d.full.Load() {
		return diskFloor - 1, nil
	}
	return 1 << 40, nil
}

const diskFloor = 256 << 20

// An errorLog has the attributes of the first errors that are logged.
type errorLog struct {
	slog.Handler
	records chan map[string]string
}

func (errorLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (l errorLog) Handle(_ context.Context, r slog.Record) error {
	attrs := map[string]string{"msg": r.Message}
	for a := range r.Attrs {
		attrs[a.Key] = a.Value.String()
	}
	select {
	case l.records <- attrs:
	default:
	}
	return nil
}

// startStack passes each AMQP connection's handler through wrap, which may be nil.
func startStack(t testing.TB, wrap func(server.Handler) server.Handler) *stack {
	return startStackWithin(t, 64<<20, wrap)
}

func startStackWithin(t testing.TB, budget int64, wrap func(server.Handler) server.Handler) *stack {
	s := &stack{dir: t.TempDir(), errors: errorLog{slog.DiscardHandler, make(chan map[string]string, 16)}}
	logger := slog.New(s.errors)
	fail := func(err error) { logger.Error("the broker has failed", "error", err) }
	var fs vfs.FS = &s.disk
	if _, fuzzing := t.(*testing.F); fuzzing {
		fs = vfs.Unsynced{} // a sync would take most of an execution's time
	}
	var err error
	s.core, err = broker.Open(broker.Config{Loops: 1, OnFailure: fail, Storage: segment.Config{
		FS: fs, Dir: s.dir, Pool: new(buffer.Pool), Logger: logger, DiskFloor: diskFloor,
		MemoryBudget: budget, JournalLimit: 16 << 20, GCMinRecords: 1000, GCDeadRatio: 0.5,
	}})
	must(t, err)
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	protocol := amqp.Protocol("test", logger)
	s.address = listener.Addr().String()
	s.Server, err = server.Start(server.Config{
		Broker: s.core, Listener: listener, Logger: logger, OnFailure: fail,
		Protocol: native.Beside(func(c *server.Conn) server.Handler {
			if wrap == nil {
				return protocol(c)
			}
			return wrap(protocol(c))
		}, logger),
	})
	must(t, err)
	t.Cleanup(func() {
		must(t, s.Close())
		must(t, s.core.Close())
		s.checkLog(t)
	})
	return s
}

func (s *stack) checkLog(t testing.TB) {
	t.Helper()
	select {
	case record := <-s.errors.records:
		t.Fatalf("the broker logged %v", record)
	default:
	}
}

// onLoop runs a task on the loop, and waits for it.
func (s *stack) onLoop(t testing.TB, task func()) {
	done := make(chan struct{})
	s.core.Loops()[0].Post(func() { task(); close(done) })
	await(t, done)
}

// connect returns a client that has declared the queue q.
func (s *stack) connect(t testing.TB) (*client.Connection, *client.Channel) {
	t.Helper()
	conn, err := client.Dial("amqp://guest:guest@" + s.address)
	must(t, err)
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(patience)) })
	ch, err := conn.Channel()
	must(t, err)
	_, err = ch.QueueDeclare("q", false, false, false, false, nil)
	must(t, err)
	return conn, ch
}

func publish(t testing.TB, ch *client.Channel, body string) {
	t.Helper()
	must(t, ch.Publish("", "q", false, false, client.Publishing{Body: []byte(body)}))
}

func consume(t testing.TB, ch *client.Channel) <-chan client.Delivery {
	t.Helper()
	deliveries, err := ch.Consume("q", "", false, false, false, false, nil)
	must(t, err)
	return deliveries
}

// eventually polls a state whose change nothing announces.
func eventually(t testing.TB, check func() error) {
	t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		switch waited := time.Since(began); {
		case waited > patience:
			t.Fatalf("timed out: %v", err)
		case waited > 200*time.Microsecond:
			time.Sleep(100 * time.Microsecond)
		default:
			runtime.Gosched() // a sleep takes a millisecond, which is long for the fuzzer
		}
	}
}
