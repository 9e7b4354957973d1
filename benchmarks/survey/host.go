//go:build linux

package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/internal/rig"
	"github.com/leveretmq/leveret/segment"
	"github.com/leveretmq/leveret/segment/buffer"
	"github.com/leveretmq/leveret/segment/vfs"
	"github.com/leveretmq/leveret/server"
	"github.com/leveretmq/leveret/server/amqp"
)

// A host is this program with a broker inside it. It takes the flags that rig gives to leveret serve.
type host struct {
	DataDir, Listen, HTTPListen, LogFormat string
	SlowDisk                               bool
}

func (b *bench) hosted(flags string) *rig.Broker { return b.launch(must(os.Executable()), flags) }

func (h *host) serve(ctx context.Context) error {
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if h.SlowDisk {
		return h.serveSlowly(ctx, logger)
	}
	embedded, err := leveret.Start(ctx, leveret.Config{DataDir: h.DataDir, Listen: h.Listen, Logger: logger})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return embedded.Close()
}

// serveSlowly wires a broker as leveret serve does on one core, since Config has no file system.
func (h *host) serveSlowly(ctx context.Context, logger *slog.Logger) error {
	runtime.GOMAXPROCS(3)
	ctx, fail := context.WithCancelCause(ctx)
	check(os.MkdirAll(h.DataDir, 0o700))
	core := must(broker.Open(broker.Config{Loops: 1, OnFailure: fail, Storage: segment.Config{
		FS: slowDisk{}, Dir: h.DataDir, Pool: new(buffer.Pool), Logger: logger, CPUs: 1, MemoryBudget: 512 << 20,
		JournalLimit: leveret.DefaultJournalLimit, DiskFloor: leveret.DefaultDiskFloor,
		GCMinRecords: leveret.DefaultGCMinRecords, GCDeadRatio: leveret.DefaultGCDeadRatio,
	}}))
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener := must(config.Listen(ctx, "tcp", h.Listen))
	front := must(server.Start(server.Config{
		Broker: core, Listener: listener, Logger: logger, OnFailure: fail, Protocol: amqp.Protocol(leveret.Version(), logger),
	}))
	logger.Info("ready", "amqp", listener.Addr().String())
	<-ctx.Done()
	return errors.Join(context.Cause(ctx), front.Close(), core.Close())
}

const slowSync = 2 * time.Millisecond

// A slowDisk writes to the page cache, and sleeps in place of each sync.
type slowDisk struct{ vfs.Unsynced }

func (d slowDisk) Open(path string) (vfs.File, error) {
	f, err := d.Unsynced.Open(path)
	if err != nil {
		return nil, err
	}
	return slowFile{f}, nil
}

func (d slowDisk) OpenDirect(path string) (vfs.File, error) { return d.Open(path) }

func (slowDisk) Sync(...string) error { return slowFile{}.Sync() }

type slowFile struct{ vfs.File }

// Sync holds its thread in the kernel, as a real one does.
func (slowFile) Sync() error {
	for left := unix.NsecToTimespec(slowSync.Nanoseconds()); ; {
		if err := unix.Nanosleep(&left, &left); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
