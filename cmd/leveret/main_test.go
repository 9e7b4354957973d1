package main

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveretmq/leveret"
	"github.com/leveretmq/leveret/internal/cli"
)

func serveArgs(t *testing.T, listen string) []string {
	return []string{"serve", "--data-dir", t.TempDir(), "--listen", listen, "--http-listen", "off", "--loops", "1"}
}

// readyWatcher collects logs, and calls onReady once the broker has started.
type readyWatcher struct {
	onReady func()
	mu      sync.Mutex
	logs    strings.Builder
}

func (w *readyWatcher) Write(line []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if strings.Contains(string(line), "msg=ready") {
		w.onReady()
	}
	return w.logs.Write(line)
}

func TestVersionIgnoresSettings(t *testing.T) {
	for _, word := range []string{"version", "--version"} {
		var stdout strings.Builder
		code := run(t.Context(), []string{word}, []string{"LEVERET_LOOPS=many"}, &stdout, io.Discard)
		if want := "leveret " + leveret.Version() + "\n"; code != 0 || stdout.String() != want {
			t.Errorf("%s: exit %d, output %q; want %q", word, code, &stdout, want)
		}
	}
}

func TestNoCommandPointsToTheHelp(t *testing.T) {
	var stderr strings.Builder
	if code := run(t.Context(), nil, nil, io.Discard, &stderr); code != cli.ExitUsage || !strings.Contains(stderr.String(), "--help") {
		t.Errorf("exit %d, error %q", code, &stderr)
	}
}

func TestServeStopsCleanlyOnASignal(t *testing.T) {
	ctx, signal := context.WithCancel(t.Context())
	defer signal()
	w := &readyWatcher{onReady: signal}
	code := run(ctx, serveArgs(t, "127.0.0.1:0"), []string{"LEVERET_LOOP=1"}, io.Discard, w)
	if logs := w.logs.String(); code != 0 || !strings.Contains(logs, "LEVERET_LOOP is not a setting") {
		t.Errorf("exit %d, logs:\n%s", code, logs)
	}
}

func TestSignalDuringStartIsNoFailure(t *testing.T) {
	ctx, signal := context.WithCancel(t.Context())
	signal()
	var stderr strings.Builder
	if code := run(ctx, serveArgs(t, "127.0.0.1:0"), nil, io.Discard, &stderr); code != 0 {
		t.Errorf("exit %d, logs:\n%s", code, &stderr)
	}
}

func TestTakenPortIsNamed(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	var stderr strings.Builder
	code := run(t.Context(), serveArgs(t, taken.Addr().String()), nil, io.Discard, &stderr)
	if code != cli.ExitFailure || !strings.Contains(stderr.String(), taken.Addr().String()) {
		t.Errorf("exit %d, stderr %q", code, &stderr)
	}
}

func TestStopThatHangsIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const uptime = time.Hour
		ctx, cancel := context.WithTimeout(t.Context(), uptime)
		defer cancel()
		start := time.Now()
		err := limitStop(ctx, func() error {
			<-t.Context().Done()
			return nil
		})
		if took := time.Since(start) - uptime; err == nil || took != stopTimeout {
			t.Errorf("got %v, %v after the signal", err, took)
		}
	})
}

func TestJoinedErrorsShareOneLine(t *testing.T) {
	var stderr strings.Builder
	report(&stderr, errors.Join(errors.New("a"), errors.New("b")))
	if got, want := stderr.String(), "leveret: a; b\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
