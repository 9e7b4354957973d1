package loadgen

import (
	"cmp"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	// readBytes is the most that is taken from a socket in one turn.
	readBytes = 256 << 10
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
	peek   bool // bodies have long frames

	partial   []byte // the start of a frame, from the last read
	publishes []byte // the part of a batch that is still to be written
	full      bool   // the poller is watching for room to write
	enlisted  bool   // it is in the engine's line of publishers
}

// read takes a turn's input. It stops at a short read, which has emptied the
// socket. The scratch buffer must hold a whole frame and readBytes more.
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
	if asked = s.skippable(); s.peek && asked > peekBytes {
		n, err = discard(s.fd, scratch[:asked])
		if err != nil || n == 0 {
			return 0, asked, cmp.Or(err, errHungUp)
		}
		s.skip(n)
		return n, asked, nil
	}

	if asked = readBytes; s.peek {
		asked = peekBytes
	}
	held := copy(scratch, s.partial)
	n, err = receive(s.fd, scratch[held:held+asked])
	if err != nil || n == 0 {
		return 0, asked, cmp.Or(err, errHungUp)
	}
	rest, err := s.parse(scratch[:held+n], tickAt(clock.now()))
	s.partial = append(s.partial[:0], rest...)
	return n, asked, err
}

// flush writes what the socket takes of the publishes and then of the replies,
// and has p watch for room if anything is left.
func (s *socket) flush(p *poller) error {
	n, err := s.write(s.publishes)
	if s.publishes = s.publishes[n:]; len(s.publishes) == 0 {
		n, err = s.write(s.replies)
		s.replies = s.replies[:copy(s.replies, s.replies[n:])]
	}
	if full := len(s.publishes)+len(s.replies) > 0; err == nil && full != s.full {
		s.full = full
		err = p.watchOutput(s.fd, s.id, full)
	}
	return err
}

// write leaves a broken connection for read to report, since the broker's
// reason may still be waiting there.
func (s *socket) write(b []byte) (int, error) {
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
func (s *socket) blame(err error) error {
	if _, named := errors.AsType[*Fault](err); named || err == nil {
		return err
	}
	return fmt.Errorf("%s: %w", s.name, err)
}
