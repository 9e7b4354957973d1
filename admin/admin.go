// Package admin is the broker's HTTP side. It serves the health checks.
package admin

import (
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	maxHeaderBytes = 64 << 10
)

// A Server answers HTTP requests on a listener.
type Server struct {
	http  http.Server
	ready atomic.Bool
	done  chan struct{}
}

// Start serves on a listener, which it will close. The broker is live but not ready.
func Start(listener net.Listener, logger *slog.Logger) *Server {
	s := &Server{done: make(chan struct{})}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health/live", func(w http.ResponseWriter, _ *http.Request) { health(w, true) })
	mux.HandleFunc("GET /health/ready", func(w http.ResponseWriter, _ *http.Request) { health(w, s.ready.Load()) })
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		respond(w, http.StatusNotImplemented, map[string]string{
			"error":  "not_implemented",
			"reason": "the management API, metrics and web console are not supported; see /health/live and /health/ready",
		})
	})
	s.http = http.Server{
		Handler: mux, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn),
	}
	go func() {
		defer close(s.done)
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logger.Error("the HTTP listener has failed", "error", err)
		}
	}()
	return s
}

// SetReady says whether the broker takes clients.
func (s *Server) SetReady(ready bool) { s.ready.Store(ready) }

// Close stops the server, and its requests with it.
func (s *Server) Close() error {
	err := s.http.Close()
	<-s.done
	return err
}

func health(w http.ResponseWriter, ok bool) {
	if ok {
		respond(w, http.StatusOK, map[string]string{"status": "ok"})
	} else {
		respond(w, http.StatusServiceUnavailable, map[string]string{"status": "failed"})
	}
}

func respond(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}
