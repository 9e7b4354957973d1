package server

import (
	"errors"
	"fmt"
	"time"

	"github.com/leveretmq/leveret/broker"
	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/segment/buffer"
)

const (
	loginTimeout = 10 * time.Second
	// closeTimeout is how long a client has to answer when it is told to go.
	closeTimeout = 3 * time.Second
	// A large body, which holds memory, must grow by bodyStepBytes in each bodyTimeout.
	bodyTimeout   = 60 * time.Second
	bodyStepBytes = 256 << 10
	// maxReplyBytes of output other than deliveries may wait for a client before
	// its requests do.
	maxReplyBytes = 4 << 20
)

var (
	errLoginTimeout     = errors.New("the handshake timed out")
	errHeartbeatTimeout = errors.New("missed heartbeats")
	errBodyTimeout      = &codec.Error{
		Code: codec.ResourceError,
		Text: fmt.Sprintf("less than %d bytes of a message body have arrived in %s", bodyStepBytes, bodyTimeout),
	}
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
	since          time.Time // it connected, began to close, or got more of a large body
	deliveredBytes int       // of the connection's queued output
	largeBodies    int32
	phase          phase
}

// NewWatchdog returns a watchdog that waits for a login.
func NewWatchdog(c *Conn) Watchdog { return Watchdog{conn: c, since: c.Now()} }

// LoggedIn says that the client has been let in.
func (w *Watchdog) LoggedIn() { w.phase = running }

// Closing says that the client has been told to go.
func (w *Watchdog) Closing() { w.phase, w.since = closing, w.conn.Now() }

// Tick ends a connection whose time is up. It reports whether a heartbeat is due,
// or an error that the protocol must close the connection with.
func (w *Watchdog) Tick(now time.Time) (beat bool, err error) {
	c := w.conn
	if w.phase != closing && !c.Reading() {
		w.since = now // it is the broker that waits
	}
	switch waited := now.Sub(w.since); {
	case w.phase == loggingIn:
		if waited > loginTimeout {
			c.Abort(errLoginTimeout)
		}
	case w.phase == closing:
		if waited > closeTimeout {
			c.Finish()
		}
	case w.Heartbeat > 0 && c.SilentFor() > 2*w.Heartbeat:
		c.Abort(errHeartbeatTimeout)
	case w.largeBodies > 0 && waited > bodyTimeout:
		return false, errBodyTimeout
	default:
		return w.Heartbeat > 0 && c.QuietFor() >= w.Heartbeat/2, nil
	}
	return false, nil
}

// Delivered says that so much of the output is deliveries, which have a bound of their own.
func (w *Watchdog) Delivered(bytes int) { w.deliveredBytes += bytes }

// Written passes on Handler.Written.
func (w *Watchdog) Written() { w.deliveredBytes = 0 }

// BackedUp parks the connection if its client is not reading its replies.
func (w *Watchdog) BackedUp() bool {
	if w.conn.Queued()-w.deliveredBytes <= maxReplyBytes {
		return false
	}
	w.conn.ParkUntilWritten()
	return true
}

// Reserve is Session.Reserve for a body that must then keep arriving until Unreserve.
func (w *Watchdog) Reserve(s *broker.Session, size uint64) (*buffer.Buffer, broker.Wait, error) {
	body, wait, err := s.Reserve(size)
	if body != nil {
		w.largeBodies++
		w.since = w.conn.Now()
	}
	return body, wait, err
}

// Gather adds to a body, which may be nil, and returns it or what has replaced it.
func (w *Watchdog) Gather(body *buffer.Buffer, part []byte) *buffer.Buffer {
	body = w.conn.Broker().Pool().Append(body, part)
	if size := len(body.B); size/bodyStepBytes != (size-len(part))/bodyStepBytes {
		w.since = w.conn.Now()
	}
	return body
}

// Unreserve ends a reservation.
func (w *Watchdog) Unreserve(s *broker.Session, size int) {
	s.Unreserve(size)
	w.largeBodies--
}

// InsideBody reports whether any large body is on its way.
func (w *Watchdog) InsideBody() bool { return w.largeBodies > 0 }
