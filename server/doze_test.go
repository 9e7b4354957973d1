package server

import (
	"errors"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const testHeartbeat = "beat"

// A sleeper echoes lines, counts heartbeats, and dozes whenever it may.
type sleeper struct {
	*peer
	watchdog   Watchdog
	heard, due int
}

func (s *sleeper) Read(data []byte) (used, need int) {
	switch {
	case string(data) == testHeartbeat:
		s.heard++
	case data[len(data)-1] == '\n':
		s.Write(data)
	default:
		return 0, len(data) + 1
	}
	return len(data), 1
}

func (s *sleeper) Tick(now time.Time) {
	if s.watchdog.Tick(now) {
		s.due++
		s.lastWrite = now
	}
	s.watchdog.Doze(len(testHeartbeat))
}

// pass runs the ticks of so much time at once, by making the connection's past older.
func (s *sleeper) pass(d time.Duration) {
	for range d / tickInterval {
		s.lastRead, s.lastWrite = s.lastRead.Add(-tickInterval), s.lastWrite.Add(-tickInterval)
		s.loop.tick()
	}
}

// dozing returns a connection with heartbeats of a minute that has just begun to doze.
func dozing(t *testing.T) (*rig, net.Conn, *sleeper) {
	r := newRig(t, false)
	r.stopTicks()
	r.ticking.Wait()
	client, p := r.connect()
	s := &sleeper{peer: p}
	r.onLoop(func() {
		s.watchdog, p.handler = NewWatchdog(p.Conn), s
		s.watchdog.Heartbeat = time.Minute
		s.watchdog.LoggedIn()
		if s.pass(dozeAfter); len(s.loop.rota.awake) != 0 {
			t.Error("an idle connection is still ticked")
		}
	})
	return r, client, s
}

// arrive sends what a muffled socket does not report, and waits until that has it.
func (s *sleeper) arrive(t *testing.T, client net.Conn, text string) {
	if !canMuffle {
		t.Skip("sockets are not muffled here")
	}
	send(t, client, text)
	for end := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		if n, _, _ := unix.Recvfrom(s.fd, make([]byte, 1), unix.MSG_PEEK); n > 0 {
			return
		} else if time.Now().After(end) {
			t.Fatalf("%q is not waiting in the socket", text)
		}
	}
}

func TestDozingConnectionBeatsAndIsTimedOut(t *testing.T) {
	r, client, s := dozing(t)
	const rounds = 6
	for range rounds {
		s.arrive(t, client, testHeartbeat)
		r.onLoop(func() { s.pass(30 * time.Second) })
	}
	r.onLoop(func() {
		if s.heard != rounds || s.due != rounds || s.finished {
			t.Errorf("in %d half minutes it heard %d heartbeats and owed %d; ended: %t", rounds, s.heard, s.due, s.finished)
		}
		s.pass(2*time.Minute + dozeAfter)
	})
	if err := await(t, s.closed); !errors.Is(err, errHeartbeatTimeout) {
		t.Errorf("a silent client was closed with %v", err)
	}
}

func TestDozingConnectionWakes(t *testing.T) {
	awake := func(t *testing.T, r *rig) {
		r.onLoop(func() {
			if len(r.loops[0].rota.awake) != 1 {
				t.Error("it is not ticked again")
			}
		})
	}
	t.Run("for input, however short from then on", func(t *testing.T) {
		r, client, _ := dozing(t)
		for _, line := range []string{"hello\n", "\n"} {
			send(t, client, line)
			expect(t, client, line)
		}
		awake(t, r)
	})
	t.Run("for the rest of what was not a heartbeat", func(t *testing.T) {
		r, client, s := dozing(t)
		s.arrive(t, client, "hare")
		r.onLoop(func() { s.pass(30 * time.Second) })
		send(t, client, "\n")
		expect(t, client, "hare\n")
	})
	t.Run("for output", func(t *testing.T) {
		r, client, s := dozing(t)
		r.onLoop(func() { s.Write([]byte("news")) })
		expect(t, client, "news")
		awake(t, r)
	})
	t.Run("for a hang-up", func(t *testing.T) {
		_, client, s := dozing(t)
		must(t, client.Close())
		_ = await(t, s.closed)
	})
}
