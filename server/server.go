// Package server runs the broker's loops on gnet, and moves bytes between sockets
// and a protocol. It owns accepting, buffering, pausing and closing; what the
// bytes mean is up to a Handler.
//
// A connection belongs to one loop, and all of this package's types, apart from
// Server, are used on that loop only.
package server

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveretmq/leveret/broker"
)

const (
	// tickInterval is how often connections check their timeouts.
	tickInterval = 500 * time.Millisecond

	// A stop waits this long for confirms, and then for clients to take their leave.
	confirmsTimeout     = 4 * time.Second
	goodbyeTimeout      = 2 * time.Second
	hastyGoodbyeTimeout = 100 * time.Millisecond
)

// Config says what a Server serves.
type Config struct {
	Broker *broker.Broker
	Logger *slog.Logger
	// Either listener may be nil. Both yield plain TCP sockets.
	Listener, TLSListener net.Listener
	// TLS is for the clients of TLSListener.
	TLS *tls.Config
	// Identify returns the user that a verified client certificate names, if any.
	Identify func(*x509.Certificate) string
	// Protocol returns the handler of a new connection.
	Protocol func(*Conn) Handler
	// Hasty is for a broker that keeps nothing. Clients' last acks do not matter then,
	// so a stop hardly waits for one that stays silent.
	Hasty bool
	// OnFailure is called if a loop ends by itself.
	OnFailure func(error)
}

// A Server serves a broker on its listeners.
type Server struct {
	cfg      Config
	engine   *engine
	loops    []*loop
	conns    atomic.Int64
	maxConns atomic.Int64 // at the last accept

	heldBytes atomic.Int64 // see holding
	heldLimit int64

	enrolling     chan struct{} // holds one for each connection on its way to a loop
	enrolled      atomic.Uint64
	lastComplaint atomic.Pointer[time.Time]

	running   context.Context // ends when Close begins
	stop      context.CancelFunc
	accepting sync.WaitGroup
	ticking   sync.WaitGroup
	stopTicks context.CancelFunc
}

// Start starts one event loop for each of the broker's, and accepts connections.
// The listeners are the server's from then on, also after an error.
func Start(cfg Config) (*Server, error) {
	s := &Server{cfg: cfg, enrolling: make(chan struct{}, maxEnrolling)}
	s.heldLimit = max(cfg.Broker.MemoryUse().Budget/4, minHeldLimit)
	s.running, s.stop = context.WithCancel(context.Background())
	for _, work := range cfg.Broker.Loops() {
		lp := &loop{server: s, work: work, conns: make(map[*Conn]struct{}), rota: rota{awake: make(map[*Conn]struct{})}}
		if cfg.TLSListener != nil {
			lp.plaintext = make([]byte, readBytes+recordBytes)
		}
		s.loops = append(s.loops, lp)
	}
	var err error
	if s.engine, err = startEngine(s.loops); err != nil {
		s.stop()
		return nil, errors.Join(err, s.closeListeners())
	}
	var ticks context.Context
	ticks, s.stopTicks = context.WithCancel(context.Background())
	s.ticking.Go(func() { s.tick(ticks) })
	if cfg.Listener != nil {
		s.accepting.Go(s.acceptPlain)
	}
	if cfg.TLSListener != nil {
		s.accepting.Go(s.acceptTLS)
	}
	return s, nil
}

func (s *Server) closeListeners() (err error) {
	for _, listener := range []net.Listener{s.cfg.Listener, s.cfg.TLSListener} {
		if listener != nil {
			err = errors.Join(err, listener.Close())
		}
	}
	return err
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
	s.stop()
	s.cfg.Broker.BeginStop()
	err := s.closeListeners()
	s.accepting.Wait()
	s.onEachLoop(confirmsTimeout, (*loop).pause)
	s.onEachLoop(goodbyeTimeout, (*loop).dismiss)
	patience := goodbyeTimeout
	if s.cfg.Hasty {
		patience = hastyGoodbyeTimeout
	}
	s.onEachLoop(patience, (*loop).empty)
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
