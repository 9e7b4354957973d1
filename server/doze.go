package server

// A connection with nothing going on dozes: its loop leaves it out of the ticks until
// a heartbeat is due, or until it is read from or written to. Its socket may also be
// muffled, so that one heartbeat of the client's does not wake the loop, which costs far
// more than reading it. That heartbeat is read at the connection's next tick.

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// dozeAfter is how long a client must have been silent, and the shortest doze.
	dozeAfter = 2 * tickInterval
	// maxDozeTicks covers half of the heartbeat interval that the broker proposes.
	maxDozeTicks = 64
	// Elsewhere, a read may refuse to return less than the socket's low-water mark.
	canMuffle = runtime.GOOS == "linux"
)

// A rota says which of a loop's connections the next tick is for.
type rota struct {
	awake map[*Conn]struct{}
	// dozing is a ring by the tick to wake at. It still has those that woke early.
	dozing [maxDozeTicks + 1][]*Conn
	ticks  int
}

// dozeState is a connection's part of that.
type dozeState struct {
	wakeTick     int // 0 while it is awake
	muffledBytes int // so many wake nobody
}

func (r *rota) advance() {
	r.ticks++
	due := &r.dozing[r.ticks%len(r.dozing)]
	for _, c := range *due {
		if c.wakeTick == r.ticks {
			c.rouse()
		}
	}
	*due = nil
}

func (c *Conn) rouse() {
	if c.wakeTick != 0 && !c.closed {
		c.wakeTick, c.loop.rota.awake[c] = 0, struct{}{}
	}
}

// Doze is for a handler's Tick, when it has no deadline of its own. heartbeatBytes is the
// size of the client's heartbeat if all else that it may send is longer, and otherwise 0.
func (w *Watchdog) Doze(heartbeatBytes int) {
	c, r := w.conn, &w.conn.loop.rota
	if w.phase != running || !c.Reading() || c.unplugged || c.dirty || c.out != nil || c.carry != nil || c.bodies > 0 ||
		c.muffledBytes == 0 && c.silentFor() < dozeAfter {
		return
	}
	length := maxDozeTicks * tickInterval
	if w.Heartbeat > 0 {
		length = min(length, w.Heartbeat/2-c.quietFor(), 2*w.Heartbeat-c.silentFor())
	}
	if length < dozeAfter {
		return
	}
	if canMuffle && w.Heartbeat > 0 && c.tunnel == nil {
		c.muffle(heartbeatBytes)
	}
	c.wakeTick = r.ticks + int((length+tickInterval-time.Nanosecond)/tickInterval)
	due := &r.dozing[c.wakeTick%len(r.dozing)]
	*due = append(*due, c)
	delete(r.awake, c)
}

// muffle has the poller report the socket only once it holds more than so many bytes, or ends.
func (c *Conn) muffle(bytes int) {
	if bytes == c.muffledBytes {
		return
	}
	c.muffledBytes = bytes
	if err := unix.SetsockoptInt(c.fd, unix.SOL_SOCKET, unix.SO_RCVLOWAT, bytes+1); err != nil {
		c.abort(err)
	}
}

// listen reads the heartbeat that a muffled socket may hold.
func (c *Conn) listen() {
	if c.muffledBytes == 0 || c.unplugged || c.silentFor() < dozeAfter {
		return
	}
	space := (*c.loop.readBuffer)[:c.muffledBytes]
	if n, _ := unix.Read(c.fd, space); n > 0 { // gnet's next read finds the end of the stream
		if c.take(space[:n]); c.carry != nil {
			c.muffle(0) // it was the start of something else, whose rest may be short
		}
	}
}
