package loadgen

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/codec"
	"github.com/leveretmq/leveret/internal/amqpclient"
)

const (
	// readBytes is the most that is taken from a socket in one turn.
	readBytes = 256 << 10
	// scratchBytes holds a read and a whole frame.
	scratchBytes = maxFrameBytes + codec.FrameOverhead + readBytes
	// Where body frames are this long, their middles are discarded unread, and
	// what lies between is read peekBytes at a time.
	longFrameBytes = 32 << 10
	peekBytes      = 1 << 10
)

// A readiness is what a poller reports of one socket.
type readiness struct {
	id            int
	input, output bool // input also stands for an error or a hang-up
}

// A socket moves a connection's bytes, and never blocks.
type socket struct {
	connection
	name   string
	id, fd int
	tls    *tlsSession // nil without TLS
	peek   bool        // bodies have long frames

	partial   []byte // the start of a frame, from the last read
	publishes []byte // the part of a batch that is still to be written
	starts    []byte // requests that start its consumers, if they wait for the loop
	full      bool   // the poller is watching for room to write
	enlisted  bool   // it is in the engine's line of publishers
}

// read takes a turn's input. It stops at a short read, which has emptied the
// socket. The scratch buffer has scratchBytes.
func (s *socket) read(scratch []byte, clock clock) error {
	for taken := 0; taken < readBytes && !s.closed; {
		n, asked, err := s.readOnce(scratch, clock)
		if errors.Is(err, unix.EAGAIN) {
			return nil
		} else if err != nil || n < asked {
			return err
		}
		taken += n
	}
	return nil
}

func (s *socket) readOnce(scratch []byte, clock clock) (n, asked int, err error) {
	if s.tls != nil {
		return s.readTLS(scratch, clock)
	}
	if asked = min(s.skippable(), readBytes); s.peek && asked > peekBytes {
		n, err = discard(s.fd, scratch[:asked])
		if err != nil || n == 0 {
			return 0, asked, cmp.Or(err, amqpclient.ErrHungUp)
		}
		s.skip(n)
		return n, asked, nil
	}

	if asked = readBytes; s.peek {
		asked = peekBytes
	}
	held := copy(scratch, s.partial)
	if n, err = s.receive(scratch[held : held+asked]); err != nil {
		return 0, asked, err
	}
	return n, asked, s.take(scratch[:held+n], tickAt(clock.now()))
}

func (s *socket) receive(b []byte) (int, error) {
	n, err := receive(s.fd, b)
	if err != nil || n == 0 {
		return 0, cmp.Or(err, amqpclient.ErrHungUp)
	}
	return n, nil
}

// take parses input, which starts with s.partial, and keeps what is left over.
func (s *socket) take(input []byte, now tick) error {
	rest, err := s.parse(input, now)
	s.partial = append(s.partial[:0], rest...)
	return err
}

// flush writes what the socket takes of the publishes and then of the replies,
// and has p watch for room if anything is left.
func (s *socket) flush(p *poller) error {
	n, err := s.write(s.publishes)
	if s.publishes = s.publishes[n:]; err == nil && len(s.publishes) == 0 {
		err = drain(&s.replies, s.write)
	}
	full := len(s.publishes)+len(s.replies) > 0 || s.tls != nil && len(s.tls.wire.out) > 0
	if err == nil && full != s.full {
		s.full = full
		err = p.watchOutput(s.fd, s.id, full)
	}
	return err
}

// drain removes from a buffer as much as one write takes.
func drain(buffer *[]byte, write func([]byte) (int, error)) error {
	n, err := write(*buffer)
	*buffer = (*buffer)[:copy(*buffer, (*buffer)[n:])]
	return err
}

func (s *socket) write(b []byte) (int, error) {
	if s.tls != nil {
		return s.writeTLS(b)
	}
	return s.send(b)
}

// send leaves a broken connection for read to report, since the broker's
// reason may still be waiting there.
func (s *socket) send(b []byte) (int, error) {
	if len(b) == 0 {
		return 0, nil
	}
	n, err := send(s.fd, b)
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
		err = nil
	}
	return max(n, 0), err
}

// blame adds the socket's name to an error that does not name a message.
func (s *socket) blame(err error) error { return blame(s.name, err) }

func blame(name string, err error) error {
	if _, named := errors.AsType[*Fault](err); named || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", name, err)
}
