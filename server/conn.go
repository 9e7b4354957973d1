package server

import (
	"errors"
	"net"
	"time"

	"github.com/panjf2000/gnet/v2"
	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/segment/buffer"
)

// lingerTimeout is how long a finished connection waits for its peer to hang up.
const lingerTimeout = 3 * time.Second

// A Handler is a protocol's side of one connection.
type Handler interface {
	// Read handles input until it runs out or the connection is not Reading. It
	// returns how much it used, and how many bytes from there on it needs to go
	// further. It keeps no view of data.
	Read(data []byte) (used, need int)
	// Written says that all output so far is with the kernel.
	Written()
	// Tick is called about twice a second, except after Watchdog.Doze.
	Tick(now time.Time)
	// Held is how much memory the handler ties up: messages that are unfinished,
	// apart from reserved bodies, and what its sessions have Overdrawn.
	Held() int
	// Fail says that the server is ending the connection, for a *broker.Error or
	// ErrInternal. The handler tells the client, and lets go of all that it holds.
	Fail(cause error)
	// Dismiss says that the server is stopping.
	Dismiss()
	// Closed is the last call. The cause is nil after Finish.
	Closed(cause error)
}

// A Conn is a client's socket. While idle it holds no buffer.
type Conn struct {
	loop    *loop
	socket  gnet.Conn
	fd      int
	remote  net.Addr
	handler Handler
	tunnel  *tunnel // nil unless it speaks TLS

	carry        *buffer.Buffer // input that the handler has not used, from carryFrom on
	carryFrom    int
	need         int
	landing      []byte      // see Expect; it is valid only straight after a take
	wait         broker.Wait // what it is parked for
	then         func()
	untilWritten bool // it is parked until its output has gone
	unplugged    bool // it is out of the poller, so TCP pushes back

	out   *output
	dirty bool
	full  bool // the watcher will say when the socket takes more

	traffic traffic
	holding
	dozeState

	lastRead, lastWrite time.Time
	finishedAt          time.Time
	finished            bool  // input is dropped, and the rest of the output written
	expelled            error // the handler has yet to be told
	aborted             error
	closed              bool
}

// Broker returns the broker.
func (c *Conn) Broker() *broker.Broker { return c.loop.server.cfg.Broker }

// Loop returns the broker's side of the connection's loop.
func (c *Conn) Loop() *broker.Loop { return c.loop.work }

// RemoteAddr returns the client's address.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// Now is the time at which the loop's batch began.
func (c *Conn) Now() time.Time { return c.loop.now }

// silentFor is how long the client has sent nothing. Time in which it was not
// being read does not count.
func (c *Conn) silentFor() time.Duration {
	if c.unplugged {
		return 0
	}
	return c.loop.now.Sub(c.lastRead)
}

// quietFor is how long there has been nothing to send to the client.
func (c *Conn) quietFor() time.Duration {
	if c.out != nil {
		return 0
	}
	return c.loop.now.Sub(c.lastWrite)
}

// Reading reports whether the handler should go on with its input.
func (c *Conn) Reading() bool { return c.wait == nil && !c.finished }

// Park stops reading until a wait is over, and then calls then, which may be nil.
// The connection is still written to.
func (c *Conn) Park(wait broker.Wait, then func()) {
	if c.finished {
		return
	}
	c.wait, c.then, c.untilWritten = wait, then, false
	c.loop.work.Await(func() bool { return c.wait == nil || c.wait() }, c.resume)
}

// parkUntilWritten stops reading until the client has taken all its output.
func (c *Conn) parkUntilWritten() {
	if written := func() bool { return c.out == nil }; written() {
		c.Park(written, nil)
	} else if !c.finished {
		// Its last write resumes it, so that the loop need not keep asking.
		c.wait, c.then, c.untilWritten = written, nil, true
	}
}

// Interrupt drops what the connection is parked for, calls act, and reads on. It is
// for what happens to a connection from outside, and must not be called from Read.
func (c *Conn) Interrupt(act func()) {
	c.wait, c.then = nil, act
	c.resume()
}

func (c *Conn) resume() {
	if c.closed {
		return
	}
	then := c.then
	c.wait, c.then = nil, nil
	if then != nil {
		c.Shield(then)
	}
	if c.carry != nil && !c.paused() {
		c.readCarry()
	}
	c.updatePlug()
	c.account()
}

func (c *Conn) paused() bool { return c.wait != nil || c.loop.paused }

func (c *Conn) updatePlug() {
	if c.paused() != c.unplugged {
		c.unplugged, c.lastRead = !c.unplugged, c.loop.now
		if err := setReading(c.loop.pollFD, c.fd, !c.unplugged); err != nil {
			c.abort(err)
		}
	}
	// The end of TLS counts, as that of a socket does, once all before it is handled.
	if c.tunnel != nil && c.tunnel.ended != nil && !c.unplugged && !c.finished {
		c.abort(c.tunnel.ended)
	}
}

// Finish ends the connection politely. Closing a socket that has unread input
// resets it, which could cost the client the last words, so the output is
// written, the socket is shut for writing, and the client hangs up.
func (c *Conn) Finish() {
	if !c.finished {
		c.finished, c.finishedAt, c.wait, c.then = true, c.loop.now, nil, nil
		c.markDirty()
	}
}

// abort closes the connection at the end of the batch, whatever is unwritten.
func (c *Conn) abort(cause error) {
	if c.aborted == nil {
		c.Finish()
		c.aborted = cause
		c.markDirty()
	}
}

var errLingered = errors.New("the client did not hang up")

func (c *Conn) tick(now time.Time) {
	if c.listen(); !c.finished {
		c.Shield(func() { c.handler.Tick(now) })
		c.checkPace(now)
		c.account()
	} else if now.Sub(c.finishedAt) > lingerTimeout {
		c.abort(errLingered)
	}
}

func (c *Conn) markDirty() {
	if !c.dirty && !c.closed {
		c.dirty = true
		c.rouse()
		c.loop.dirty = append(c.loop.dirty, c)
	}
}

func (c *Conn) writable() {
	c.full = false
	c.markDirty()
}

func (c *Conn) flush() {
	if c.expelled != nil && !c.closed {
		c.sayExpelled()
	}
	c.dirty = false
	switch {
	case c.closed:
		return
	case c.aborted != nil:
		_ = c.loop.events.Close(c.socket) // it complains, but closes, if the socket is unplugged
		return
	case (c.out != nil || c.tunnel != nil) && !c.full:
		c.Shield(c.write) // TLS reads shared bodies, which may be mapped
		c.account()
	}
	if c.finished && c.out == nil && !c.full {
		_ = unix.Shutdown(c.fd, unix.SHUT_WR) // if the client has gone, the next read says so
	}
}

func (c *Conn) writeOutput() (done bool, err error) {
	if c.tunnel != nil {
		return c.tunnel.writeTo(c.fd, c.out, c.finished, c.loop.plaintext)
	}
	return c.out.writeTo(c.fd)
}

func (c *Conn) write() {
	done, err := c.writeOutput()
	if c.out != nil {
		c.outPace.add(c.out.moved, c.loop.now)
		c.out.moved = 0
	}
	if err == nil && !done {
		c.full, err = true, c.loop.watcher.watch(c)
	}
	if err != nil {
		c.abort(err)
	} else if done && c.out != nil {
		c.traffic.add(0, c.out.bytes)
		c.dropOutput()
		c.lastWrite = c.loop.now
		c.handler.Written()
		if c.wait != nil && c.untilWritten {
			c.Park(func() bool { return true }, nil)
			c.loop.flushSoon()
		} else if c.wait != nil && c.wait() {
			c.loop.flushSoon()
		}
	}
}

// release runs when gnet closes the socket. Its descriptor is not used after this.
func (c *Conn) release(cause error) {
	if c.aborted != nil {
		cause = c.aborted
	} else if c.finished {
		cause = nil
	}
	if c.full {
		c.loop.watcher.forget(c.fd)
	}
	c.closed, c.finished, c.wait, c.then = true, true, nil, nil
	c.Shield(func() { c.handler.Closed(cause) })
	c.dropCarry()
	c.dropOutput()
	if c.tunnel != nil {
		c.tunnel.wire.dropSealed()
	}
	c.account()
}
