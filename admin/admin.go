// Package admin is the broker's HTTP side: RabbitMQ's management API, the metrics, the
// health checks and the console. It only translates: the rules are the broker's.
package admin

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveretmq/leveret/broker"
)

const (
	// readTimeout is for a whole request, and for the wait for the next.
	readTimeout = 10 * time.Second
	// writeTimeout includes the wait for two password hashes and a commit.
	writeTimeout = 30 * time.Second
	// waitTimeout is how long a request waits for the broker, such as for room to publish.
	waitTimeout    = 25 * time.Second
	maxHeaderBytes = 64 << 10
	maxBodyBytes   = 256 << 10
	maxConnections = 128
)

// A Server answers HTTP requests on a listener.
type Server struct {
	http        http.Server
	logger      *slog.Logger
	node        Node
	bulk        chan struct{}              // has a token for each bulky request
	attached    atomic.Pointer[attachment] // nil unless the broker is ready
	connections atomic.Int64
	serving     sync.WaitGroup // the listener and each connection

	maxConnections int64
}

// An attachment is a broker for as long as requests may use it.
type attachment struct {
	broker  *broker.Broker  // guarded by inUse, and nil once it is detached
	ctx     context.Context // ends when it is detached
	cancel  context.CancelCauseFunc
	inUse   sync.RWMutex // each request holds a share
	history history
}

// Start serves on a listener, which it will close. The broker is live but not ready.
func Start(listener net.Listener, logger *slog.Logger) *Server {
	s := &Server{logger: logger, maxConnections: maxConnections}
	return s.start(listener, s)
}

func (s *Server) start(listener net.Listener, handler http.Handler) *Server {
	s.bulk = make(chan struct{}, maxBulky)
	s.http = http.Server{
		Handler: handler, ConnState: s.count,
		ReadTimeout: readTimeout, WriteTimeout: writeTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.logger.Handler(), slog.LevelWarn),
	}
	s.serving.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.logger.Error("the HTTP listener has failed", "error", err)
		}
	})
	return s
}

// count keeps HTTP clients from taking the descriptors that storage needs.
func (s *Server) count(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		if s.serving.Add(1); s.connections.Add(1) > s.maxConnections {
			_ = conn.Close()
		}
	case http.StateClosed:
		s.connections.Add(-1)
		s.serving.Done()
	}
}

// Attach says that the broker takes clients, and lets requests use it.
func (s *Server) Attach(b *broker.Broker) {
	a := &attachment{broker: b}
	a.ctx, a.cancel = context.WithCancelCause(context.Background())
	s.attached.Store(a)
}

// Detach undoes Attach, and returns once no request uses the broker.
func (s *Server) Detach() {
	if a := s.attached.Swap(nil); a != nil {
		a.cancel(errNotReady)
		a.inUse.Lock()
		a.broker = nil
		a.inUse.Unlock()
	}
}

// Close stops the server, and its requests with it.
func (s *Server) Close() error {
	s.Detach()
	err := s.http.Close()
	s.serving.Wait()
	return err
}
