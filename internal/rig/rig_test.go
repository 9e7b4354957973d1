package rig

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// script returns a shell script that stands in for the leveret binary.
func script(t *testing.T, body string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "leveret")
	if err := os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantEmpty(t *testing.T, dir string) {
	t.Helper()
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("left behind: %v, %v", left, err)
	}
}

func TestStopLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	binary := script(t, `echo '{"msg":"ready","amqp":"127.0.0.1:1234"}' >&2; exec sleep 600`)
	b, err := StartLeveret(t.Context(), binary, Options{Dir: dir})
	if err != nil {
		t.Fatal(err)
	}
	if want := "amqp://guest:guest@127.0.0.1:1234/"; b.URL != want {
		t.Errorf("the URL is %s, want %s", b.URL, want)
	}
	if err := b.Stop(); err != nil {
		t.Error(err)
	}
	if err := syscall.Kill(b.PID, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the process is still there: %v", err)
	}
	wantEmpty(t, dir)
}

func TestAFailedStartQuotesTheBroker(t *testing.T) {
	dir := t.TempDir()
	_, err := StartLeveret(t.Context(), script(t, "echo no room >&2; exit 1"), Options{Dir: dir})
	if err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("got %v", err)
	}
	wantEmpty(t, dir)
}
