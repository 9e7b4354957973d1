package server

import (
	"errors"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/segment/buffer"
)

const (
	loginTimeout = 10 * time.Second
	// closeTimeout is how long a client has to answer when it is told to go.
	closeTimeout = 3 * time.Second
	// Output other than deliveries may wait for a client up to maxReplyBytes before
	// its requests do, or up to tightReplyBytes while memory is tight.
	maxReplyBytes   = 4 << 20
	tightReplyBytes = 32 << 10
	// requestsPerTurn of one connection are served before others get their turn. One
	// read can hold ten thousand, each far more work than a publish.
	requestsPerTurn = 512
)

var (
	errLoginTimeout     = errors.New("the handshake timed out")
	errHeartbeatTimeout = errors.New("missed heartbeats")
)

type phase uint8

const (
	loggingIn phase = iota
	running
	closing
)

// A Watchdog holds a client, of any protocol, to its pace: in logging in, beating,
// sending large bodies, reading its replies, and leaving.
type Watchdog struct {
	// Heartbeat is the interval that was agreed, or 0.
	Heartbeat time.Duration

	conn           *Conn
	since          time.Time // it connected, or began to close
	deliveredBytes int       // of the connection's queued output
	requests       int       // since it last gave way
	requestsAt     time.Time // the batch that those were in
	phase          phase
}

// NewWatchdog returns a watchdog that waits for a login.
func NewWatchdog(c *Conn) Watchdog { return Watchdog{conn: c, since: c.Now()} }

// LoggedIn says that the client has been let in.
func (w *Watchdog) LoggedIn() { w.phase = running }

// Closing says that the client has been told to go.
func (w *Watchdog) Closing() { w.phase, w.since = closing, w.conn.Now() }

// Tick ends a connection whose time is up. It reports whether a heartbeat is due.
func (w *Watchdog) Tick(now time.Time) (beat bool) {
	c := w.conn
	if w.phase != closing && !c.Reading() {
		w.since = now // it is the broker that waits
	}
	switch waited := now.Sub(w.since); {
	case w.phase == loggingIn:
		if waited > loginTimeout || waited > stallTimeout && c.loop.server.crowded() {
			c.abort(errLoginTimeout)
		}
	case w.phase == closing:
		if waited > closeTimeout {
			c.Finish()
		}
	case w.Heartbeat > 0 && c.silentFor() > 2*w.Heartbeat:
		c.abort(errHeartbeatTimeout)
	default:
		return w.Heartbeat > 0 && c.quietFor() >= w.Heartbeat/2
	}
	return false
}

// Delivered says that so much of the output is deliveries, which have a bound of their own.
func (w *Watchdog) Delivered(bytes int) { w.deliveredBytes += bytes }

// Written passes on Handler.Written.
func (w *Watchdog) Written() { w.deliveredBytes = 0 }

// BackedUp parks the connection if its client is not reading its replies.
func (w *Watchdog) BackedUp() bool {
	replies := w.conn.Queued() - w.deliveredBytes
	if replies <= tightReplyBytes || replies <= maxReplyBytes && !w.conn.loop.tight {
		return false
	}
	w.conn.parkUntilWritten()
	return true
}

// GivesWay counts a request that is not a publish or an ack, or parks the connection
// until the loop's next turn if it has made too many in this one.
func (w *Watchdog) GivesWay() bool {
	c := w.conn
	if !w.requestsAt.Equal(c.Now()) {
		w.requests, w.requestsAt = 0, c.Now()
	}
	if w.requests++; w.requests <= requestsPerTurn {
		return false
	}
	w.requests = 0
	turned := false
	c.Loop().Post(func() { turned = true })
	c.Park(func() bool { return turned }, nil)
	return true
}

// Reserve is Session.Reserve for a body that must then keep arriving until Unreserve.
func (w *Watchdog) Reserve(s *broker.Session, size uint64) (*buffer.Buffer, broker.Wait, error) {
	body, wait, err := s.Reserve(size)
	if c := w.conn; body != nil {
		if c.bodies++; c.bodies == 1 {
			c.inPace = pace{since: c.Now()}
		}
	}
	return body, wait, err
}

// Unreserve ends a reservation.
func (w *Watchdog) Unreserve(s *broker.Session, size int) {
	s.Unreserve(size)
	w.conn.bodies--
}

// InsideBody reports whether any large body is on its way.
func (w *Watchdog) InsideBody() bool { return w.conn.bodies > 0 }
