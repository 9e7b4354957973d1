// Package server runs the broker's loops on gnet, and moves bytes between sockets
// and a protocol. It owns accepting, buffering, pausing and closing; what the
// bytes mean is up to a Handler.
//
// A connection belongs to one loop, and all of this package's types, apart from
// Server, are used on that loop only.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/leveretmq/leveret/broker"
)

const (
	// tickInterval is how often connections check their timeouts.
	tickInterval = 500 * time.Millisecond
	// reservedDescriptors are kept from connections, for storage and the rest.
	reservedDescriptors = 192
	// maxEnrolling connections are on their way to a loop, each with two descriptors.
	maxEnrolling     = 32
	acceptRetryDelay = 50 * time.Millisecond

	// A stop waits this long for confirms, and then for clients to take their leave.
	confirmsTimeout = 4 * time.Second
	goodbyeTimeout  = 2 * time.Second
)

// Config says what a Server serves.
type Config struct {
	Broker   *broker.Broker
	Listener net.Listener
	Logger   *slog.Logger
	// Protocol returns the handler of a new connection.
	Protocol func(*Conn) Handler
	// OnFailure is called if a loop ends by itself.
	OnFailure func(error)
}

// A Server serves a broker on a listener.
type Server struct {
	cfg      Config
	engine   *engine
	loops    []*loop
	conns    atomic.Int64
	maxConns int64

	stopping  chan struct{}
	accepting sync.WaitGroup
	ticking   sync.WaitGroup
	stopTicks context.CancelFunc
}

// Start starts one event loop for each of the broker's, and accepts connections.
// The listener is the server's from then on, also after an error.
func Start(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, stopping: make(chan struct{}), maxConns: maxConnections()}
	for _, work := range cfg.Broker.Loops() {
		s.loops = append(s.loops, &loop{server: s, work: work, conns: make(map[*Conn]struct{})})
	}
	var err error
	if s.engine, err = startEngine(s.loops); err != nil {
		return nil, errors.Join(err, cfg.Listener.Close())
	}
	var ticks context.Context
	ticks, s.stopTicks = context.WithCancel(context.Background())
	s.ticking.Go(func() { s.tick(ticks) })
	s.accepting.Go(s.accept)
	return s, nil
}

func maxConnections() int64 {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // it cannot fail for this resource
	descriptors := int64(min(limit.Cur, 1<<30))
	return max(descriptors-reservedDescriptors, descriptors/4)
}

func (s *Server) accept() {
	enrolling := make(chan struct{}, maxEnrolling)
	var lastComplaint time.Time
	complain := func(message string, attrs ...any) {
		if time.Since(lastComplaint) > time.Second {
			lastComplaint = time.Now()
			s.cfg.Logger.Warn(message, attrs...)
		}
	}
	for next := 0; ; next++ {
		socket, err := s.cfg.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			complain("cannot accept a connection", "error", err)
			time.Sleep(acceptRetryDelay)
			continue
		}
		if s.conns.Add(1) > s.maxConns {
			s.conns.Add(-1)
			complain("connection refused: raise the limit on open files to allow more", "connections", s.maxConns)
			_ = socket.Close()
			continue
		}
		lp := s.loops[next%len(s.loops)]
		enrolling <- struct{}{}
		s.accepting.Go(func() {
			defer func() { <-enrolling }()
			if err := lp.enroll(socket); err != nil {
				s.conns.Add(-1)
				s.cfg.Logger.Warn("cannot take on a connection", "error", err)
			}
		})
	}
}

func (s *Server) tick(ctx context.Context) {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			for _, lp := range s.loops {
				lp.work.Post(lp.tick)
			}
		}
	}
}

// Close stops reading, sends the confirms that are owed, says goodbye to each
// client, and stops the loops.
func (s *Server) Close() error {
	close(s.stopping)
	s.cfg.Broker.BeginStop()
	err := s.cfg.Listener.Close()
	s.accepting.Wait()
	s.onEachLoop(confirmsTimeout, (*loop).hold)
	s.onEachLoop(goodbyeTimeout, (*loop).dismiss)
	s.stopTicks()
	s.ticking.Wait()
	return errors.Join(err, s.engine.stop())
}

// onEachLoop runs a step on all loops, and waits for what it returns, or a timeout.
func (s *Server) onEachLoop(timeout time.Duration, step func(*loop) broker.Wait) {
	done := make(chan struct{}, len(s.loops))
	for _, lp := range s.loops {
		lp.work.Post(func() { lp.work.Await(step(lp), func() { done <- struct{}{} }) })
	}
	deadline := time.After(timeout)
	for range s.loops {
		select {
		case <-done:
		case <-deadline:
			return
		}
	}
}
