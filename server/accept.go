package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// reservedDescriptors are kept from connections, for storage and the rest.
	reservedDescriptors = 192
	// maxEnrolling connections are on their way to a loop, each with two descriptors.
	maxEnrolling     = 32
	acceptRetryDelay = 50 * time.Millisecond
	// complaintInterval is the least time between two warnings about new connections.
	complaintInterval = time.Second

	// maxHandshakes of TLS run at once. One has handshakeTimeout to finish, or only
	// crowdedHandshakeTimeout once that many have begun after it, so that silent
	// clients cannot keep others out.
	maxHandshakes           = 1024
	handshakeTimeout        = 10 * time.Second
	crowdedHandshakeTimeout = time.Second
)

// maxConnections follows the limit on open files, which can be changed while the process runs.
func (s *Server) maxConnections() int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it cannot fail for this resource
	descriptors := int64(min(limit.Cur, 1<<30))
	most := min(max(descriptors-reservedDescriptors, descriptors/4), s.cfg.Broker.MemoryUse().Budget/connectionBytes)
	s.maxConns.Store(most)
	return most
}

// crowded reports whether the server is nearly full, so that silent clients may be
// keeping others out.
func (s *Server) crowded() bool { return s.conns.Load() > s.maxConns.Load()/8*7 }

// accept passes each socket, counted as a connection, to admit.
func (s *Server) accept(listener net.Listener, admit func(net.Conn)) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			s.complain("cannot accept a connection", "error", err)
			time.Sleep(acceptRetryDelay)
		case s.conns.Add(1) > s.maxConnections():
			s.complain("connection refused: raise the limit on open files, or the memory budget, to allow more", "connections", s.maxConns.Load())
			s.turnAway(socket)
		default:
			admit(socket)
		}
	}
}

func (s *Server) turnAway(socket net.Conn) {
	s.conns.Add(-1)
	_ = socket.Close()
}

func (s *Server) complain(message string, attrs ...any) {
	now, last := time.Now(), s.lastComplaint.Load()
	if (last == nil || now.Sub(*last) > complaintInterval) && s.lastComplaint.CompareAndSwap(last, &now) {
		s.cfg.Logger.Warn(message, attrs...)
	}
}

// enroll hands a socket to the next loop. Its tunnel is nil unless it speaks TLS.
func (s *Server) enroll(socket net.Conn, t *tunnel) {
	lp := s.loops[(s.enrolled.Add(1)-1)%uint64(len(s.loops))]
	s.enrolling <- struct{}{}
	s.accepting.Go(func() {
		defer func() { <-s.enrolling }()
		if err := lp.enroll(socket, t); err != nil {
			s.turnAway(socket)
			s.complain("cannot take on a connection", "error", err)
		}
	})
}

func (s *Server) acceptPlain() {
	s.accept(s.cfg.Listener, func(socket net.Conn) { s.enroll(socket, nil) })
}

type handshake struct {
	socket net.Conn
	began  time.Time
	done   chan struct{}
}

func (s *Server) acceptTLS() {
	recent, next := make([]handshake, maxHandshakes), 0
	s.accept(s.cfg.TLSListener, func(socket net.Conn) {
		if oldest := recent[next]; oldest.socket != nil {
			_ = oldest.socket.SetDeadline(oldest.began.Add(crowdedHandshakeTimeout)) // it fails if that one is over
			<-oldest.done
		}
		h := handshake{socket, time.Now(), make(chan struct{})}
		recent[next], next = h, (next+1)%maxHandshakes
		_ = socket.SetDeadline(h.began.Add(handshakeTimeout))
		s.accepting.Go(func() {
			defer close(h.done)
			s.shakeHands(socket)
		})
	})
}

func (s *Server) shakeHands(socket net.Conn) {
	t := &tunnel{wire: wire{Conn: socket, pool: s.cfg.Broker.Pool()}}
	t.tls = tls.Server(&t.wire, s.cfg.TLS)
	if err := t.tls.HandshakeContext(s.running); err != nil {
		if !errors.Is(err, io.EOF) && s.running.Err() == nil { // a probe of the port is no news
			s.complain("a TLS handshake has failed", "client", socket.RemoteAddr(), "error", err)
		}
		s.turnAway(socket)
		return
	}
	if chains := t.tls.ConnectionState().VerifiedChains; len(chains) > 0 {
		t.certified = s.cfg.Identify(chains[0][0])
	}
	t.wire.Conn = nil
	s.enroll(socket, t)
}

// Full reports whether a new client would be turned away.
func (s *Server) Full() bool { return s.conns.Load() >= s.maxConnections() }
