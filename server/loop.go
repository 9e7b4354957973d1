package server

import (
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/panjf2000/gnet/v2"

	"github.com/leveretmq/leveret/broker"
)

// A loop that gets a short read this soon after its last one is working through
// several ready sockets. It then flushes once, after them all.
const (
	busyGap        = 8 * time.Microsecond
	shortReadBytes = 32 << 10
)

// A loop is one gnet event loop, with its share of the broker.
type loop struct {
	server     *Server
	work       *broker.Loop
	client     *gnet.Client
	events     gnet.EventLoop
	pollFD     int
	doorbell   *os.File
	chiming    atomic.Bool // it has been rung, and the loop has yet to hear
	watcher    *writeWatcher
	readBuffer *[]byte      // gnet's
	chores     atomic.Int32 // that gnet has been asked to do on the loop
	// plaintext holds TLS input while it is handled, and a record while it is gathered.
	plaintext []byte

	conns     map[*Conn]struct{}
	rota      rota
	dirty     []*Conn // have output to write, or are to be closed
	now       time.Time
	idleSince time.Time
	yielded   time.Time    // see awaitEvent
	busy      atomic.Int64 // in nanoseconds; only the loop adds to it
	flushDue  bool         // it has rung its own doorbell
	paused    bool         // the server is stopping, and nothing is read

	heldBytes, reportedBytes int64 // by its connections: now, and in the server's sum
	tight                    bool
	outputs                  int // its connections that have any
}

var chime = []byte{0}

// ring makes the loop flush after its next poll. Any goroutine may call it. It sends
// one chime at a time, since a few hundred would fill the doorbell, and block.
func (lp *loop) ring() {
	if lp.chiming.Swap(true) {
		return
	}
	if _, err := lp.doorbell.Write(chime); err != nil {
		lp.chiming.Store(false) // in case the loop has not stopped, and a later write succeeds
	}
}

func (lp *loop) flushSoon() {
	if !lp.flushDue {
		lp.flushDue = true
		lp.ring()
	}
}

func (lp *loop) readClock() {
	lp.now = time.Now()
	lp.work.SetTime(lp.now)
}

func (lp *loop) rung() {
	lp.chiming.Store(false)
	lp.readClock()
	lp.flushDue = false
	lp.flush()
	lp.rest()
}

func (lp *loop) received(c *Conn, data []byte) {
	lp.readClock()
	c.rouse()
	c.muffle(0)
	sipping := lp.tight && len(data) == sipBytes
	if c.take(data); sipping {
		lp.sip(c)
	} else if len(data) >= shortReadBytes {
		lp.readBodies(c)
	}
	if len(data) < shortReadBytes && !sipping && (lp.flushDue || lp.now.Sub(lp.idleSince) < busyGap) {
		lp.flushSoon()
	} else {
		lp.flush()
	}
	lp.rest()
}

// flush ends a batch: it lets the broker finish its work, and writes each socket
// once. Whatever that leads to waits until other sockets have had their turn.
func (lp *loop) flush() {
	lp.work.Flush()
	for i := 0; i < len(lp.dirty); i++ { //nolint:intrange // a flush can add to the list
		lp.dirty[i].flush()
	}
	clear(lp.dirty)
	lp.dirty = lp.dirty[:0]
	if lp.balance(); len(lp.dirty) > 0 || lp.work.Busy() {
		lp.flushSoon()
	}
}

func (lp *loop) opened(c *Conn) {
	lp.readClock()
	c.lastRead, c.lastWrite = lp.now, lp.now
	lp.conns[c], lp.rota.awake[c] = struct{}{}, struct{}{}
	c.handler = lp.server.cfg.Protocol(c)
	if c.tunnel != nil {
		c.decrypt(nil) // what came with the end of the handshake
		lp.flushSoon()
	}
}

func (lp *loop) closed(c *Conn, cause error) {
	delete(lp.conns, c)
	delete(lp.rota.awake, c)
	lp.server.conns.Add(-1)
	c.release(cause)
	lp.work.Deliver() // in case the loop is ending, and will not flush again
	lp.flushSoon()
}

func (lp *loop) ended() {
	if lp.server.running.Err() == nil {
		lp.server.cfg.OnFailure(errors.New("an event loop has ended"))
	}
}

func (lp *loop) tick() {
	lp.work.Tick()
	lp.rota.advance()
	for c := range lp.rota.awake {
		c.tick(lp.now)
	}
}

// pause is the first step of a stop: no more requests, so that confirms catch up.
func (lp *loop) pause() broker.Wait {
	lp.paused = true
	return func() bool { return !lp.work.Confirming() }
}

// dismiss is the second: clients are told, and are read again for their answers.
func (lp *loop) dismiss() broker.Wait {
	lp.paused = false
	for c := range lp.conns {
		c.Interrupt(c.handler.Dismiss)
	}
	return func() bool { return true }
}

// empty is the last: it waits for them to go.
func (lp *loop) empty() broker.Wait {
	return func() bool { return len(lp.conns) == 0 }
}
