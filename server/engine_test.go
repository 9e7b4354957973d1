package server

import (
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"
)

// overflowBytes is more than a pair of sockets holds.
const overflowBytes = 24 << 20

// pause parks a connection at its first input. Once resumed, it gathers all input.
func pause(r *rig, client net.Conn, p *peer) (got *strings.Builder, resume func()) {
	got = new(strings.Builder)
	parked, resumed := make(chan struct{}), false
	r.onLoop(func() {
		p.onRead = func(data []byte) int {
			if resumed {
				got.Write(data)
				return len(data)
			}
			p.Park(func() bool { return resumed }, nil)
			close(parked)
			return 0
		}
	})
	send(r.t, client, ">")
	await(r.t, parked)
	return got, func() { r.onLoop(func() { resumed = true }) }
}

func TestPausedConnectionLosesNothingSentBeforeAClose(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		client, p := r.connect()
		got, resume := pause(r, client, p)
		text := noise(40 << 10)
		send(t, client, text)
		must(t, client.Close())
		r.poll()
		resume()
		if cause := await(t, p.closed); got.String() != ">"+text || !errors.Is(cause, io.EOF) {
			t.Errorf("got %d bytes of %d, and %v", got.Len(), len(text)+1, cause)
		}
	})
}

func TestShortWriteResumesWithoutResumingReads(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		client, p := r.connect()
		pause(r, client, p)
		send(t, client, "must stay in the socket")
		text := noise(overflowBytes)
		r.onLoop(func() { p.Write([]byte(text)) })
		r.poll()
		var full bool
		r.onLoop(func() { full = p.full })
		expect(t, client, text)
		r.poll()
		r.onLoop(func() {
			if !full || string(p.carry.B) != ">" {
				t.Errorf("the socket was full: %t; read while paused: %q", full, p.carry.B)
			}
		})
	})
}

func TestFinishWritesEverythingBeforeTheEnd(t *testing.T) {
	overBoth(t, func(t *testing.T, r *rig) {
		client, p := r.connect()
		text := noise(overflowBytes)
		r.onLoop(func() { p.Write([]byte(text)); p.Finish() })
		send(t, client, "too late")
		if got, err := io.ReadAll(client); string(got) != text || err != nil {
			t.Errorf("got %d bytes of %d, and %v", len(got), len(text), err)
		}
		client.Close()
		must(t, await(t, p.closed))
	})
}

func TestInterruptDropsWhatAConnectionWaitsFor(t *testing.T) {
	r := newRig(t, false)
	client, p := r.connect()
	r.onLoop(func() { p.Park(func() bool { return false }, func() { t.Error("the wait was not dropped") }) })
	send(t, client, "second")
	r.poll()
	r.onLoop(func() { p.Interrupt(func() { p.Write([]byte("first ")) }) })
	expect(t, client, "first second")
}

func TestTaskThatPostsItselfDoesNotStarveSockets(t *testing.T) {
	r := newRig(t, false)
	client, p := r.connect()
	var stop atomic.Bool
	defer stop.Store(true)
	var again func()
	again = func() {
		if !stop.Load() {
			p.Loop().Post(again)
		}
	}
	r.onLoop(again)
	for range 100 {
		echo(t, client)
	}
}

func TestRunningOutOfDescriptorsClosesNobody(t *testing.T) {
	r := newRig(t, false)
	established, _ := r.connect()
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	must(t, err)
	newcomer := os.NewFile(uintptr(fd), "newcomer")
	defer newcomer.Close()

	var limit unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
	restore := func() { must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit)) }
	defer restore()
	must(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: limit.Max}))
	err = unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: r.cfg.Listener.Addr().(*net.TCPAddr).Port})
	if !errors.Is(err, unix.EINTR) {
		must(t, err)
	}
	if line := await(t, r.logs); !strings.Contains(line, "too many open files") {
		t.Fatalf("logged %s", line)
	}
	echo(t, established)
	restore()
	later, _ := r.connect()
	echo(t, later)
}

func TestPollOptTagFailsToBuild(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "build", "-tags", "poll_opt", ".").CombinedOutput()
	if err == nil || !strings.Contains(string(out), "undefined: engine") {
		t.Errorf("got %v:\n%s", err, out)
	}
}

// A loop that serves many sockets in one turn is rung many times before it listens.
func TestRingingNeverBlocks(t *testing.T) {
	r := newRig(t, false)
	r.onLoop(func() {
		for range 100_000 {
			r.loops[0].ring()
		}
	})
	client, _ := r.connect()
	echo(t, client)
}
